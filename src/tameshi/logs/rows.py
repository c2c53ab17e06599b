"""The columns of a log in full, with a record of which rows are excluded and why."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from tameshi.core.errors import InputError
from tameshi.core.values import MAX_MAGNITUDE
from tameshi.logs.columns import Column
from tameshi.logs.numbers import is_number, parse_column
from tameshi.logs.options import LogOptions
from tameshi.logs.table import Cells, Floats, Mask, Request, Table
from tameshi.logs.vocabulary import normalize_text

_MAX_LISTED = 5
_PERCENT_HEADING = re.compile(r"[(\[] ?% ?[)\]]|[^\d\s] ?%$")  # CTR (%), but not 10% off


def is_percent_heading(heading: str) -> bool:
    return bool(_PERCENT_HEADING.search(normalize_text(heading)))


class Rows:
    def __init__(self, table: Table, requests: Collection[Request], options: LogOptions) -> None:
        self.table, self.options = table, options
        self.data = table.read(requests)
        for request in requests:
            if request.kind == "text":
                self.data.cells[request] = self.data.cells[request].merge_duplicates()
        self.kept = np.ones(len(next(iter(self.data.cells.values())).codes), bool)
        self.left_out: list[dict[str, Any]] = []
        self.notes: list[dict[str, Any]] = []

    def get_labels(self, column: Column) -> Cells:
        return self.data.cells[Request(column.index)]

    def get_cells(self, column: Column) -> Cells:
        """The column as it was read, preferably as text."""
        found = (cells for each, cells in self.data.cells.items() if each.column == column.index)
        return self.data.cells.get(Request(column.index)) or next(found)

    def select(self, values: Any) -> Any:
        """The values of the kept rows, without a copy if that is all of them."""
        return values if self.kept.all() else values[self.kept]

    def describe_cell(self, row: int, column: Column) -> str:
        return f"row {self.data.get_row_number(row)}, {column.name}"

    def parse_numbers(self, column: Column, are_counts: bool = False) -> tuple[Floats, Mask]:
        """Each row's number or NaN, and whether its cell is blank."""
        cells = self.data.cells[Request(column.index, "number")]
        values = cells.expand(
            parse_column(
                cells,
                self.options.decimal,
                prefers_point=self.table.metadata.get("separator") != ";",
                are_counts=are_counts,
                describe_row=lambda row: self.describe_cell(row, column),
            )
        )
        if not are_counts:
            values = self._scale_percentages(column, cells, values)
        if (is_too_large := (values > MAX_MAGNITUDE) | (values < -MAX_MAGNITUDE)).any():
            values = np.where(is_too_large, np.nan, values)
        return values, cells.find_blanks()

    def _scale_percentages(self, column: Column, cells: Cells, values: Floats) -> Floats:
        """A heading such as "CTR (%)" applies to the cells without a percent sign."""
        if not is_percent_heading(column.name):
            return values
        if "sheet" in self.table.metadata and not (values > 1).any():
            has_sign = any("%" in text for text in cells.texts)
            if not has_sign:
                problem = (
                    "may hold percentages, or shares that are formatted as such; save it as CSV"
                )
                raise InputError(problem, column.name)
        return np.where(cells.match(lambda text: "%" in normalize_text(text)), values, values / 100)

    def list_rows(self, rows: Mask) -> dict[str, Any]:
        indices = np.flatnonzero(rows)
        numbers = [self.data.get_row_number(int(index)) for index in indices[:_MAX_LISTED]]
        return {"count": len(indices), "rows": numbers}

    def add_note(self, kind: str, **details: Any) -> None:
        self.notes.append({"kind": kind, **details})

    def drop(self, rows: Mask, reason: str = "") -> None:
        rows = rows & self.kept
        if reason and rows.any():
            self.left_out.append({"why": reason, **self.list_rows(rows)})
        self.kept &= ~rows

    def drop_repeated_headers(self, column: Column) -> None:
        """Concatenated files repeat their header."""
        name = normalize_text(column.name)
        cells = self.get_cells(column)
        if column.has_heading and name and not is_number(name):
            is_header = cells.match(
                lambda text: len(text) == len(name) and normalize_text(text) == name
            )
            self.drop(is_header, "a repeat of the header")

    def reject(self, rows: Mask, column: Column, problem: str, fix: str = "correct it") -> None:
        """Raise at the first of these rows, or with `skip_strays` drop them all."""
        found = np.flatnonzero(rows & self.kept)
        if len(found) and not self.options.skip_strays:
            cell = self.get_cells(column).get_text(found[0])[:40]
            more = f" ({len(found) - 1:,} more rows are like it)" * (len(found) > 1)
            raise InputError(
                f"{problem.format(cell=repr(cell))}{more}; "
                f"{fix}, or set skip-strays to leave such rows out",
                self.describe_cell(int(found[0]), column),
            )
        self.drop(rows, "unreadable")

    def reject_overflow(self, column: Column) -> None:
        if self.data.overflow is not None:
            self.reject(self.data.overflow, column, "the row has more cells than the header")
