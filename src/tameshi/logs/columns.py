"""What the sampled cells and the heading of each column show."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tameshi.core.declaration import normalize_name
from tameshi.core.errors import InputError, suggest_choice
from tameshi.logs.dates import DATE_ORDERS, derive_format, is_calendar_name, normalize_date
from tameshi.logs.numbers import parse_candidates, parse_number
from tameshi.logs.table import Cells, Floats, Mask, Table
from tameshi.logs.total_rows import find_labelled_totals, find_sum_rows
from tameshi.logs.vocabulary import MISSING, Heading, classify_heading

MEASURE_ROLES = ("", "reward", "amount", "cost", "trials", "count", "failures", "rate")
EPOCH_SECONDS = (9e8, 2.5e9)  # 1998 to 2049


@dataclass(eq=False)
class Column:
    index: int
    name: str
    texts: Any
    """An object array with one text for each sampled row."""
    has_heading: bool = True

    @cached_property
    def cells(self) -> Cells:
        return Cells.from_series(pd.Series(self.texts, dtype=object))

    @cached_property
    def distinct(self) -> list[str]:
        return [text for text in self.cells.texts if text]

    @cached_property
    def filled_count(self) -> int:
        return int(np.count_nonzero(self.texts != ""))

    @cached_property
    def values(self) -> Floats:
        """One for each sampled row, NaN where it is not a number."""
        candidates = parse_candidates(self.cells.texts, are_counts=False)
        first, last = candidates[0], candidates[-1]
        is_grouped = (last % 1 == 0).sum() > (first % 1 == 0).sum()  # 1.200 among whole numbers
        is_share = self.heading.role in ("rate", "propensity")
        return self.cells.expand(last if is_grouped and not is_share else first)

    @cached_property
    def numbers(self) -> Floats:
        return self.values[~np.isnan(self.values)]

    @cached_property
    def is_numeric(self) -> bool:
        present = sum(text not in MISSING and not text.startswith("#") for text in self.texts)
        if len(self.numbers) < present and len(set(self.numbers)) == 1:
            return 2 * sum(map(str.isdecimal, self.texts)) > present  # T beside C is not "true"
        return 2 * len(self.numbers) > present

    @cached_property
    def is_binary(self) -> bool:
        return self.is_numeric and bool(np.isin(self.numbers, (0, 1)).all())

    @cached_property
    def is_count(self) -> bool:
        """Whether the cells are non-negative integers without a unit."""
        has_unit = any(re.search("[%$€£¥円]", text) for text in self.distinct[:50])
        is_whole = (self.numbers >= 0) & (self.numbers % 1 == 0)
        return self.is_numeric and not has_unit and bool(is_whole.all())

    @cached_property
    def is_unique(self) -> bool:
        return len(self.distinct) == self.filled_count

    @cached_property
    def is_monotonic(self) -> bool:
        steps = np.diff(self.numbers)
        return self.is_numeric and bool((steps >= 0).all() or (steps <= 0).all())

    @cached_property
    def is_date(self) -> bool:
        texts = self.distinct[:: len(self.distinct) // 20 + 1]
        if self.is_numeric:
            return bool(texts) and all(re.fullmatch(r"20\d\d[01]\d[0-3]\d", each) for each in texts)
        formats = [derive_format(normalize_date(text), DATE_ORDERS[0]) for text in texts]
        return 2 * sum(map(bool, formats)) > len(formats)

    @cached_property
    def epoch_scale(self) -> float | None:
        """Ticks a second, if the numbers are in the range of Unix times."""
        for scale in (1, 1e3, 1e6, 1e9) if self.is_numeric else ():
            low, high = self.numbers.min() / scale, self.numbers.max() / scale
            if EPOCH_SECONDS[0] < low <= high < min(EPOCH_SECONDS[1], low + 2e8):
                return scale
        return None

    @cached_property
    def heading(self) -> Heading:
        outcome = parse_number(self.name, "point")
        if (
            self.has_heading
            and outcome in (0, 1)
            and self.name.lower() not in ("n", "t", "f", "no")
        ):
            return Heading("reward" if outcome else "failures", 1)
        return classify_heading(self.name) if self.has_heading else Heading("")

    @cached_property
    def role(self) -> str:
        """The heading's role, corrected by the cells. Empty if the column could be anything."""
        role = self.heading.role
        if not self.distinct:
            return role if role == "arm" else "note"
        if self.is_date and not (role == "arm" or (self.is_numeric and role not in ("", "time"))):
            return "cyclic" if role == "cyclic" else "time"
        return self._get_numeric_role(role) if self.is_numeric else self._get_text_role(role)

    def _get_text_role(self, role: str) -> str:
        if role != "arm" and all(map(is_calendar_name, self.distinct)):
            return "cyclic" if role == "cyclic" else "time"
        is_index = role == "identifier" and normalize_name(self.name)[:7] in (
            "",
            "index",
            "unnamed",
        )
        is_email_subject = normalize_name(self.name) == "subject" and any(
            " " in t for t in self.distinct
        )
        return "" if is_index or is_email_subject or role in MEASURE_ROLES else role

    def _get_numeric_role(self, role: str) -> str:
        name = normalize_name(self.name)
        if name == "no" and not self._is_identifier() and self.numbers[0] != 1:
            return "failures"
        if len(name) == 1 and role in ("time", "trials") and self.is_binary:
            return ""  # T may be a treatment, and N an arm
        if role == "time" and not self.epoch_scale:
            is_duration = self.heading.rank == 0 or not self.is_count
            if is_duration and not self.is_monotonic and not self.is_excel_date:
                return "cost"
        if role == "unit" and self.is_binary:
            return "covariate"  # is_member
        if role == "" and self.epoch_scale and self.is_monotonic and len(self.distinct) > 4:
            return "time"
        if role == "" and self.is_count and self._is_identifier():
            return "identifier"
        if role == "" and any("%" in text for text in self.distinct[:50]):
            return "rate"
        return role

    @property
    def is_excel_date(self) -> bool:
        return self.is_numeric and bool(36_526 <= self.numbers.min() <= self.numbers.max() < 55_000)

    def _is_identifier(self) -> bool:
        """Whether whole numbers are row numbers, serial numbers, codes or years."""
        numbers, lengths = self.numbers, {len(text) for text in self.distinct}
        if self.is_binary or not all(map(str.isdecimal, self.distinct)):
            return False
        is_year = len(numbers) > 3 and 1950 <= numbers.min() <= numbers.max() <= 2050
        is_padded = any(text[0] == "0" and len(text) > 1 for text in self.distinct)
        if is_year or is_padded or min(lengths) >= 10:
            return True
        steps = np.diff(numbers)
        if (
            len(numbers) > 4
            and self.is_unique
            and ((steps == 1).mean() > 0.5 or len(set(steps)) == 1)
        ):
            return True
        is_serial = self.is_unique and self.is_monotonic and len(numbers) >= 8
        is_narrow = self.is_unique and len(numbers) > 3 and numbers.max() < 1.05 * numbers.min()
        is_code = (
            len(lengths) == 1 and min(lengths) >= 5 and (len(self.distinct) >= 10 or is_narrow)
        )
        return bool(is_serial or (is_code and (numbers % 10).any()))

    @property
    def is_measure(self) -> bool:
        return self.role in MEASURE_ROLES and self.is_numeric


def profile_columns(table: Table) -> list[Column]:
    """The sampled columns, without totals, repeated headers and footers."""
    rows = [row for row in table.sample if any(row) and row != table.names]
    if not rows:
        raise InputError("has no rows under its header")
    texts = np.array(rows, object)

    def create_columns(kept: Mask) -> list[Column]:
        return [
            Column(index, name, texts[kept, index], table.has_header)
            for index, name in enumerate(table.names)
        ]

    columns = create_columns(kept := np.ones(len(rows), bool))
    labels = [each for each in columns if each.distinct and not each.is_numeric]
    labelled = ~kept
    for column in dict.fromkeys([columns[0], *labels]):
        labelled |= find_labelled_totals(column.cells)
    kept &= ~labelled
    if numeric := [each for each in columns if each.is_numeric]:
        kept &= ~np.isnan([each.values for each in numeric]).all(axis=0) | (
            (texts != "").sum(axis=1) > 1
        )
    counts = [each.values for each in numeric if each.is_count and each.is_measure]
    label_cells = [each.cells for each in labels if len(each.distinct) < 500]
    sums = find_sum_rows(label_cells, counts, kept, labelled, are_events=len(counts) == 1)
    kept &= ~sums.rows
    return columns if kept.all() or not kept.any() else create_columns(kept)


def find_column(columns: list[Column], name: str, option: str) -> Column:
    exact = [each for each in columns if each.name == name]
    found = exact or [each for each in columns if normalize_name(each.name) == normalize_name(name)]
    if len(found) > 1:
        raise InputError(f"{len(found)} columns are named {name!r}; rename one", option)
    if not found:
        names = (each.name for each in columns if each.name)
        raise InputError(f"there is no column {name!r}; {suggest_choice(name, names)}", option)
    return found[0]


def count_groups(*columns: Column) -> int:
    """The number of distinct combinations of the columns' cells."""
    return len(set(zip(*(each.texts for each in columns), strict=True)))


def select_best(columns: list[Column]) -> list[Column]:
    """Those whose headings have the best rank."""
    best = min((each.heading.rank for each in columns), default=0)
    return [each for each in columns if each.heading.rank == best]
