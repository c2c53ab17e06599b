"""Parse numbers as people type them: booleans, percentages, money and either decimal mark."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tameshi.core.errors import InputError
from tameshi.logs.table import Cells, Floats
from tameshi.logs.vocabulary import BOOLEANS, normalize_text

_SAMPLE_SIZE = 1000
_GROUP_SEPARATORS = " '’"
_SYMBOLS = str.maketrans("−", "-", "$€£¥\\円")
# Prices have two decimals, so "1.200 €" is not evidently 1.2.
_EURO_THOUSANDS = re.compile(r"\d\.\d{3} ?€|€ ?\d+\.\d{3}$")


def _compile_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d*|[1-9]\d{{0,2}}(?:[{thousands}{_GROUP_SEPARATORS}]\d{{3}})+"
    return re.compile(rf"([+-]?) ?({whole})(?:[{decimal}](\d*))?(e[+-]?\d+)? ?(%?)", re.ASCII)


_PATTERNS = {"point": _compile_pattern(".", ","), "comma": _compile_pattern(",", ".")}


def parse_number(text: str, decimal: str) -> float:
    """NaN if the text is not a number.

    >>> [parse_number(each, "comma") for each in ("2,5 %", "1.200", "Yes", "1.2")]
    [0.025, 1200.0, 1.0, nan]
    """
    text = normalize_text(text).translate(_SYMBOLS).strip()
    if text in BOOLEANS:
        return BOOLEANS[text]
    if text.startswith("(") and text.endswith(")"):  # accounting notation for a negative
        text = "-" + text[1:-1]
    if not (parts := _PATTERNS[decimal].fullmatch(text)) or not (parts[2] or parts[3]):
        return math.nan
    sign, whole, fraction, power, percent = parts.groups("")
    if power and whole and not whole.isdigit():  # 4.000E+03 has no thousands separator
        return math.nan
    exponent = int(power[1:7] or 0) - 2 * len(percent)
    return float(f"{sign}{''.join(filter(str.isdigit, whole))}.{fraction}e{exponent}")


def is_number(text: str) -> bool:
    return not all(math.isnan(parse_number(text, decimal)) for decimal in _PATTERNS)


def parse_candidates(texts: Any, are_counts: bool) -> list[Floats]:
    """The texts' values under each decimal mark that parses the most of them, point first."""

    def count_valid(values: Floats) -> int:
        return int(np.sum(values == values.round() if are_counts else np.isfinite(values)))

    # A mark that fails on much of a sample is not tried on a million more.
    sampled = {mark: _parse_texts(texts[:_SAMPLE_SIZE], mark) for mark in _PATTERNS}
    candidates = list(sampled.values())
    if len(texts) > _SAMPLE_SIZE:
        threshold = max(map(count_valid, candidates)) - 100
        marks = [mark for mark, values in sampled.items() if count_valid(values) > threshold]
        candidates = [_parse_texts(texts, mark) for mark in marks]
    best = max(map(count_valid, candidates))
    return [values for values in candidates if count_valid(values) == best]


def parse_column(
    cells: Cells,
    decimal: str | None,
    *,
    prefers_point: bool,
    are_counts: bool,
    describe_row: Callable[[int], str],
) -> Floats:
    """The value of each distinct text, or NaN.

    A column that parses differently under the two decimal marks is refused, unless it holds counts,
    or its kind of file `prefers_point` and it has no commas.
    """
    texts = cells.texts
    if not decimal and prefers_point and not are_counts:
        joined = "\n".join(texts)
        if "," not in joined and not ("€" in joined and any(map(_EURO_THOUSANDS.search, texts))):
            decimal = "point"
    candidates = [_parse_texts(texts, decimal)] if decimal else parse_candidates(texts, are_counts)
    point, comma = candidates[0], candidates[-1]
    if not (differs := (point < comma) | (point > comma)).any():
        return point
    if are_counts:  # a count is never written with three decimals
        return np.where(point < comma, comma, point)
    code = cells.codes[row := int(differs[cells.codes].argmax())]
    raise InputError(
        f"{texts[code]!r} may be {point[code]:g} or {comma[code]:g}; "
        "set decimal to point for the first, or comma for the second",
        describe_row(row),
    )


def _parse_texts(texts: Any, decimal: str) -> Floats:
    """Plain numbers are parsed in bulk, and only the rest one by one."""
    plain = texts if decimal == "point" else [t.replace(".", "?").replace(",", ".") for t in texts]
    values = np.array(pd.to_numeric(plain, errors="coerce"), float)
    values[np.isnan(values)] = [parse_number(text, decimal) for text in texts[np.isnan(values)]]
    return np.where(abs(values) < 1e100, values, np.nan)
