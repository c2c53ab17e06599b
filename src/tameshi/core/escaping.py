"""Keep users' text from acting as a terminal control sequence or a spreadsheet formula."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")
_FORMULA = re.compile(r"['\s]*[=+\-@＝＋－＠]")  # quotes count, so that no two texts escape alike


def escape_controls(text: str) -> str:
    r"""Spell out control characters and bidirectional overrides, except newline and tab.

    >>> print(escape_controls("\x1b[2J広告"))
    \x1b[2J広告
    """
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def escape_cell(text: str) -> str:
    """Return a CSV cell that a spreadsheet shows as text.

    >>> print(*map(escape_cell, ["=1+1", "'=1+1", "A-1", "-1"]))
    '=1+1 ''=1+1 A-1 -1
    """
    is_formula = _FORMULA.match(text) and not _NUMBER.fullmatch(text)
    return escape_controls(f"'{text}" if is_formula else text)
