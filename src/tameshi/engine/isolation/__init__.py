"""Makes runs of interpreted user code (agents and environments) independent and repeatable."""
