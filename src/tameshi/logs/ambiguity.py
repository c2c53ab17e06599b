"""The error for a log that has several readings."""

import shlex
from collections.abc import Iterable
from typing import Any

from tameshi.core.errors import InputError

Choice = dict[str, Any]
"""The options that select one reading."""


class AmbiguityError(InputError):
    """`read_log` catches this, and reports it with a preview of each choice."""

    def __init__(self, problem: str, field: str, choices: Iterable[Choice]) -> None:
        super().__init__(problem, field)
        self.choices = list(choices)


def format_choice(choice: Choice) -> str:
    """As command-line options.

    >>> format_choice({"reward": "Link clicks", "cumulative": False})
    "--reward 'Link clicks' --no-cumulative"
    """
    return " ".join(_format_option(name.replace("_", "-"), value) for name, value in choice.items())


def _format_option(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    text = ",".join(value) if isinstance(value, list) else value
    return f"--{name} {text if text.isalnum() else shlex.quote(text)}"
