"""`InputError`, and helpers that format its messages."""

import contextlib
import difflib
import linecache
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path

_MAX_LISTED_CHOICES = 40


class InputError(ValueError):
    """An invalid input. The message names the field and how to fix it.

    Parameters
    ----------
    problem : str
        What is wrong with the value.
    field : str, optional
        The path of the field, such as `policy[0].epsilon`.
    """

    def __init__(self, problem: str, field: str = "") -> None:
        super().__init__(f"{field}: {problem}" if field else problem)
        self.problem, self.field = problem, field

    def with_parent_field(self, parent: str) -> InputError:
        """Return a copy whose field is prefixed with `parent`, the path of the enclosing table."""
        return InputError(
            self.problem, ".".join(filter(None, [parent, self.field])).replace(".[", "[")
        )


@contextlib.contextmanager
def prefix_errors(parent: str) -> Iterator[None]:
    """Prefix the field of any `InputError` raised in the context with `parent`."""
    try:
        yield
    except InputError as error:
        raise error.with_parent_field(parent) from error.__cause__


def suggest_choice(word: object, choices: Iterable[str]) -> str:
    """Return a hint with the closest match to `word`, or else a list of the choices."""
    choices = list(choices)
    if matches := difflib.get_close_matches(str(word).lower(), choices, n=1):
        return f"did you mean {matches[0]!r}?"
    ellipsis = ", …" if len(choices) > _MAX_LISTED_CHOICES else ""
    return f"choose from {', '.join(choices[:_MAX_LISTED_CHOICES])}{ellipsis}"


def format_source_line(file: str, line_number: int) -> str:
    """Return a source location, with the line's text if it can be read."""
    text = linecache.getline(file, line_number).strip()
    return f"  {file}, line {line_number}: {text}".removesuffix(": ")


def format_user_exception(error: Exception, subject: str) -> str:
    """Describe an exception from a user's code, with the outermost line of that code."""
    frames = traceback.extract_tb(error.__traceback__)
    frame = next((each for each in frames if not _is_library_file(each.filename)), frames[0])
    return f"{subject} raised {error!r}\n{format_source_line(frame.filename, frame.lineno or 0)}"


def _is_library_file(file: str) -> bool:
    return Path(file).is_relative_to(Path(__file__).parents[1]) or file == contextlib.__file__
