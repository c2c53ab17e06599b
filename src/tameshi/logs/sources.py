"""Open a text file, a workbook, a Parquet file or a DataFrame as a table."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from tameshi.core.errors import InputError, suggest_choice
from tameshi.core.labels import is_polars_frame
from tameshi.logs.header import find_header
from tameshi.logs.options import LogOptions
from tameshi.logs.table import HEAD_ROWS, Table, create_table, format_cell, format_rows
from tameshi.logs.text_source import HEAD_BYTES, open_text

MAX_FILE_BYTES = 8 * 2**30


def open_table(source: Any, options: LogOptions) -> Table:
    if isinstance(source, pd.DataFrame):
        return _open_pandas_frame(source)
    if is_polars_frame(source):
        from tameshi.logs.polars_source import open_query

        return open_query(source.lazy(), "cannot be evaluated by Polars ({error})")
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"should be a file's path or a DataFrame (got {type(source).__name__})")
    path = Path(source)
    try:
        if not path.is_file():
            raise InputError("there is no such file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"is over {MAX_FILE_BYTES >> 30} GB; give each arm's totals instead")
        with path.open("rb") as file:
            start = file.read(HEAD_BYTES)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    if start.startswith(b"PAR1"):
        return _open_parquet(path)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _open_workbook(path, options)
    return open_text(path, start, options)


def _open_pandas_frame(frame: pd.DataFrame) -> Table:
    index = frame.index
    is_row_number = index.nlevels == 1 and index.name is None and index.dtype.kind in "iu"
    frame = frame.reset_index(drop=is_row_number, allow_duplicates=True)
    levels = (name if isinstance(name, tuple) else (name,) for name in frame.columns)
    return create_table(frame, [" ".join(map(format_cell, name)) for name in levels])


def _open_parquet(path: Path) -> Table:
    import polars  # PyArrow would be loaded by pandas in every command, at a cost of 30 MB

    from tameshi.logs.polars_source import open_query

    query = polars.scan_parquet(path.resolve(), glob=False)
    return open_query(query, "is a damaged Parquet file; export it again")


def _open_workbook(path: Path, options: LogOptions) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, CellError

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if options.sheet and options.sheet not in book.sheet_names:
            hint = suggest_choice(options.sheet, book.sheet_names)
            raise InputError(f"there is no {options.sheet!r}; {hint}", "sheet")
        sheet_names = [options.sheet] if options.sheet else book.sheet_names
        sheets = (book.get_sheet_by_name(name, load_merged_cells=True) for name in sheet_names)
        filled = [sheet for sheet in sheets if sheet.height > 1]
        tables = [sheet for sheet in filled if sheet.width > 1] or filled
        if len(tables) > 1:
            choices = ", ".join(sheet.name for sheet in tables)
            raise InputError(f"several hold tables; choose from {choices}", "sheet")
        if not tables:
            raise InputError("is empty")
        cells = tables[0].to_python(skip_empty_area=False, preserve_errors=True)
    except CalamineError as error:
        raise InputError(f"is not a workbook that can be read ({error}); save it as CSV") from None
    rows = [[cell.value if type(cell) is CellError else cell for cell in row] for row in cells]
    _fill_merged_labels(rows, tables[0].merged_cell_ranges or [])
    names, skipped, has_header = find_header(format_rows(rows[:HEAD_ROWS]), options)
    frame = pd.DataFrame(rows[skipped:], columns=range(len(rows[0])), dtype=object)
    table = create_table(frame, names, skipped + 1)
    return replace(table, metadata={"sheet": tables[0].name}, has_header=has_header)


def _fill_merged_labels(rows: list[list[Any]], ranges: list[Any]) -> None:
    """A label applies to each row that it spans. A merged count would be counted twice."""
    for (top, left), (bottom, _) in ranges:
        if top >= len(rows) or left >= len(rows[top]):
            continue
        value = rows[top][left]
        if not isinstance(value, int | float) or not any(rows[top][:left]):
            for row in rows[top : bottom + 1]:
                row[left] = value
