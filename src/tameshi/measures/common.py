"""Confidence intervals and metadata, for a result of any type."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from tameshi.core.errors import InputError, suggest_choice
from tameshi.logs.inference.intervals import compute_wilson_interval


def check_confidence(confidence: float) -> None:
    if not 0 < confidence < 1:
        message = f"should be between 0 and 1, such as 0.95 (got {confidence})"
        raise InputError(message, "confidence")


def compute_margin_of_error(std: Any, run_count: Any, confidence: float) -> Any:
    """The half-width of Student's t interval for a mean. NaN for one run."""
    return std * stdtrit(run_count - 1, (1 + confidence) / 2) / np.sqrt(run_count)


def compute_sample_std(values: Any) -> Any:
    """The standard deviation along the last axis, with ddof=1. NaN for one value."""
    values = np.asarray(values)
    return values.std(axis=-1, ddof=1) if values.shape[-1] > 1 else values[..., 0] * np.nan


def compute_mean_interval(data: xr.Dataset, name: str, confidence: float = 0.95) -> tuple[Any, Any]:
    """The confidence interval for the mean of variable `name`, at every step in `data`."""
    mean, run_count = data[name], data.sizes["run"]
    if name in ("best_arm_share", "best_found"):
        return compute_proportion_interval(mean, run_count, confidence)
    half_width = compute_margin_of_error(data[f"{name}_std"], run_count, confidence)
    return mean - half_width, mean + half_width


def compute_proportion_interval(mean: Any, run_count: int, confidence: float) -> tuple[Any, Any]:
    """Wilson's interval. NaN for one run."""
    if run_count == 1:
        return mean * np.nan, mean * np.nan
    return compute_wilson_interval(mean, run_count, confidence)


def parse_settings(data: xr.Dataset) -> list[dict[str, Any]]:
    """The kind and parameters of each policy or learner."""
    return [json.loads(text) for text in np.atleast_1d(data.setting.values)]


def resolve_row_indices(data: xr.Dataset, selector: Any, dimension: str) -> list[int]:
    """The indices along `dimension` of a label, a kind, an index, or a list of these."""
    labels = [str(label) for label in data[dimension].values]
    kinds = [setting["kind"] for setting in parse_settings(data)]
    rows: list[int] = []
    for key in selector if isinstance(selector, list | tuple) and selector else [selector]:
        if key in labels:
            rows.append(labels.index(key))
        elif key in kinds:
            rows += [row for row, kind in enumerate(kinds) if kind == key]
        elif str(key).isdecimal() and int(key) < len(labels):
            rows.append(int(key))
        else:
            raise InputError(f"the result has no {key!r}; {suggest_choice(key, labels)}", dimension)
    return list(dict.fromkeys(rows))


def get_experiment(data: xr.Dataset) -> Mapping[str, Any]:
    """The result is cached, since the JSON may be long. Do not mutate it."""
    return _parse_json(data.attrs["experiment"])


@lru_cache(maxsize=1)
def _parse_json(text: str) -> Mapping[str, Any]:
    return dict(json.loads(text))


def has_delayed_feedback(data: xr.Dataset) -> bool:
    """Whether the experiment has a delay or batches."""
    experiment = get_experiment(data)
    return bool(experiment.get("delay") or experiment.get("batch", 1) > 1)


def is_bandit(data: xr.Dataset) -> bool:
    return "arm" in data.dims
