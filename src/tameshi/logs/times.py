"""Choose the time column, and convert it to days or to ordinals."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tameshi.logs.ambiguity import AmbiguityError, Choice
from tameshi.logs.arm_names import encode_labels
from tameshi.logs.cleaning import get_label_columns
from tameshi.logs.columns import Column
from tameshi.logs.dates import DATE_ORDERS, derive_formats, has_year, is_calendar_name, parse_dates
from tameshi.logs.layout import Layout
from tameshi.logs.options import DateOrder
from tameshi.logs.rows import Rows
from tameshi.logs.table import Floats, Request
from tameshi.logs.vocabulary import MISSING, normalize_words

_ATTRIBUTE = re.compile(
    r"sign ?up|regist|join|first|\bends?\b|updated|conver|purchas|登録|入会|終了|更新"
)
_NEVER_TIME = re.compile(r"birth|\bdob\b|\blast\b|生年|誕生|最終")
_EXCEL_EPOCH = 25_569  # 1970-01-01 as a serial date
_MAX_SPAN_DAYS = 5 * 365


@dataclass
class Times:
    values: Floats
    has_dates: bool = False


def infer_time(layout: Layout) -> None:
    """Set `roles["time"]`, and `roles["clock"]` if the time of day has its own column."""
    roles = layout.roles
    found = [each for each in layout.get_unassigned("time") if _may_be_time(each, layout)]
    clocks = [each for each in found if _is_clock(each)]
    if layout.options.time is None and found:
        dates = [each for each in found if each.is_date or each.epoch_scale]
        days = [each for each in dates if each not in clocks]
        if days:
            roles["time"] = _choose_date_column(days)
        elif not _is_day_of_month(others := [c for c in found if c not in clocks] or clocks):
            time_of_day_recurs = others[0] in clocks and not _is_sorted(others[0])
            if not time_of_day_recurs:
                roles["time"] = min(others, key=lambda c: (not c.is_monotonic, c.heading.rank))
    time = roles.get("time")
    if time and time.is_date and len(clocks) == 1 and not any(":" in t for t in time.distinct):
        roles["clock"] = clocks[0]


def _is_clock(column: Column) -> bool:
    return bool(re.fullmatch(r"\d\d?:\d\d[\d:.]*( ?[ap]m)?", column.distinct[0], re.I))


def _is_sorted(column: Column) -> bool:
    return not (np.diff(_parse_sample(column, _get_orders(column)[0])) < 0).any()


def _is_day_of_month(columns: list[Column]) -> bool:
    """Whether a day number restarts under a month or a week, so that neither orders the rows."""
    days = [each for each in columns if each.heading.rank == 1 and not each.is_monotonic]
    return bool(days) and any(each.heading.rank >= 4 for each in columns)


def _may_be_time(column: Column, layout: Layout) -> bool:
    arm = layout.roles.get("arm")
    is_row_per_arm = layout.shape == "totals" and arm is not None and arm.is_unique
    if (
        len(column.distinct) < 2
        or is_row_per_arm
        or _NEVER_TIME.search(normalize_words(column.name))
    ):
        return False
    if layout.shape != "events" or column.is_date or column.epoch_scale:
        return True
    # Among events, weekdays that recur are a covariate.
    run_count = 1 + np.count_nonzero(np.diff(column.cells.codes))
    is_weekday = all(map(is_calendar_name, column.distinct))
    if is_weekday or not column.heading.is_exact:
        return bool(run_count <= len(column.distinct) + 1 or column.is_monotonic)
    return True


def _choose_date_column(columns: list[Column]) -> Column:
    for is_preferred in (
        lambda each: not _ATTRIBUTE.search(normalize_words(each.name)),
        lambda each: each.filled_count >= 0.9 * len(each.texts),
    ):
        columns = list(filter(is_preferred, columns)) or columns
    columns = sorted(columns, key=lambda each: -len(each.distinct))
    if len(columns) == 1:
        return columns[0]
    days = [
        each.values if each.is_numeric else _parse_sample(each, _get_orders(each)[0])
        for each in columns
    ]
    order = np.argsort(days[0], kind="stable")
    if not any((np.diff(each[order]) < 0).any() for each in days):
        return columns[0]  # all give one order, and this is the finest
    ordered = [each for each, d in zip(columns, days, strict=True) if not (np.diff(d) < 0).any()]
    headed = [each for each in columns if each.heading.role == "time" and each.heading.is_exact]
    events = [each for each in columns if re.search("event|expos|イベント", each.name.lower())]
    if len(evident := events or headed or ordered) == 1:
        return evident[0]
    choices = [{"time": name} for name in (*(each.name for each in columns), "")]
    raise AmbiguityError("cannot tell which column orders the rows", "time", choices)


def _parse_sample(column: Column, order: DateOrder) -> Floats:
    return column.cells.expand(parse_dates(column.cells.texts, order))


def _get_orders(column: Column) -> list[DateOrder]:
    """The orders of day, month and year under which the most sampled cells are dates."""
    orders = {derive_formats(column.distinct, order): order for order in reversed(DATE_ORDERS)}
    if len(orders) == 1:
        return [DATE_ORDERS[0]]
    days = {order: _parse_sample(column, order) for order in reversed(orders.values())}
    return list(_filter_date_orders(days))


def _filter_date_orders(days: dict[DateOrder, Floats]) -> dict[DateOrder, Floats]:
    """Those with the fewest failures, and a span of a few years at most; the shortest first."""
    if len(days) == 1:
        return days
    failures = {order: np.isnan(each).sum() for order, each in days.items()}
    spans = {
        order: np.fmax.reduce(each, initial=0) - np.fmin.reduce(each, initial=1e9)
        for order, each in days.items()
        if failures[order] == min(failures.values())
    }
    limit = max(_MAX_SPAN_DAYS, min(spans.values()))
    return {
        order: days[order]
        for order in sorted(spans, key=spans.__getitem__)
        if spans[order] <= limit
    }


def get_time_requests(column: Column, order: DateOrder | None) -> dict[DateOrder, Request]:
    """One request for each possible order of day and month."""
    if not column.is_date:
        return {DATE_ORDERS[0]: Request(column.index, "number" if column.is_numeric else "text")}
    formats = {
        each: derive_formats(column.distinct, each)
        for each in ([order] if order else _get_orders(column))
    }
    return {
        each: Request(column.index, "date", found if all(map(has_year, found)) else ())
        for each, found in formats.items()
    }


def read_times(rows: Rows, layout: Layout, requests: dict[DateOrder, Request]) -> Times | None:
    """Each row's time. None, with a note, if a column that was not named cannot be parsed."""
    column = layout.roles["time"]
    if column.is_date:
        times = _read_dates(rows, layout, requests)
    elif column.is_numeric:
        times = _convert_numbers(column, rows.parse_numbers(column)[0])
    else:
        times = _number_labels(rows, column)
    is_missing = np.isnan(times.values) & rows.kept
    if not is_missing.any():
        return times
    if layout.options.time:
        rows.reject(is_missing, column, "{cell} is not a date or a period")
        return times
    if layout.shape == "totals" and column in get_label_columns(layout):  # periods still compare
        labels = _number_labels(rows, column)
        if column.is_date and not (np.isnan(labels.values) & rows.kept).any():
            rows.add_note("time-as-labels", column=column.name, **rows.list_rows(is_missing))
            return labels
    known = rows.select(times.values)[~rows.select(is_missing)]
    if is_missing.sum() <= 0.05 * len(known) and (np.diff(known) >= 0).all():
        rows.add_note("time-filled", column=column.name, **rows.list_rows(is_missing))
        return Times(np.array(pd.Series(times.values).ffill().bfill(), np.float64), times.has_dates)
    rows.add_note("time-unused", column=column.name, **rows.list_rows(is_missing))
    return None


def _convert_numbers(column: Column, values: Floats) -> Times:
    if column.epoch_scale:
        return Times(values / (86_400 * column.epoch_scale), True)
    if column.is_excel_date and column.heading.rank < 2:
        return Times(values - _EXCEL_EPOCH, True)
    return Times(values)


def _number_labels(rows: Rows, column: Column) -> Times:
    """Ordinals by the labels' own numbers ("day 2", "day 10"), or else by first appearance."""
    cells = rows.get_cells(column)
    is_missing = cells.match(MISSING.__contains__)
    is_numbered = len({re.sub(r"\d+", "0", text) for text in column.distinct}) == 1
    codes = cells.codes[rows.kept & ~is_missing]
    _, ordinals, _ = encode_labels(codes, cells.texts, "time", sort=is_numbered)
    return Times(np.where(is_missing, np.nan, ordinals[cells.codes]))


def _read_dates(rows: Rows, layout: Layout, requests: dict[DateOrder, Request]) -> Times:
    column = layout.roles["time"]
    cells = {order: rows.data.cells[request] for order, request in requests.items()}
    days = _filter_date_orders(
        {order: each.expand(parse_dates(each.texts, order)) for order, each in cells.items()}
    )
    order, values = next(iter(days.items()))
    rivals = [each for each in days.values() if not np.array_equal(each, values, equal_nan=True)]
    if rivals:
        indices = np.argsort(rows.select(values), kind="stable")
        if any((np.diff(rows.select(each)[indices]) < 0).any() for each in rivals):
            example = (
                cells[order].get_text(int(np.argmax(rivals[0] != values))) or column.distinct[0]
            )
            problem = f"the order of day and month in {column.name!r} is ambiguous ({example!r})"
            choices: list[Choice] = [{"date_order": each} for each in days]
            raise AmbiguityError(problem, "date_order", [*choices, {"time": ""}])
        rows.add_note("date-order", column=column.name, order=order)
    formats = derive_formats(column.distinct, order)
    if formats and not any(map(has_year, formats)):
        return Times(_unwrap_year(values))
    if clock := layout.roles.get("clock"):
        labels = rows.get_labels(clock)
        values = values + np.nan_to_num(labels.expand(parse_dates(labels.texts, order) % 1))
    return Times(values, True)


def _unwrap_year(days: Floats) -> Floats:
    """Without years, a gap of over half a year means that the log crosses New Year."""
    distinct = np.unique(days[~np.isnan(days)])
    gaps = np.diff(distinct)
    if gaps.max(initial=0) <= 183:
        return days
    return np.where(days <= distinct[gaps.argmax()], days + 366, days)
