"""A log as a problem. The problem holds only each arm's estimate, so a result stands alone."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import ndtri

from tameshi.bandits.problem import Problem
from tameshi.bandits.problems import FittedMeans, FittedRates
from tameshi.core.declaration import normalize_keys, normalize_name
from tameshi.core.errors import InputError
from tameshi.logs.inference.analysis import LogInference, analyze_log
from tameshi.logs.inference.intervals import get_effective_trials
from tameshi.logs.inference.options import split_options

KIND = "log"
_MIN_NOISE = 1e-9  # of the rewards' size, where they never vary
_PRIOR_TRIALS = 5  # the weight of the pooled variance in each arm's, in trials


def create_problem(analysis: LogInference) -> FittedRates | FittedMeans:
    """Its `trials` are as many independent pulls as would give the estimates' uncertainty.

    Policies maximise, so if lower is better it pays 1 - reward for rates, and else -reward.
    """
    log, estimates = analysis.log, analysis.estimates
    is_known = ~np.isnan(estimates.mean)
    failed = [
        each.name for each in analysis.checks if not each.passed and each.name != "sample-size"
    ]
    reading = log.reading | ({"failed_checks": failed} if failed else {})
    if log.unit is not None and len(analysis.rivals):
        reading["design_effect"] = analysis.design_effect
    common: dict[str, Any] = {"names": log.names, "reading": reading}
    if log.is_binary:
        with np.errstate(all="ignore"):
            trials = np.where(is_known, get_effective_trials(estimates), 0)
        rate = np.nan_to_num(
            estimates.mean if analysis.sign > 0 else log.invert_reward(estimates.mean)
        )
        return FittedRates(
            **common, trials=_round_counts(trials), successes=_round_counts(rate * trials)
        )
    std = _estimate_noise(analysis)
    error = (analysis.high - analysis.low) / (2 * ndtri(1 - analysis.alpha / 2))
    # Without an interval, a mean is as uncertain as the whole range of the rewards.
    error = np.where(error > 0, error, max(np.ptp(log.reward), std.max()))
    trials = np.minimum(np.square(std / error), estimates.size) * is_known
    means = analysis.sign * np.where(is_known, estimates.mean, log.reward.mean())
    return FittedMeans(
        **common, trials=_round_counts(trials), means=means.tolist(), std=std.tolist()
    )


def _estimate_noise(analysis: LogInference) -> Any:
    log = analysis.log
    squares, degrees_of_freedom = np.nan_to_num(log.squares), np.maximum(log.pulls - 1, 0)
    # With no variation within arms, all that differs between them may be noise.
    pooled = squares.sum() / degrees_of_freedom.sum() if squares.any() else log.reward.var()
    pooled = max(pooled, (_MIN_NOISE * abs(log.reward).max()) ** 2, 1e-50)
    return np.sqrt((squares + _PRIOR_TRIALS * pooled) / (degrees_of_freedom + _PRIOR_TRIALS))


def _round_counts(counts: Any) -> list[int | float]:
    """Whole counts, which a plain log gives, stay integers."""
    return [int(each) if each.is_integer() else each for each in counts.round(4).tolist()]


def is_log(problem: Any) -> bool:
    return (
        isinstance(problem, Mapping)
        and normalize_name(str(normalize_keys(problem).get("kind"))) == KIND
    )


def load_log_problem(table: Any) -> Problem:
    """Fit the log that `table` names, with its `path` and any of the options of `fit`."""
    options = normalize_keys(table)
    del options["kind"]
    if "path" not in options:
        raise InputError("is missing; add it (the log's file)", "path")
    path = options.pop("path")
    return create_problem(analyze_log(path, *split_options(options)))


def resolve_log_paths(table: dict[str, Any], directory: Path) -> dict[str, Any]:
    """Resolve the paths of any log in `table` against the experiment file's `directory`."""
    problem = normalize_keys(table).get("problem")
    if not is_log(problem):
        return table
    path = normalize_keys(problem).get("path")
    if isinstance(path, str):
        path = str(directory / path)
    elif isinstance(path, list):
        path = [str(directory / str(each)) for each in path]
    else:
        return table
    return normalize_keys(table) | {"problem": normalize_keys(problem) | {"path": path}}
