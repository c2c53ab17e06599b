"""The table and conclusions of an exact solution."""

import math
from collections.abc import Iterator
from typing import Any

from tameshi.core.translation import Translate
from tameshi.reporting.tables.table import (
    MAX_ROWS,
    DisplayElements,
    create_table,
    describe_omitted_rows,
    format_significant,
)


def tabulate_solution(solution: Any, translate: Translate) -> DisplayElements:
    rows = solution.table()
    is_long = len(rows) > 3 * MAX_ROWS
    shown = rows.head(MAX_ROWS) if is_long else rows
    columns: dict[str, Any] = {
        translate("State"): shown.index,
        translate("Best actions"): shown.best_actions,
    }
    if (shown.policy != shown.best_actions).any():
        columns[translate("Policy")] = shown.policy
    columns[translate("Value")] = [format_significant(value, 9) for value in shown.value]
    yield create_table(columns, text_column_count=len(columns) - 1)
    if is_long:
        yield from describe_omitted_rows(rows, translate)


def summarize_solution(solution: Any, translate: Translate) -> Iterator[str]:
    yield translate("Value at the start") + ": " + format_significant(solution.start_value, 9)
    if (capped := solution.start_value_capped) != solution.start_value:
        yield translate("Within the step limit") + ": " + format_significant(capped, 9)
    if math.isfinite(solution.error_bound):
        bound = 1.06 * solution.error_bound  # still a bound after rounding to two digits
        yield translate("No value is off by more than {bound:.1e}.", bound=bound)
    else:
        yield translate("No bound on the error could be proved; a discount below 1 gives one.")
