"""One validated description of an experiment, from Python objects, a dict or a TOML file."""

import os
from collections.abc import Mapping
from typing import Any

from tameshi.bandits.problem import Problem
from tameshi.core.declaration import normalize_keys
from tameshi.core.errors import InputError
from tameshi.experiments.description.bandit import BanditExperiment
from tameshi.experiments.description.base import Experiment, as_problem
from tameshi.experiments.description.learning import LearningExperiment
from tameshi.experiments.description.reading import read_experiment_file

ExperimentSource = str | os.PathLike[str] | Mapping[str, Any] | Experiment

_BANDIT_KEYS, _LEARNING_KEYS = ("steps", "policy"), ("episodes", "learner")


def parse_experiment(source: ExperimentSource) -> Experiment:
    """Validate an experiment. Its problem determines whether it is of bandits or of learners."""
    if isinstance(source, Experiment):
        return source
    table = normalize_keys(
        read_experiment_file(source) if isinstance(source, str | os.PathLike) else source
    )
    is_bandit = not table.keys() & _LEARNING_KEYS
    if "problem" in table:
        table["problem"] = as_problem(table["problem"])
        is_bandit = isinstance(table["problem"], Problem)
        keys = (_BANDIT_KEYS, _LEARNING_KEYS) if is_bandit else (_LEARNING_KEYS, _BANDIT_KEYS)
        for expected_key, invalid_key in zip(*keys, strict=True):
            if invalid_key in table:
                kind, states = table["problem"].kind, "no states" if is_bandit else "states"
                raise InputError(f"{kind} has {states}; give {expected_key} instead", invalid_key)
    return (BanditExperiment if is_bandit else LearningExperiment).from_table(table)


def parse_bandit_experiment(table: Mapping[str, Any]) -> BanditExperiment:
    if not isinstance(problem := as_problem(table["problem"]), Problem):
        raise InputError(f"should be a bandit, and {problem.kind} has states", "problem")
    return BanditExperiment.from_table({**table, "problem": problem})


__all__ = [
    "Experiment",
    "ExperimentSource",
    "as_problem",
    "parse_bandit_experiment",
    "parse_experiment",
    "read_experiment_file",
]
