"""Measures of a bandit result: the summary table, the oracle share and primitive Monte Carlo."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tameshi.core.errors import InputError
from tameshi.measures.common import (
    check_confidence,
    compute_margin_of_error,
    compute_mean_interval,
    compute_proportion_interval,
    compute_sample_std,
    parse_settings,
)


def summarize_policies(data: xr.Dataset, confidence: float) -> pd.DataFrame:
    check_confidence(confidence)
    last, run_count = data.isel(step=-1), data.sizes["run"]
    columns: dict[str, Any] = {}

    def add_interval(name: str, std: Any) -> None:
        half_width = compute_margin_of_error(std, run_count, confidence)
        columns[f"{name}_low"] = columns[name] - half_width
        columns[f"{name}_high"] = columns[name] + half_width

    for name in ("total_reward", "reward_per_step", "regret", "best_arm_share"):
        low, high = compute_mean_interval(last, name, confidence)
        columns |= {name: last[name], f"{name}_std": last[f"{name}_std"]}
        columns |= {f"{name}_low": low, f"{name}_high": high}
    columns["total_reward_p5"] = np.percentile(data.run_total_reward.values[:, -1], 5, axis=1)
    columns["regret_p95"] = np.percentile(data.run_regret.values, 95, axis=1)
    if is_oracle_reward_positive(data):
        share = columns["oracle_share"] = compute_oracle_share(last)
        # The oracle's reward also varies between runs, so use the delta method for a ratio.
        oracle = data.run_best_mean * last.step
        residual = (data.run_regret - (1 - share) * oracle).transpose(..., "run")
        add_interval("oracle_share", compute_sample_std(residual) / float(oracle.mean()))
    columns["best_looking"] = data.best_looking.isel(look_step=-1)
    columns["best_found"] = data.best_found.isel(look_step=-1)
    low, high = compute_proportion_interval(columns["best_found"], run_count, confidence)
    columns |= {"best_found_low": low, "best_found_high": high}
    for name in ("fixed_regret", "discounted_reward"):
        if f"run_{name}" in data:
            columns[name] = data[f"run_{name}"].mean("run")
            columns[f"{name}_std"] = compute_sample_std(data[f"run_{name}"])
            add_interval(name, columns[f"{name}_std"])
    index = pd.Index(data.policy.values, name="policy")
    return pd.DataFrame({name: np.asarray(column) for name, column in columns.items()}, index)


def is_oracle_reward_positive(data: xr.Dataset) -> bool:
    """Whether the oracle's mean reward per step is three standard errors above 0."""
    best_means, steps = data.run_best_mean.values, int(data.step.max())
    variance = best_means.var() + float(data.best_reward_std) ** 2 / steps
    return bool(best_means.mean() > 3 * np.sqrt(variance / len(best_means)))


def compute_oracle_share(data: xr.Dataset) -> xr.DataArray:
    """Expected reward divided by the oracle's. Computed from regret, to exclude reward noise."""
    return 1 - data["regret"] / get_oracle_reward(data)


def get_oracle_reward(data: xr.Dataset) -> xr.DataArray:
    return data.get("oracle_reward", data["step"] * data["run_best_mean"].mean())


def compute_primitive_monte_carlo(data: xr.Dataset) -> xr.DataArray:
    """The total of m - 1 random pulls, plus the true mean of the arm with the highest estimate.

    The total is computed from regret, to exclude reward noise.
    """
    kinds = [setting["kind"] for setting in parse_settings(data)]
    if "oracle_reward" in data:
        raise InputError("this needs a stationary problem", "problem")
    if "primitive-monte-carlo" not in kinds:
        raise InputError("this needs a policy of kind primitive-monte-carlo; add one", "policy")
    policy = data.isel(policy=kinds.index("primitive-monte-carlo"), drop=True)
    steps = np.intersect1d(data.step[:-1], data.look_step)
    totals = steps * data.run_best_mean.values.mean() - policy.regret.sel(step=steps).values
    totals = totals + policy.best_looking.sel(look_step=steps).values
    first = data.true_mean.mean().item()  # all estimates tie before the first pull
    return xr.DataArray([first, *totals], {"m": [1, *(steps + 1)]}, name="total_reward")
