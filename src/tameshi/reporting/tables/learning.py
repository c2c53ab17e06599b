"""The tables of a value-learning result."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from tameshi.core.formatting import format_rounded
from tameshi.core.translation import Translate
from tameshi.reporting.tables.table import (
    MAX_ROWS,
    DisplayElements,
    Table,
    create_table,
    format_margin_cells,
    format_percent,
    format_significant,
)

if TYPE_CHECKING:
    from tameshi.experiments.result import Result

MAX_LEARNERS_IN_STATE_TABLE = 3


def tabulate_learning_result(result: Result, translate: Translate) -> DisplayElements:
    data = result.data
    yield create_learner_table(result, translate)
    if data.sizes["run"] > 1:
        yield translate("± is the 95% interval for the mean; Std is over runs.")
    yield translate("Final return is over the last tenth of the episodes.")
    states = np.flatnonzero(data.reachable.any("learner"))
    has_few_learners = data.sizes["learner"] <= MAX_LEARNERS_IN_STATE_TABLE
    if has_few_learners and len(states) <= MAX_ROWS and "row" not in data:
        yield _create_state_table(data.isel(value_episode=-1, state=states), translate)


def create_learner_table(result: Result, translate: Translate) -> Table:
    rows = result.summary()
    columns: dict[str, Any] = {
        translate("Learner"): rows.index,
        translate("Final return"): format_margin_cells(rows, "final_return"),
        translate("Std"): map(format_significant, rows.final_return_std),
    }
    if rows.exact_return.notna().any():
        columns[translate("Exact")] = [format_significant(value, 5) for value in rows.exact_return]
    if rows.optimal_return.notna().any():
        columns[translate("Optimum")] = [
            format_significant(value, 5) for value in rows.optimal_return
        ]
    if rows.error.notna().any():
        columns[translate("RMS error")] = format_margin_cells(rows, "error")
    if rows.best_action_share.notna().any():
        columns[translate("Best action")] = map(format_percent, rows.best_action_share)
    return create_table(columns, optional=[translate("Std")])


def _create_state_table(last: xr.Dataset, translate: Translate) -> Table:
    """Consecutive learners with the same exact values share one column for them."""
    columns: dict[str, Any] = {translate("State"): last.state.values}
    exact, labels = last.exact_value.values, last.learner.values
    for row, label in enumerate(labels):
        means, stds = last.value.values[row], last.value_std.values[row]
        margin = np.median(stds) or abs(means).max() / 1000
        heading = "\n".join([*textwrap.wrap(label, 18), translate("Mean (std)")])
        columns[heading] = [
            format_rounded(mean, margin) + f" ({format_rounded(std, margin)})" * (not np.isnan(std))
            for mean, std in zip(means, stds, strict=True)
        ]
        is_shared = row + 1 < len(labels) and np.array_equal(exact[row], exact[row + 1])
        if not (is_shared or np.isnan(exact[row]).any()):
            heading = translate("Exact") + " " * row  # the padding makes the key unique
            columns[heading] = [format_significant(value, 6) for value in exact[row]]
    return create_table(columns)
