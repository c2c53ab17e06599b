"""Analyses that lead from a log or a problem to a decision: fit, compare, tune, plan, replay."""
