"""Declarations, errors, files and translation."""
