"""Parse dates and timestamps. A format is derived from one cell, then applied in bulk."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from tameshi.logs.options import DateOrder
from tameshi.logs.table import Floats, convert_to_days

DATE_ORDERS: tuple[DateOrder, ...] = ("mdy", "dmy", "ymd")
_MAX_FORMATS = 30
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_NAME_DIRECTIVES = {
    name[:length]: directive
    for names, short, long in ((_MONTHS, "%b", "%B"), (_WEEKDAYS, "%a", "%A"))
    for name in names.split()
    for length, directive in ((None, long), (3, short))
}
_CLOCK = re.compile(
    r"(?<!\d)\d\d?([:時])\d\d?(?:([:分])\d\d?(\.\d+)?)?([分秒]?)"
    r"( ?[ap]m)?( ?(?:z\b|[+-]\d\d:?\d*))?",
    re.I,
)
_REIWA = re.compile(r"^(?:令和|R)(\d\d?)(?=[年./])")
_LITERAL = re.compile(r"[-/., T年月日()火水木金土曜]|utc|gmt|[a-z]{1,2}[sd]t|st|nd|rd|th", re.I)


def is_calendar_name(text: str) -> bool:
    """Whether the text names a weekday or a month."""
    return text.lower() in _NAME_DIRECTIVES or bool(re.fullmatch("[月火水木金土日](曜日?)?", text))


def derive_format(text: str, order: DateOrder) -> str | None:
    """The `strptime` format of a text, or None if it is not a date or a time.

    >>> derive_format("2026年5月1日 9:30", "mdy"), derive_format("1/5/2026", "dmy")
    ('%Y年%m月%d日 %H:%M', '%d/%m/%Y')
    """
    if len(text) > 60 or "\0" in text:
        return None
    clock = ""
    if found := _CLOCK.search(text):
        first, second, fraction, suffix, meridiem, zone = found.groups("")
        clock = f"{'%I' if meridiem else '%H'}{first}%M{second and second + '%S'}"
        clock += f"{fraction and '.%f'}{suffix}{meridiem and meridiem[:-2] + '%p'}"
        clock += zone and " " * zone.startswith(" ") + "%z"
        text = text.replace(found[0], "\0", 1)
    tokens = re.findall(r"[0-9]+|[A-Za-z]+|.", text, re.S)
    names = [_NAME_DIRECTIVES.get(token.lower()) for token in tokens]
    numbers = [token for token in tokens if token.isascii() and token.isdecimal()]
    fields = _get_fields(text, numbers, "%b" in names or "%B" in names, order)
    if fields is None or not (fields or clock):
        return None
    parts = []
    for token, name in zip(tokens, names, strict=True):
        if not (name or token in numbers or token == "\0" or _LITERAL.fullmatch(token)):
            return None
        parts.append(fields.pop(0) if token in numbers else name or token.replace("\0", clock))
    result = "".join(parts)
    directives = re.findall("%.", result.lower())
    return result if len(set(directives)) >= len(directives) - ("%M" in result) else None


def _get_fields(
    text: str, numbers: list[str], has_month_name: bool, order: DateOrder
) -> list[str] | None:
    """The directive of each number in a date."""
    lengths = "".join("s" if len(each) <= 2 else str(min(len(each), 9)) for each in numbers)
    if has_month_name:
        known = {"s": "d", "4": "Y", "s4": "dY", "4s": "Yd", "ss": "dy"}
    elif lengths == "8":
        return ["%Y%m%d"] if text.startswith(("19", "20")) else None
    elif len(numbers) == 2 and not re.search(r"\d[-/年月]\d", text):  # 1.5 is a number
        return None
    else:
        short = "ymd" if "月" in text else order
        day_and_month = short.replace("y", "")
        known = {"": "", "4ss": "Ymd", "4s": "Ym", "s4": "mY", "ss4": day_and_month + "Y"}
        known |= {"sss": short, "ss": day_and_month}
    return [f"%{field}" for field in known[lengths]] if lengths in known else None


def derive_formats(texts: Iterable[str], order: DateOrder) -> tuple[str, ...]:
    examples = {re.sub(r"\d", "0", text): text for text in texts}
    formats = (derive_format(text, order) for text in examples.values())
    return tuple(dict.fromkeys(filter(None, formats)))[:_MAX_FORMATS]


def normalize_date(text: str) -> str:
    """Reduce a range to its first date, and convert full-width digits and the Reiwa era."""
    text = re.split(r" [-–] |\s?[~〜]", unicodedata.normalize("NFKC", text))[0]
    return _REIWA.sub(lambda found: str(2018 + int(found[1])), text)


def has_year(date_format: str) -> bool:
    return "%y" in date_format.lower()


def parse_dates(texts: Any, order: DateOrder) -> Floats:
    """Days since 1970, or NaN. Dates without a year fall in 1972, which is a leap year."""
    days, texts = np.full(len(texts), np.nan), np.array(texts, object)
    pending = np.flatnonzero(texts != "")
    for is_normalized in (False, True):
        if is_normalized:
            texts[pending] = [normalize_date(text) for text in texts[pending]]
        for date_format in derive_formats(texts[pending[:: len(pending) // 2000 + 1]], order):
            prefix = "" if has_year(date_format) else "1972 "
            dates = pd.to_datetime(
                prefix + texts[pending] if prefix else texts[pending],
                format=(prefix and "%Y ") + date_format,
                errors="coerce",
                utc=True,
            )
            days[pending] = convert_to_days(dates)
            pending = pending[np.isnan(days[pending])]
    return days
