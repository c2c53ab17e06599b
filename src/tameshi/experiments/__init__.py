"""Experiments: their validated description, their execution and their results."""
