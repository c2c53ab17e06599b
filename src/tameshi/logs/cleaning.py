"""Exclude the rows that are not data, and reject those that cannot be read."""

import re

import numpy as np
import pandas as pd

from tameshi.logs.ambiguity import AmbiguityError
from tameshi.logs.columns import Column
from tameshi.logs.layout import Layout
from tameshi.logs.numbers import is_number
from tameshi.logs.rows import Rows, is_percent_heading
from tameshi.logs.table import HEAD_ROWS, Cells, Floats, Mask
from tameshi.logs.total_rows import find_labelled_totals, find_sum_rows

NOT_A_NUMBER = "{cell} is not a number, or yes or no"
_NO_ARM = ("(not set)", "(other)", "（未設定）", "(未設定)")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def get_label_columns(layout: Layout) -> list[Column]:
    """The columns in which a total may be labelled, the arm first."""
    first = layout.columns[0]
    if layout.shape == "columns":
        return [first]
    arm = layout.roles["arm"]
    if layout.shape == "events" and "count" not in layout.roles:
        return [arm]
    outcome = [layout.roles["reward"]] if "count" in layout.roles else []
    # In a long table, users and timestamps are too many to examine, and never label a total.
    dimensions = [
        each
        for each in layout.get_dimensions()
        if each.role != "unit" and len(each.distinct) < max(HEAD_ROWS, 0.75 * len(each.texts))
    ]
    leading = [first] * (first.role == "identifier" and len(first.texts) < HEAD_ROWS)
    return list(dict.fromkeys([arm, *dimensions, *leading, *outcome]))


def _drop_totals(rows: Rows, layout: Layout, values: list[Floats], is_uncounted: Mask) -> None:
    """`values` are the additive columns. Rows that are `is_uncounted` cannot be sums."""
    columns, mode = get_label_columns(layout), layout.options.total_rows
    are_events = layout.shape == "events" and "count" not in layout.roles
    labels = [rows.get_labels(column) for column in columns]
    labelled = np.logical_or.reduce([find_labelled_totals(each, layout.known) for each in labels])
    if are_events and labelled.any():
        # Among events, a label that recurs with ordinary rewards is an arm's name.
        limit = np.nanmax(values[0][~labelled], initial=1)
        for code in np.unique(labels[0].codes[labelled]):
            own = labels[0].codes == code
            labelled[own] = own.sum() <= 2 or not (values[0][own] <= limit).all()
    labelled &= rows.kept
    kept = rows.kept & ~labelled
    if not are_events:
        for index, cells in enumerate(labels):
            _fill_outline(cells, labels[:index] + labels[index + 1 :], kept & ~is_uncounted)
    if mode != "keep":
        sums = find_sum_rows(
            labels,
            values,
            kept & ~is_uncounted,
            labelled,
            are_events=are_events,
            known=layout.known,
        )
        if mode is None and (sums.is_uncertain or sums.are_group_headers):
            row = int(sums.rows.argmax())
            problem = f"row {rows.data.get_row_number(row)} ({labels[0].get_text(row)!r})"
            modes = ("only", "drop") if sums.are_group_headers else ("drop", "keep")
            choices = [{"total_rows": each} for each in modes]
            raise AmbiguityError(f"{problem} may be the total of other rows", "total_rows", choices)
        if mode == "only":
            is_grand = values[0] >= np.nansum(values[0][kept & ~sums.rows])
            rows.drop(kept & ~sums.rows, "details of a subtotal")
            sums.rows &= is_grand
        labelled |= sums.rows
    rows.drop(labelled, "a total")


def _fill_outline(cells: Cells, others: list[Cells], kept: Mask) -> None:
    """A pivot table shows an outer label only in its first row. This repeats it, in place."""
    blanks = cells.find_blanks()[kept]
    if not blanks.any() or blanks[0]:
        return
    codes = cells.codes[kept]
    filled = pd.Series(np.where(blanks, np.nan, codes)).ffill().to_numpy(np.int32)
    is_outline = pd.Index(codes[~blanks]).is_unique and blanks.sum() >= (~blanks).sum() > 1
    for inner in others if is_outline else ():
        keys = pd.MultiIndex.from_arrays([filled, inner.codes[kept]])
        is_recurring = len(np.unique(inner.codes[kept])) < len(codes)
        if keys.is_unique and is_recurring and not inner.find_blanks()[kept][blanks].all():
            cells.codes = cells.codes.copy()
            cells.codes[kept] = filled
            return


def _read_bare_percentages(rows: Rows, column: Column, rates: Floats) -> Floats:
    """Among percentages, a bare 3.1 is 3.1%, but a bare 0.9 may be 0.9% or 90%."""
    has_sign = rows.get_cells(column).match(lambda text: "%" in text or "％" in text)
    if not has_sign.any() or is_percent_heading(column.name):
        return rates
    is_ambiguous = ~has_sign & (rates > 0) & (rates <= 1)
    rows.reject(is_ambiguous, column, "{cell} may be a share or a percentage", "add a % sign")
    return np.where(has_sign, rates, rates / 100)


def clean_rows(rows: Rows, layout: Layout, columns: dict[str, Column]) -> dict[str, Floats]:
    """Parse the numeric `columns` of a table that has an arm column."""
    arm, blank = layout.roles["arm"], layout.options.blank
    labels = rows.get_labels(arm)
    is_aggregated = layout.shape != "events"
    values, blanks = {}, {}
    for role, column in columns.items():
        are_counts = role in ("count", "ticket") or (
            is_aggregated and role not in ("rate", "propensity")
        )
        values[role], blanks[role] = rows.parse_numbers(column, are_counts)
    outcome = next((role for role in ("reward", "rate", "failures") if role in columns), "")
    has_no_arm, has_no_numbers = labels.find_blanks(), np.logical_and.reduce([*blanks.values()])
    # A row of one file, or of one arm's columns, has that label even if it is empty.
    is_label_added = arm.index == rows.table.label_column
    rows.drop(has_no_numbers & (has_no_arm | (is_label_added and (is_aggregated or blank is None))))
    rows.drop(labels.match(lambda text: text in _NO_ARM and text not in layout.known), "unassigned")
    if is_aggregated and rows.data.overflow is not None:  # GA4 labels it in an extra cell
        rows.drop(has_no_arm & rows.data.overflow, "a total")
    marker = columns.get(outcome, arm)
    rows.drop_repeated_headers(arm if is_number(marker.name) else marker)
    additive = (
        ["count"]
        if "count" in values
        else [r for r in values if r not in ("rate", "propensity", "ticket")]
    )
    _drop_totals(rows, layout, [values[role] for role in additive], has_no_numbers)
    if has_no_numbers.any():
        is_alone = np.bincount(labels.codes + 1)[labels.codes + 1] == 1
        rows.drop(has_no_numbers & is_alone, "not data")
    if "rate" in values:
        values["rate"] = _read_bare_percentages(rows, columns["rate"], values["rate"])
    if "rate" in values and "trials" in values:  # the rate of no trials is shown as -- or #DIV/0!
        is_idle = values["trials"] == 0
        values["rate"], blanks["rate"] = (
            np.where(is_idle, 0, values["rate"]),
            blanks["rate"] & ~is_idle,
        )
    for role in [outcome] if outcome else list(columns):
        if blank is not None or not outcome:
            values[role] = np.where(blanks[role], (blank or 0) if outcome else 0, values[role])
            blanks[role] = np.zeros_like(rows.kept)
    rows.reject_overflow(arm)
    rows.reject(labels.find_blanks(), arm, "is blank", "name the arm")
    is_unfit = labels.match(lambda text: len(text) > 200 or _CONTROL_CHARACTER.search(text))
    rows.reject(is_unfit, arm, "{cell} should be up to 200 printable characters")
    for role, column in columns.items():
        fix = "set blank to 0 if it means no reward" if role == outcome else "fill it in"
        rows.reject(blanks[role], column, "is blank", fix)
        rows.reject(np.isnan(values[role]), column, NOT_A_NUMBER)
    if "propensity" in values:
        is_valid = (values["propensity"] > 0) & (values["propensity"] <= 1)
        rows.reject(~is_valid, columns["propensity"], "{cell} should be above 0 and at most 1")
    return values
