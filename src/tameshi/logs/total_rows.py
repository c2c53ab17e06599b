"""Find the rows that are totals or subtotals of others, by label and by arithmetic."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tameshi.logs.dates import is_calendar_name
from tameshi.logs.table import Cells, Floats, Mask
from tameshi.logs.vocabulary import is_control_name, normalize_text

_TOTAL_WORD = r"(grand |sub-?)?totals?|sum|gesamt(ergebnis)?|summe|合計|総計|総合計|小計|集計|計"
_TOTAL = re.compile(
    rf"({_TOTAL_WORD}|average|avg|mean|平均):?|(totals?|合計|総計)(:| [-–—] | ?\().*"
)
_SUBTOTAL = re.compile(rf"(.+?)[ の_-]*\(?({_TOTAL_WORD})\)?", re.I)
_ANY_TOTAL = re.compile("total|sum|gesamt|average|avg|mean", re.I)  # a fast filter for ASCII labels
_HINT = re.compile(r"^$|total|\b(sum|all|overall|combined|both)\b|計|全|すべて")
_TOTAL_IN_LABEL = re.compile(r"\btotal\b|合計|総計", re.I)
_ALL_LABEL = re.compile(r"all\b|overall|全体|すべて", re.I)
_MAX_CANDIDATES = 200_000


def is_total_label(label: str) -> bool:
    return bool(_TOTAL.fullmatch(normalize_text(label)))


def is_total_hint(label: str) -> bool:
    """Such a label marks a total only if the numbers add up."""
    return bool(_HINT.search(normalize_text(label)))


def find_labelled_totals(labels: Cells, known: Collection[str] = ()) -> Mask:
    """Rows labelled as Total, "Total: Account", or "A Total" where A is another label."""
    texts = set(labels.texts)

    def is_total(text: str) -> bool:
        if text in known or len(text) > 220 or (text.isascii() and not _ANY_TOTAL.search(text)):
            return False
        subtotal = _SUBTOTAL.fullmatch(text)
        return is_total_label(text) or bool(subtotal and subtotal[1] in texts)

    return labels.match(is_total)


def _get_pattern(label: str) -> str:
    """Labels of one series, such as "Ad A" and "Ad B", or two dates, share a pattern."""
    if is_calendar_name(label):
        return "calendar"
    return re.sub(r"\d+|(?<![a-z])[a-z](?![a-z])", "#", normalize_text(label))


class _LabelColumn:
    """Arrays have one entry for each distinct label."""

    def __init__(self, cells: Cells, kept: Mask, known: Collection[str], are_events: bool) -> None:
        texts, self.codes, self.size = cells.texts, cells.codes, len(cells.texts)
        self.row_counts = self.count_rows(kept)
        row_count, is_known = self.row_counts.sum(), np.array([text in known for text in texts])
        self.series = pd.factorize(np.array([_get_pattern(text) for text in texts], object))[0]
        self.is_hint: Mask = np.array([is_total_hint(text) for text in texts]) & ~is_known
        self.is_in_series: Mask = (self.sum_by_series(self.row_counts > 0) > 1) & ~self.is_hint
        is_control = np.array([is_control_name(text) for text in texts]) & ~self.is_hint
        self.is_ordinary: Mask = self.is_in_series | is_control
        # Details outnumber their totals, so a series of totals ("Sum A", "Sum B") is a minority.
        is_majority = self.is_in_series & (2 * self.sum_by_series(self.row_counts) > row_count)
        self.is_candidate: Mask = (self.row_counts > 0) & ~is_known & ~is_majority
        if are_events or row_count > _MAX_CANDIDATES:
            self.is_candidate &= (self.row_counts == 1) | (texts == "")

    def count_rows(self, rows: Mask, weights: Floats | None = None) -> NDArray[Any]:
        """The number of these rows, or the sum of their weights."""
        selected = None if weights is None else np.nan_to_num(weights[rows], copy=False)
        counts = np.bincount(self.codes[rows] + 1, selected, self.size)
        return np.roll(counts, -1)  # code -1 is the last label

    def sum_by_series(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(self.series, values)[self.series]

    def find_own_rows(self, rows: Mask) -> Mask:
        """The rows whose label, and its whole series, occur only among `rows`."""
        is_own = self.sum_by_series(self.row_counts - self.count_rows(rows)) == 0
        if np.count_nonzero(is_own & self.is_candidate & ~self.is_hint) == 1:
            is_own &= ~self.is_ordinary  # a control may be as large as the other arms together
        own: Mask = (is_own & self.is_candidate)[self.codes]
        return own


@dataclass
class SumRows:
    rows: Mask
    is_uncertain: bool = False
    """The equality could be chance, and the label does not settle it."""
    are_group_headers: bool = False
    """Each precedes its details in the same column, as in a compact pivot table."""


def find_sum_rows(
    label_cells: list[Cells],
    values: list[Floats],
    kept: Mask,
    labelled: Mask,
    *,
    are_events: bool,
    known: Collection[str] = (),
) -> SumRows:
    """The kept rows that equal a sum of others in every one of `values`.

    Such a row needs a label of its own, which no detail row has or resembles. `labelled` marks the
    totals that were already excluded, at which a subtotal's block may start.
    """
    labels = [_LabelColumn(cells, kept, known, are_events) for cells in label_cells]
    labels_with_candidates = [each for each in labels if each.is_candidate.any()]
    found = SumRows(np.zeros_like(kept))
    if not values or not labels_with_candidates:
        return found
    candidates, hinted = np.zeros_like(kept), np.zeros_like(kept)
    for column in labels_with_candidates:
        candidates |= column.is_candidate[column.codes] & kept
        hinted |= (column.is_candidate & column.is_hint)[column.codes] & kept
    min_addends = 3 if are_events else 2
    for step in (1, -1):  # totals below their details, then above
        masks = (kept & ~found.rows, candidates, hinted, labelled | found.rows)
        views = (mask[::step] for mask in masks)
        rows = _scan_blocks([each[::step] for each in values], min_addends, *views)[::step]
        if not rows.any():
            continue
        own = np.logical_or.reduce([hinted, *(each.find_own_rows(rows) for each in labels)])
        if own[rows].all():
            found.rows |= rows
            are_apart = (np.diff(np.flatnonzero((rows & ~hinted)[kept])) > 1).any()
            found.are_group_headers |= bool(step < 0 and len(labels) == 1 and are_apart)
    for column in labels_with_candidates:
        found.rows |= _find_margin(column, values, kept & ~found.rows, min_addends)
    if (found.rows & ~hinted).sum() == 1 and not labels[0].is_in_series.any():
        addends = values[0][kept & ~found.rows]
        is_designed = len(addends) == 2 and addends[0] == addends[1]  # a 25/25/50 split
        is_small = min(np.nansum(each[found.rows]) for each in values) < 5
        found.is_uncertain = bool(is_designed or (is_small and not are_events))
    if not are_events:
        # "Account total" may include rows that the export filtered out.
        details = kept & ~hinted & ~found.rows
        exceeds = np.logical_and.reduce([each > np.nansum(each[details]) for each in values])
        suspects = exceeds & label_cells[0].match(_TOTAL_IN_LABEL.search) & hinted & ~found.rows
        # "All users" counts each user once, so it falls a little short of the sum.
        is_near = abs(values[0] - (total := np.nansum(values[0][details]))) < 0.1 * total
        suspects |= is_near & label_cells[0].match(_ALL_LABEL.match) & hinted & ~found.rows
        if suspects.any() and details.sum() > 1:
            found.rows, found.is_uncertain = found.rows | suspects, True
    return found


def _scan_blocks(
    values: list[Floats], min_addends: int, kept: Mask, candidates: Mask, hinted: Mask, totals: Mask
) -> Mask:
    """The candidates that equal the sum of the detail rows since the start or an earlier total."""
    indices = np.flatnonzero((candidates & kept) | totals)
    addends = np.cumsum(kept & (values[0] != 0), dtype=np.int32)[indices].tolist()
    own = np.column_stack([np.nan_to_num(each[indices]) * kept[indices] for each in values])
    sums = np.column_stack([np.nancumsum(np.where(kept, each, 0))[indices] for each in values])
    found, removed, found_count = np.zeros_like(kept), np.zeros(len(values)), 0
    boundaries = {(0.0,) * len(values): 0}
    for position, index in enumerate(indices):
        before = sums[position] - own[position] - removed
        addend_count = addends[position] - found_count - int(kept[index])
        if kept[index]:
            start = boundaries.get(tuple((before - own[position]).round(4)))
            required = min(len(values), 2) if hinted[index] else min_addends
            if start is None or addend_count - start < (1 if found_count else required):
                continue
            found[index], found_count, removed = True, found_count + 1, removed + own[position]
        boundaries[tuple(before.round(4))] = addend_count
    # Subtotals cover a table to its end. One equality among further detail rows is chance.
    last = len(kept) - 1 - kept[::-1].argmax()
    return found if found[last] else found & hinted


def _find_margin(column: _LabelColumn, values: list[Floats], kept: Mask, min_addends: int) -> Mask:
    """The rows of a label that equals all other labels together, wherever those rows are."""
    is_margin = column.is_candidate & ~column.is_ordinary
    for each in values:
        sums = column.count_rows(kept, each)
        is_margin &= np.isclose(2 * sums, sums.sum(), rtol=1e-12)
        if each is values[0]:
            is_margin &= (sums != 0) & (np.count_nonzero(sums) > min_addends)
    rows: Mask = is_margin[column.codes] & kept
    return rows
