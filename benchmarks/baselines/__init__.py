"""Baseline loops. They break ties by first index, and record no regret or per-arm curves."""
