"""Public checks for a user's own classes."""
