"""Turn aggregated rows into trials and successes for each period."""

from typing import Any

import numpy as np
import pandas as pd

from tameshi.core.errors import InputError
from tameshi.logs.ambiguity import AmbiguityError
from tameshi.logs.layout import Layout
from tameshi.logs.rows import Rows
from tameshi.logs.table import Floats
from tameshi.logs.vocabulary import is_cumulative_heading

COUNT_ROLES = ("trials", "reward", "failures")
_MAX_EXCESS_SHARE, _MAX_DIP_SHARE = 0.25, 0.1
_SAMPLE_SIZE = 100_000


def reject_non_counts(rows: Rows, layout: Layout, role: str, values: Floats) -> None:
    # Ad platforms attribute fractions of a conversion.
    may_be_fractional = role == "reward" and layout.roles[role].heading.role == "reward"
    is_count = (values >= 0) & (values < 1e15) & (may_be_fractional | (values == values.round()))
    fix = "give a row an event for amounts"
    rows.reject(~is_count, layout.roles[role], "{cell} should be a count", fix)


def compute_counts(rows: Rows, layout: Layout, values: dict[str, Floats]) -> dict[str, Floats]:
    """Validate the counts, and derive trials and successes from any two of the four roles."""
    roles = layout.roles
    for role in filter(values.__contains__, COUNT_ROLES):
        reject_non_counts(rows, layout, role, values[role])
    if "rate" in values:
        is_share = (values["rate"] >= 0) & (values["rate"] <= 1)
        rows.reject(~is_share, roles["rate"], "{cell} should be from 0 to 1", "add a % sign")
        if "trials" not in values:
            raise InputError("should be counted beside a rate; add the column", "trials")
        return {"trials": values["trials"], "reward": (values["rate"] * values["trials"]).round()}
    if "trials" not in values:
        return {"trials": values["reward"] + values["failures"], "reward": values["reward"]}
    if "reward" in values:
        return {"trials": values["trials"], "reward": values["reward"]}
    reward = values["trials"] - values["failures"]
    rows.reject(reward < 0, roles["failures"], "{cell} is more than the trials")
    return {"trials": values["trials"], "reward": reward}


def difference_running_totals(
    rows: Rows, layout: Layout, values: dict[str, Floats], groups: Any, order: Any
) -> None:
    """Replace running totals by their increments within each of `groups`, in time `order`."""
    option, roles = layout.options.cumulative, layout.roles
    if option is False or not rows.kept.any():
        return
    headed = [role for role in values if role in roles and is_cumulative_heading(roles[role].name)]
    if option is None and not headed and layout.shape != "totals":
        first = slice(_SAMPLE_SIZE) if isinstance(order, slice) else order[:_SAMPLE_SIZE]
        if (pd.Series(values["reward"][first]).groupby(groups[first]).diff() < 0).any():
            return  # most event logs end here, without a pass over every row
    steps, order = {}, np.arange(len(groups))[order]
    for role, totals in values.items():
        steps[role] = totals.copy()
        series = pd.Series(totals[order])
        steps[role][order] = series.groupby(groups[order]).diff().fillna(series).to_numpy()
    if option is None and not headed:
        if _is_probably_cumulative(layout, values, steps, groups, order):
            raise _create_cumulative_error()
        return
    for role, step in steps.items():
        never_falls = not (step[order] < 0).any()
        is_derived = role not in roles and bool(headed)
        if option or role in headed or is_derived or (role == "reward" and never_falls):
            if layout.shape == "totals" and not never_falls:
                column = roles.get(role) or roles.get("rate") or roles["failures"]
                row = int(order[np.argmax(step[order] < 0)])
                problem = "a running total falls here; correct it, or set cumulative to false"
                raise InputError(problem, rows.describe_cell(row, column))
            values[role] = step
            rows.add_note("cumulative", column=roles[role].name if role in roles else role)


def difference_running_columns(layout: Layout, values: Floats, order: Any) -> None:
    """Difference a table with one column for each arm, in place. `values` is [arm, row]."""
    option, steps = layout.options.cumulative, np.diff(values[:, order], prepend=0)
    if option is None and "time" in layout.roles and len(order) >= 5:
        has_grown = (values[:, order[-1]] >= 1.8 * values[:, order[0]]).all()
        if (steps >= 0).all() and (steps > 0).mean() > 0.5 and has_grown:
            raise _create_cumulative_error()
    if option:
        values[:, order] = steps


def _create_cumulative_error() -> AmbiguityError:
    problem = "the counts keep rising within each arm, so they may be running totals"
    return AmbiguityError(problem, "cumulative", [{"cumulative": True}, {"cumulative": False}])


def _is_probably_cumulative(
    layout: Layout, values: dict[str, Floats], steps: dict[str, Floats], groups: Any, order: Any
) -> bool:
    role = "trials" if layout.shape == "totals" else "reward"
    # Refunds and late corrections make a running total of successes dip.
    if (steps[role][order] < 0).any() or np.mean(steps["reward"][order] < 0) > _MAX_DIP_SHARE:
        return False
    by_group = pd.Series(values[role][order]).groupby(groups[order])
    step_count = len(order) - by_group.ngroups
    if layout.shape == "totals":
        # Running totals have about doubled by their second period.
        has_grown = by_group.last().sum() >= 1.8 * by_group.first().sum()
        is_rising = np.mean(steps[role][order] > 0) > 0.8
        # An export may start late, but then every one of several steps rises.
        has_grown |= (
            step_count >= 4 * by_group.ngroups
            and by_group.last().sum() >= 1.25 * by_group.first().sum()
            and all((step[order] > 0).all() for step in steps.values())
        )
        return bool(step_count >= by_group.ngroups and has_grown and is_rising)
    # Without a time column, rising rewards under a known heading were just sorted.
    is_sorted = (np.diff(values[role][order]) >= 0).all() or (
        np.count_nonzero(np.diff(groups[order])) < by_group.ngroups
    )
    is_evident = layout.options.reward or (
        is_sorted and layout.roles["reward"].role and "time" not in layout.roles
    )
    return bool(step_count >= 8 and by_group.nunique().max() > 2 and not is_evident)


def move_excess_successes(
    rows: Rows, layout: Layout, counts: dict[str, Floats], arm: Any, order: Any
) -> None:
    """A click may be recorded a day after its impression. It is moved to the nearest row with
    spare trials, so that each row is valid and each arm's totals are as exported.
    """
    trials, reward = counts["trials"], counts["reward"]
    is_excess = (reward > trials) & rows.kept
    if not is_excess.any():
        return
    column = layout.roles.get("reward") or layout.roles["rate"]
    is_impossible = np.bincount(arm[order], (reward - trials)[order], arm.max() + 1) > 0
    is_common = is_excess.sum() > max(1, _MAX_EXCESS_SHARE * len(order))
    rows.reject(
        is_excess & (is_impossible[arm] | is_common), column, "{cell} is more than the trials"
    )
    if not (is_excess := is_excess & rows.kept).any():
        return
    rows.add_note("excess-successes", column=column.name, **rows.list_rows(is_excess))
    reward, order = reward.copy(), order[rows.kept[order]]
    for own in (order[arm[order] == each] for each in np.unique(arm[is_excess])):
        for position in np.flatnonzero(is_excess[own]):
            nearest = np.concatenate([own[:position][::-1], own[position + 1 :]])
            spare = np.maximum(trials[nearest] - reward[nearest], 0)
            excess = reward[own[position]] - trials[own[position]]
            reward[nearest] += np.clip(excess - (spare.cumsum() - spare), 0, spare)
            reward[own[position]] -= excess
    counts["reward"] = reward
