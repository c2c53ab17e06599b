"""Read columns through Polars: its own frames, Parquet files and large text files."""

import re
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from tameshi.core.errors import InputError
from tameshi.logs.table import (
    Cells,
    Data,
    Request,
    Table,
    check_row_count,
    format_rows,
    get_sample_indices,
)
from tameshi.logs.vocabulary import MISSING

POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def open_query(query: pl.LazyFrame, error_template: str) -> Table:
    def convert_error(error: BaseException) -> InputError:
        return InputError(error_template.format(error=str(error).partition("\n")[0]))

    def read(requests: Collection[Request]) -> Data:
        try:
            return Data(collect_cells(query, requests, rows)[0], lambda row: row + 1)
        except POLARS_ERRORS as error:
            raise convert_error(error) from None

    try:
        check_row_count(row_count := query.select(pl.len()).collect().item())
        is_sampled = pl.int_range(pl.len()).is_in(get_sample_indices(row_count).tolist())
        sample = query.filter(is_sampled).collect(engine="streaming")
        rows = format_rows(sample.rows())
    except POLARS_ERRORS as error:
        raise convert_error(error) from None
    return Table(sample.columns, rows, read)


def collect_cells(
    query: pl.LazyFrame,
    requests: Collection[Request],
    sample: list[list[str]],
    extra: Sequence[pl.Expr] = (),
) -> tuple[dict[Request, Cells], pl.DataFrame]:
    """Evaluate the requests and the `extra` expressions in one streaming pass."""
    dtypes, expressions = query.collect_schema().dtypes(), list(extra)
    for index, request in enumerate(requests):
        texts = {row[request.column] for row in sample}
        parsed, text = _build_expressions(request, dtypes[request.column], texts)
        if parsed is not None:
            expressions.append(parsed.alias(f"parsed {index}"))
        if text is not None:
            expressions.append(text.cast(pl.Categorical(pl.Categories.random())).alias(str(index)))
    frame = query.select(expressions).collect(engine="streaming")
    return {request: _pop_cells(frame, index) for index, request in enumerate(requests)}, frame


def _build_expressions(
    request: Request, dtype: pl.DataType, sample: set[str]
) -> tuple[pl.Expr | None, pl.Expr | None]:
    """An expression for the cells that parse in bulk, and one for the text of the others."""
    column = pl.nth(request.column)
    text = column.cast(pl.String)
    if dtype.is_float():  # 1.0 is the label 1
        text = text.fill_null("").str.strip_suffix(".0").replace("NaN", "")
    if request.kind == "identifier":
        return pl.when(~text.is_in(MISSING)).then(text.hash()).otherwise(0), None
    if request.kind == "number" and (dtype.is_numeric() or dtype == pl.Boolean):
        return column.cast(pl.Float64), None
    if request.kind == "date" and dtype in (pl.Date, pl.Datetime):
        return column.dt.epoch("us") / 86_400e6, None
    if request.kind == "date" and request.date_formats:
        parsed = _parse_dates(text, request.date_formats, sample)
    elif request.kind == "number" and _are_plain_numbers(sample):
        parsed = text.cast(pl.Float64, strict=False).fill_nan(None)
    else:
        return None, text
    return parsed, pl.when(parsed.is_null()).then(text)


def _parse_dates(text: pl.Expr, formats: tuple[str, ...], sample: set[str]) -> pl.Expr:
    """Polars parses fixed-width formats several times faster, so these are used where they fit."""
    fractions = {len(found[1]) for each in sample if (found := re.search(r":\d\d\.(\d+)", each))}
    zones = {found[0] for each in sample if (found := re.search(r"(Z|[+-][01]\d:[0-5]\d)$", each))}
    is_fixed = len(formats) == 1 and fractions in ({3}, {6}, {9})
    seconds = f"%S.%{min(fractions)}f" if is_fixed else "%S%.f" if fractions else "%S"
    zone, offset = "%#z", 0.0
    if len(zones) == 1 and all(each.endswith("%z") for each in formats):
        zone = zones.pop()
        offset = datetime.strptime(f"1970 {zone}", "%Y %z").timestamp() * 1e6
    patterns = (re.sub(r"%S(\.%f)?", seconds, each).replace("%z", zone) for each in formats)
    dates = (
        text.str.to_datetime(each, time_unit="us", strict=False, cache=len(sample) < 500)
        for each in dict.fromkeys(patterns)
    )
    return (pl.coalesce(each.dt.epoch("us") for each in dates) + offset) / 86_400e6


def _are_plain_numbers(sample: set[str]) -> bool:
    """Whether there are many distinct numbers, of which none could have a thousands separator."""
    plain = [text for text in sample if re.fullmatch(r"-?\d+(\.\d+)?(e-?\d+)?", text)]
    has_decimal_point = any(re.search(r"\.(\d\d?|\d{4,})$", text) for text in plain)
    is_unambiguous = has_decimal_point or not any("." in text for text in plain)
    return len(plain) > max(20, len(sample) - 5) and is_unambiguous


def _pop_cells(frame: pl.DataFrame, index: int) -> Cells:
    """Each column is released as soon as it is converted, to limit peak memory."""
    parsed: Any = None
    if f"parsed {index}" in frame.columns:
        parsed = frame.drop_in_place(f"parsed {index}").to_numpy()
    if str(index) not in frame.columns:
        return Cells.from_parsed(parsed)
    column = frame.drop_in_place(str(index))
    if parsed is not None and column.null_count() == len(column):
        return Cells.from_parsed(parsed)
    distinct = column.drop_nulls().unique()
    physical = distinct.to_physical().to_numpy()
    texts = np.full(physical.max(initial=0) + 1, "", object)
    texts[physical] = distinct.to_list()
    codes = column.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    return Cells.from_codes(codes, texts.tolist(), parsed)
