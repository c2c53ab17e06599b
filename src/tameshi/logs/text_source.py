"""Open a delimited text file."""

import codecs
import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tameshi.core.errors import InputError
from tameshi.core.files import detect_encoding
from tameshi.logs.header import find_header
from tameshi.logs.options import LogOptions
from tameshi.logs.table import (
    BLOCK_ROWS,
    HEAD_ROWS,
    MAX_ROWS,
    SAMPLE_BLOCKS,
    Cells,
    Data,
    Request,
    Table,
    check_row_count,
    format_rows,
    get_sample_indices,
)

HEAD_BYTES = 2**20
MIN_POLARS_BYTES = 2**23  # below this, importing Polars costs more than it saves
_BLOCK_BYTES = 2**15
_SPARE_COLUMNS = 4
_MARKUP = re.compile(r"\s*(<(!doctype|\?xml|html|head|body|table|meta|div)\b|\[?\s*\{\s*\")", re.I)


def open_text(path: Path, start: bytes, options: LogOptions) -> Table:
    encoding = options.encoding or detect_encoding(start)
    try:
        text = start.decode(encoding, "replace").removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"there is no {encoding!r}; try utf-8 or cp932", "encoding") from None
    if "\0" in text:
        raise InputError("is not text, or is damaged; give CSV, TSV, xlsx or Parquet")
    if _MARKUP.match(text):
        kind = "a web page" if text.lstrip().startswith("<") else "JSON"
        raise InputError(f"is {kind}, not a table; export the data as CSV")
    separator, is_complete = _detect_separator(text), len(start) < HEAD_BYTES
    try:
        rows = _parse_rows(text, separator, None if is_complete else HEAD_ROWS)
    except csv.Error:
        raise InputError("has a quotation mark that is never closed, or is not a table") from None
    if not is_complete and len(rows) < 3:
        raise InputError("has rows of over 500 kB; give a row an event, or a row an arm")
    head = format_rows(rows[:HEAD_ROWS])
    names, skipped, has_header = find_header(head, options)
    width = max(map(len, head)) + _SPARE_COLUMNS
    file = _TextFile(path, codecs.lookup(encoding).name, separator, skipped, len(names), width)
    if is_complete:
        rows = [rows[skipped + index] for index in get_sample_indices(len(rows) - skipped)]
    else:
        rows = rows[skipped:-1] + file.sample_blocks(start[:2])
    sample = [(row + [""] * len(names))[: len(names)] for row in format_rows(rows)]
    # Polars splits lines at \n only, and keeps a space before a quotation mark.
    is_regular = "\n" in text and f'{separator} "' not in text

    def read(requests: Collection[Request]) -> Data:
        is_large = is_regular and path.stat().st_size >= MIN_POLARS_BYTES
        return (is_large and file.scan(requests, sample)) or file.read(requests)

    metadata = {"encoding": file.encoding, "separator": separator}
    return Table(names, sample, read, metadata, has_header)


def _detect_separator(text: str) -> str:
    import clevercsv

    dialect = clevercsv.Sniffer().sniff("\n".join(text[:20_000].splitlines()[:60]), ",;\t|")
    return (dialect and dialect.delimiter) or ","


def _parse_rows(text: str, separator: str, limit: int | None = None) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return list(islice(reader, limit))


@dataclass
class _TextFile:
    path: Path
    encoding: str
    separator: str
    skipped: int
    column_count: int
    width: int
    """`column_count` plus spare columns, which show that a row is too long."""

    def sample_blocks(self, byte_order_mark: bytes) -> list[list[str]]:
        """A block may start inside a quoted cell, so only rows of the header's width are kept."""
        prefix = byte_order_mark if self.encoding == "utf-16" else b""
        last, sample = self.path.stat().st_size - _BLOCK_BYTES, []
        with self.path.open("rb") as file:
            for offset in np.linspace(0, last, SAMPLE_BLOCKS + 1).astype(int)[1:]:
                file.seek(offset + offset % 2)
                text = (prefix + file.read(_BLOCK_BYTES)).decode(self.encoding, "replace")
                rows = _parse_rows(text.partition("\n")[2], self.separator)
                rows = rows[-BLOCK_ROWS:] if offset == last else rows[:-1][:BLOCK_ROWS]
                sample += [row for row in rows if len(row) == self.column_count]
        return sample

    def scan(self, requests: Collection[Request], sample: list[list[str]]) -> Data | None:
        """Read with Polars. None if it cannot; `read` is more tolerant, and names the bad row."""
        if not self.encoding.startswith(("utf-8", "ascii")):
            return None
        import polars as pl

        from tameshi.logs.polars_source import POLARS_ERRORS, collect_cells

        spare = pl.nth(range(self.column_count, self.width)).str.strip_chars() != ""
        overflow = pl.any_horizontal(spare).fill_null(False).alias("overflow")
        try:
            query = pl.scan_csv(
                self.path.resolve(),
                has_header=False,
                separator=self.separator,
                skip_rows=self.skipped,
                schema={str(index): pl.String for index in range(self.width)},
                missing_columns="insert",
                glob=False,
                n_rows=None if self.path.stat().st_size < 2 * MAX_ROWS else MAX_ROWS + 1,
            )
            cells, frame = collect_cells(query, requests, sample, [overflow])
        except POLARS_ERRORS:
            return None
        check_row_count(len(frame))
        return Data(cells, self._get_row_number, frame["overflow"].to_numpy())

    def read(self, requests: Collection[Request]) -> Data:
        columns = {request.column for request in requests}
        frame = self._read_frame(columns).iloc[self.skipped :]
        overflow = (frame.iloc[:, self.column_count :].to_numpy() != b"").any(axis=1)
        cells = {column: Cells.from_series(frame[column]) for column in columns}
        return Data({each: cells[each.column] for each in requests}, self._get_row_number, overflow)

    def _get_row_number(self, row: int) -> int:
        return row + self.skipped + 1

    def _read_frame(self, columns: set[int]) -> pd.DataFrame:
        """Other columns keep one byte a cell, which is enough to notice a row that is too long."""
        dtypes: Any = {index: object if index in columns else "S1" for index in range(self.width)}
        try:
            with self.path.open(encoding=self.encoding, newline="") as file:
                frame = pd.read_csv(
                    file,
                    sep=self.separator,
                    names=range(self.width),
                    dtype=dtypes,
                    index_col=False,
                    na_filter=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    nrows=MAX_ROWS + 1,
                )
        except UnicodeError:
            problem = f"is not all in {self.encoding}; name it, such as cp932"
            raise InputError(problem, "encoding") from None
        except pd.errors.ParserError as error:
            if found := re.search(r"in line (\d+), saw", str(error)):
                problem = "has far more cells than the header; remove it"
                raise InputError(problem, f"row {found[1]}") from None
            row = int(found[1]) + 1 if (found := re.search(r"at row (\d+)", str(error))) else "?"
            problem = "has a quotation mark that is never closed; close it"
            raise InputError(problem, f"row {row}") from None
        check_row_count(len(frame))
        return frame
