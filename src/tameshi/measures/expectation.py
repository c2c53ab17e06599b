"""The closed-form mean and standard deviation of an estimate from independent samples."""

import numpy as np
import xarray as xr

from tameshi.core.errors import InputError
from tameshi.measures.common import has_delayed_feedback, parse_settings


def compute_closed_form(data: xr.Dataset) -> xr.Dataset:
    """For each policy whose pulls do not depend on its rewards."""
    data = data.isel(policy=find_closed_form_rows(data))
    pulls, mu, variance = data.pulls, data.true_mean, data.reward_std**2
    initial, alpha = (
        xr.DataArray([row.get(name, default) for row in parse_settings(data)], dims="policy")
        for name, default in (("initial", 0.0), ("step_size", np.nan))
    )
    decay = (1 - alpha) ** pulls  # the weight of the initial estimate
    constant_step = mu + (initial - mu) * decay, variance * alpha / (2 - alpha) * (1 - decay**2)
    average = (mu + 0 * pulls).where(pulls > 0, initial), (variance / pulls).where(pulls > 0, 0)
    mean, var = (a.where(alpha.notnull(), b) for a, b in zip(constant_step, average, strict=True))
    return xr.Dataset({"mean": mean, "std": np.sqrt(var)}).transpose("policy", "arm_step", "arm")


def find_closed_form_rows(data: xr.Dataset) -> list[int]:
    if has_delayed_feedback(data):
        raise InputError("this needs immediate rewards", "batch and delay")
    kinds, has_one_arm = [row["kind"] for row in parse_settings(data)], data.sizes["arm"] == 1
    rows = [row for row, kind in enumerate(kinds) if kind == "round-robin" or has_one_arm]
    if not rows or data.reward_std.isnull().any():
        message = "this needs arms with given means, and either one arm or the policy round-robin"
        raise InputError(message, "policy")
    return rows
