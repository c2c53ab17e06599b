"""Render tables, boards and sentences with Rich."""

import sys
from collections.abc import Iterable
from typing import Any

from rich import box
from rich import table as rich
from rich.console import Console
from rich.text import Text

from tameshi.core.escaping import escape_controls
from tameshi.reporting.tables.table import Board, Table

_MARK_STYLES = {"X": "bold blue", "O": "bold dark_orange"}


class _TextConsole(Console):
    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(escape_controls(text), **options)


def create_console() -> Console:
    """Markup is off and control codes are escaped. Output to a file or a pipe is not wrapped."""
    width = None if sys.stdout.isatty() else 500
    return _TextConsole(markup=False, emoji=False, highlight=False, width=width)


def print_section(
    heading: str, parts: Iterable[Table | Board | str], conclusions: Iterable[str] = ()
) -> None:
    console = create_console()
    if heading:
        console.print(heading, style="bold")
    for index, part in enumerate(parts):
        if isinstance(part, str):
            console.print(part, style="dim")
        else:
            rendered = _render_board(part) if isinstance(part, Board) else _render_table(part)
            console.print(*[""] * (index > 0), rendered)
    if conclusions := list(conclusions):
        console.print("", *conclusions, sep="\n")


def _render_table(table: Table) -> rich.Table:
    """Optional columns are dropped until the table fits the terminal."""
    rendered = rich.Table(
        box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False
    )
    for index, heading in enumerate(table.columns):
        if index < table.text_column_count:
            rendered.add_column(heading, overflow="fold")
        else:
            rendered.add_column(heading, justify="right", no_wrap=True)
    for row in table.rows:
        rendered.add_row(*row)
    console = create_console()
    unwrapped = console.options.update_width(1000)
    if (
        table.optional_columns
        and console.measure(rendered, options=unwrapped).maximum > console.width
    ):
        remaining = {
            name: cells
            for name, cells in table.columns.items()
            if name != table.optional_columns[0]
        }
        return _render_table(Table(remaining, table.text_column_count, table.optional_columns[1:]))
    return rendered


def _render_board(board: Board) -> rich.Table:
    rendered = rich.Table(box=box.SQUARE, show_header=False, show_lines=True)
    for row in board.rows:
        rendered.add_row(
            *(Text(cell, _MARK_STYLES.get(cell, "dim"), justify="right") for cell in row)
        )
    return rendered
