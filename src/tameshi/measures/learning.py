"""Measures of value learning: the summary table, and tables of learnt and exact values."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tameshi.measures.common import (
    check_confidence,
    compute_margin_of_error,
    compute_mean_interval,
    compute_sample_std,
    parse_settings,
)


def summarize_learners(data: xr.Dataset, confidence: float) -> pd.DataFrame:
    check_confidence(confidence)
    last, final = data.isel(value_episode=-1), data.run_final_return.values
    mean, std = final.mean(axis=1), compute_sample_std(final)
    half_width = compute_margin_of_error(std, data.sizes["run"], confidence)
    low, high = compute_mean_interval(last, "error", confidence)
    columns: dict[str, Any] = {
        "final_return": mean,
        "final_return_std": std,
        "final_return_low": mean - half_width,
        "final_return_high": mean + half_width,
        "exact_return": data.exact_return.values,
        "optimal_return": float(data.optimal_return),
        "error": last.error.values,
        "error_std": last.error_std.values,
        "error_low": low.values,
        "error_high": high.values,
        "start_value": last.value.values @ data.start.values,
        "exact_start_value": data.exact_value.values @ data.start.values,
        "best_action_share": _compute_best_action_share(data),
    }
    return pd.DataFrame(columns, pd.Index(data.learner.values, name="learner"))


def get_prediction_mask(data: xr.Dataset) -> Any:
    """For each learner, whether it evaluates a given policy (prediction, not control)."""
    return np.array(["policy" in setting for setting in parse_settings(data)])


def get_multiple_action_mask(data: xr.Dataset) -> Any:
    """For each state, whether it has more than one action."""
    return np.bincount(data.pair_state.values) > 1


def _compute_best_action_share(data: xr.Dataset) -> Any:
    states, is_best = data.reachable.values & get_multiple_action_mask(data), data.exact_best.values
    shares = data.action_share.values * is_best * states[:, data.pair_state.values]
    is_defined = ~get_prediction_mask(data) & states.any(axis=1) & is_best.any(axis=1)
    return np.where(is_defined, shares.sum(axis=1) / states.sum(axis=1).clip(1), np.nan)


def get_state_values(data: xr.Dataset) -> pd.DataFrame:
    names = {"value": "mean", "value_std": "std", "exact_value": "exact", "updates": "updates"}
    last = data[list(names)].isel(value_episode=-1).reset_coords(drop=True)
    return last.to_dataframe(["learner", "state"]).rename(columns=names)


def get_action_values(data: xr.Dataset) -> pd.DataFrame:
    names = {
        "action_value": "mean",
        "action_value_std": "std",
        "exact_action_value": "exact",
        "action_share": "share",
        "exact_best": "is_best",
    }
    learner_count, pair_count = data.sizes["learner"], data.sizes["pair"]
    index = pd.MultiIndex(
        levels=[list(data[name].values) for name in ("learner", "state", "action")],
        codes=[
            np.arange(learner_count).repeat(pair_count).tolist(),
            np.tile(data.pair_state, learner_count).tolist(),
            np.tile(data.pair_action, learner_count).tolist(),
        ],
        names=["learner", "state", "action"],
    )
    return pd.DataFrame({new: data[old].values.ravel() for old, new in names.items()}, index)
