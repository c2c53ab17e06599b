"""Markov decision processes (MDPs): tabular models, exact solvers and learners."""
