"""A source as a table: its headings, a sample of its rows, and a way to read whole columns."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tameshi.core.errors import InputError

MAX_ROWS = 10**8
HEAD_ROWS = 1000
SAMPLE_BLOCKS, BLOCK_ROWS = 20, 100
Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]


class Request(NamedTuple):
    """A column to read. A source may parse any kind but text in bulk, or return its text."""

    column: int
    kind: Literal["text", "number", "identifier", "date"] = "text"
    date_formats: tuple[str, ...] = ()


@dataclass
class Cells:
    """A dictionary-encoded column."""

    codes: NDArray[np.integer]
    texts: NDArray[Any]
    """The last is the empty string, so that code -1 is a blank."""
    parsed: NDArray[Any] | None = None
    """Numbers or days since 1970, with NaN where the text applies; or hashes, with 0 for none."""

    @classmethod
    def from_series(cls, column: pd.Series[Any]) -> Cells:
        codes, values = pd.factorize(column)
        return cls.from_codes(codes.astype(np.int32), values.tolist())

    @classmethod
    def from_codes(cls, codes: Any, values: list[Any], parsed: Any = None) -> Cells:
        texts = [value.strip() if type(value) is str else format_cell(value) for value in values]
        return cls(codes, np.array([*texts, ""], object), parsed)

    @classmethod
    def from_parsed(cls, parsed: NDArray[Any]) -> Cells:
        return cls.from_codes(np.broadcast_to(np.int8(-1), len(parsed)), [], parsed)

    def match(self, predicate: Callable[[str], object]) -> Mask:
        """Evaluate `predicate` once for each distinct text."""
        matches = np.array([bool(predicate(text)) for text in self.texts])
        return matches[self.codes] if matches.any() else np.zeros(len(self.codes), bool)

    def merge_duplicates(self) -> Cells:
        """Give equal texts one code, as " A" and "A" have two. A blank gets -1."""
        codes, texts = pd.factorize(np.where(self.texts == "", np.nan, self.texts))
        if len(texts) == len(self.texts) - 1:
            return self
        return Cells.from_codes(codes.astype(np.int32)[self.codes], texts.tolist(), self.parsed)

    def find_blanks(self) -> Mask:
        blanks: Mask = (self.texts == "")[self.codes]
        return blanks if self.parsed is None else blanks & np.isnan(self.parsed)

    def expand(self, values: Floats) -> Floats:
        """Each row's value, given one for each distinct text."""
        if self.parsed is None:
            return values.take(self.codes)
        if np.isnan(values).all():
            return self.parsed
        return np.where(np.isnan(self.parsed), values[self.codes], self.parsed)

    def get_text(self, row: int) -> str:
        text: str = self.texts[self.codes[row]]
        return text or ("" if self.parsed is None else format_cell(self.parsed[row]))


@dataclass
class Data:
    cells: dict[Request, Cells]
    get_row_number: Callable[[int], int | str]
    """As a spreadsheet would show it."""
    overflow: Mask | None = None
    """The rows with more cells than the header."""


@dataclass
class Table:
    names: list[str]
    sample: list[list[str]]
    """Every row of a short table; else its first rows, and evenly spaced blocks up to its last."""
    read: Callable[[Collection[Request]], Data]
    metadata: dict[str, Any] = field(default_factory=dict)
    has_header: bool = True
    is_preview: bool = False
    """Only each arm's pulls and total are needed."""
    label_column: int | None = None
    """The index of a column that was added to say which file or column group a row is from."""


def format_cell(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if pd.isna(cell) is True else str(cell).strip()


def format_rows(rows: Any) -> list[list[str]]:
    return [[c.strip() if type(c) is str else format_cell(c) for c in row] for row in rows]


def check_row_count(row_count: float) -> None:
    if row_count > MAX_ROWS:
        raise InputError(f"has over {MAX_ROWS:,} rows; give each arm's totals instead")


def get_sample_indices(row_count: int) -> NDArray[np.intp]:
    if row_count <= HEAD_ROWS + SAMPLE_BLOCKS * BLOCK_ROWS:
        return np.arange(row_count)
    starts = np.linspace(HEAD_ROWS, row_count - BLOCK_ROWS, SAMPLE_BLOCKS).astype(np.intp)
    return np.concatenate([np.arange(HEAD_ROWS), *(starts[:, None] + np.arange(BLOCK_ROWS))])


def convert_to_days(dates: Any) -> Floats:
    """Days since 1970 in UTC, from anything that makes a `DatetimeIndex`."""
    index = pd.DatetimeIndex(dates).as_unit("us")
    return np.where(index.isna(), np.nan, index.astype("int64").to_numpy() / 86_400e6)


def create_table(frame: pd.DataFrame, names: Sequence[Any], first_row: int = 1) -> Table:
    def read(requests: Collection[Request]) -> Data:
        cells = {each: _convert_series(frame.iloc[:, each.column], each) for each in requests}
        return Data(cells, lambda row: row + first_row)

    sample = frame.iloc[get_sample_indices(len(frame))].astype(object).to_numpy().tolist()
    return Table([format_cell(name) for name in names], format_rows(sample), read)


def _convert_series(column: pd.Series[Any], request: Request) -> Cells:
    if request.kind == "number" and column.dtype.kind in "biuf":
        return Cells.from_parsed(column.to_numpy(float, na_value=np.nan))
    if request.kind == "date" and column.dtype.kind == "M":
        return Cells.from_parsed(convert_to_days(column))
    return Cells.from_series(column)
