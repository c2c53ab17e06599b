"""Find the column of users or sessions whose rows are not independent."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tameshi.logs.columns import Column
from tameshi.logs.layout import Layout
from tameshi.logs.rows import Rows
from tameshi.logs.table import Request
from tameshi.logs.vocabulary import MISSING

_MAX_CANDIDATES = 3
_MIN_UNITS = 20  # a column with fewer values and no heading is a covariate
_MIN_CROSSED_UNITS = 50
_MIN_NESTED_SHARE = 0.9


def list_unit_candidates(layout: Layout) -> list[Column]:
    """Repeats rarely show in a sample, so the candidates are read in full."""
    if layout.options.unit is not None:
        return [layout.roles["unit"]] if layout.options.unit else []
    if layout.shape == "columns":
        return []
    found = sorted(layout.get_unassigned("unit"), key=lambda each: each.heading.rank)
    if layout.shape == "events" and not any(each.heading.rank == 0 for each in found):
        found += filter(_is_identifier_like, layout.get_unassigned("", "identifier"))
    # A spreadsheet rounds long identifiers to 1.23457E+17, which would merge users.
    found = [each for each in found if not re.fullmatch(r"\d\.\d+E\+\d+", each.distinct[0])]
    return found[:_MAX_CANDIDATES]


def _is_identifier_like(column: Column) -> bool:
    is_row_number = column.is_unique and column.is_monotonic
    is_code = column.is_count or not column.is_numeric
    return len(column.distinct) >= _MIN_UNITS and is_code and not is_row_number


def read_unit(
    rows: Rows, layout: Layout, candidates: list[Column], arm: Any, source_rows: Any
) -> NDArray[np.integer] | None:
    """The codes of the coarsest repeated unit, for `source_rows`. Sets `roles["unit"]`."""
    best: tuple[int, NDArray[np.integer]] | None = None
    for column in candidates:
        codes, unit_count = _encode_units(rows, column, source_rows)
        is_coarser = best is None or unit_count < best[0]
        # In totals a row holds many trials, but a few accounts or clients are not a sample.
        is_repeated = unit_count < len(codes)
        if layout.shape == "totals":
            is_repeated = bool(layout.options.unit) or unit_count >= _MIN_UNITS
        if is_repeated and is_coarser and _is_unit(column, layout, codes, arm):
            best, layout.roles["unit"] = (unit_count, codes), column
    return None if best is None else best[1]


def _encode_units(rows: Rows, column: Column, source_rows: Any) -> tuple[NDArray[np.int32], int]:
    """A row without an identifier is a unit of its own."""
    cells = rows.data.cells.pop(Request(column.index, "identifier"))
    if cells.parsed is None:
        cells = cells.merge_duplicates()
        keys = np.where(cells.match(MISSING.__contains__), 0, cells.codes + 1)[source_rows]
    else:
        keys = cells.parsed[source_rows]
    is_missing = keys == 0
    if not is_missing.any():
        codes, distinct = pd.factorize(keys, size_hint=1024)
        return codes.astype(np.int32), len(distinct)
    codes = np.empty(len(keys), np.int32)
    codes[~is_missing], distinct = pd.factorize(keys[~is_missing], size_hint=1024)
    codes[is_missing] = len(distinct) + np.arange(is_missing.sum())
    return codes, len(distinct) + int(is_missing.sum())


def _is_unit(column: Column, layout: Layout, codes: NDArray[np.int32], arm: Any) -> bool:
    if layout.options.unit:
        return True
    unit_count = int(codes.max()) + 1
    if column.role == "unit":
        return unit_count > 1 and (unit_count > arm.max() + 1 or not _is_nested(codes, arm))
    repeat_count = len(codes) - unit_count
    if repeat_count < max(_MIN_UNITS / 2, 0.05 * len(codes)) or unit_count < 2 * (arm.max() + 1):
        return False
    is_code = column.role == "identifier" or all(re.search(r"\d", t) for t in column.distinct[:20])
    is_code &= column.role == "identifier" or not column.is_numeric
    return _is_nested(codes, arm) or (is_code and unit_count >= _MIN_CROSSED_UNITS)


def _is_nested(codes: NDArray[np.int32], arm: Any) -> bool:
    """Whether a unit's rows share an arm, far more often than by chance."""
    unit_arm = np.empty(codes.max() + 1, np.int32)
    unit_arm[codes] = arm
    mismatch_count = np.count_nonzero(unit_arm[codes] != arm)
    mismatch_probability = 1 - ((np.bincount(arm) / len(arm)) ** 2).sum()
    limit = 2 * (1 - _MIN_NESTED_SHARE) * mismatch_probability * (len(codes) - len(unit_arm))
    return bool(mismatch_probability > 0 and mismatch_count <= limit)
