"""A table of text, and the formats of its cells."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from tameshi.core.formatting import format_rounded, format_with_margin
from tameshi.core.translation import Translate

MAX_ROWS = 40


class Table(NamedTuple):
    columns: dict[str, list[str]]
    text_column_count: int
    """The number of leading columns that hold text. The others hold numbers."""
    optional_columns: list[str]
    """The columns to drop, in order, if the table is too wide."""

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns.values(), strict=True))


class Board(NamedTuple):
    rows: list[list[str]]
    """Each cell's mark, or its number if it is empty."""


DisplayElements = Iterator[Table | Board | str]  # a string is a footnote to the preceding table


def create_table(
    columns: Mapping[str, Iterable[Any]], text_column_count: int = 1, optional: Iterable[str] = ()
) -> Table:
    cells = {heading: list(map(str, column)) for heading, column in columns.items()}
    return Table(cells, text_column_count, [heading for heading in optional if heading in cells])


def describe_omitted_rows(rows: Any, translate: Translate) -> DisplayElements:
    if len(rows) > MAX_ROWS:
        yield translate("… and {count:,} more", count=len(rows) - MAX_ROWS) + " (--json, --out)"


def format_margin_cells(rows: Any, name: str) -> list[str]:
    """Format column `name` as "mean ± margin of error"."""
    return list(map(format_with_margin, rows[name], rows[f"{name}_high"] - rows[name], strict=True))


def format_significant(number: float, digits: int = 3) -> str:
    if math.isnan(number):
        return "–"
    return f"{number:,.0f}" if 10**digits <= abs(number) < 1e15 else f"{number:z.{digits}g}"


def format_percent(fraction: float) -> str:
    return "–" if math.isnan(fraction) else f"{fraction:.1%}"


def format_reward_cells(is_rate: bool, values: Any, low: Any, high: Any) -> list[str]:
    """Round to the second digit of the narrowest interval. Rates are shown as percentages."""
    scale, half_width = 100 if is_rate else 1, (high - low)[high > low].min() / 2
    texts = (format_rounded(value * scale, half_width * scale) for value in values)
    return [text + "%" * (is_rate and text != "–") for text in texts]


def format_interval_cells(is_rate: bool, low: Any, high: Any) -> list[str]:
    bounds = (format_reward_cells(is_rate, bound, low, high) for bound in (low, high))
    return [a if a == "–" else f"{a} – {b}" for a, b in zip(*bounds, strict=True)]
