"""Validate the rows of a transition table, and store them as columns in a tenth of the memory."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Annotated, Any, NotRequired

import numpy as np
import pydantic
from pydantic import Field
from typing_extensions import TypedDict

from tameshi.core.declaration import format_validation_error, normalize_keys
from tameshi.core.errors import InputError, prefix_errors, suggest_choice
from tameshi.core.labels import is_polars_frame
from tameshi.core.values import Text
from tameshi.mdp.enumeration import MAX_OUTCOMES

_CHUNK_SIZE = 5000
_DEFAULTS = {
    "state": "",
    "action": "",
    "next": "",
    "probability": 1.0,
    "reward": 0.0,
    "done": False,
}


def parse_fraction(probability: Any) -> Any:
    """Parse a probability such as "1/3", which has no exact decimal. Return others unchanged."""
    if not (isinstance(probability, str) and "/" in probability):
        return probability
    try:
        return float(Fraction(probability.replace(" ", "")))
    except ValueError, ArithmeticError:
        return probability


class _Row(TypedDict):
    state: Text
    action: Text
    next: NotRequired[Text]
    probability: NotRequired[Annotated[float, Field(ge=0, le=1)]]
    reward: NotRequired[Annotated[float, Field(allow_inf_nan=False)]]
    done: NotRequired[bool]


class Transitions:
    def __init__(self, rows: Any) -> None:
        if is_polars_frame(rows):  # `cell == cell` is false for NaN, a missing value as in pandas
            rows = [
                {key: cell for key, cell in row.items() if cell is not None and cell == cell}
                for row in rows.lazy().collect().iter_rows(named=True)
            ]
        elif hasattr(rows, "to_dict"):  # a DataFrame
            records = rows.convert_dtypes().to_dict("records")  # a missing value turns 2 into 2.0
            rows = [{key: cell for key, cell in row.items() if cell is not None} for row in records]
        if not (isinstance(rows, list) and 1 <= len(rows) <= MAX_OUTCOMES):
            raise InputError(
                f"should be a list of 1 to {MAX_OUTCOMES:,} rows, such as "
                '{ state = "a", action = "go", next = "b" }'
            )
        self.columns: dict[str, Any] = {
            name: np.empty(len(rows), np.dtypes.StringDType() if default == "" else type(default))
            for name, default in _DEFAULTS.items()
        }
        adapter = pydantic.TypeAdapter(list[_Row])
        for first in range(0, len(rows), _CHUNK_SIZE):
            chunk = _validate_rows(adapter, rows[first : first + _CHUNK_SIZE], first)
            for name, default in _DEFAULTS.items():
                self.columns[name][first : first + _CHUNK_SIZE] = [
                    row.get(name, default) for row in chunk
                ]
        self._check_next_states()

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return zip(*(column.tolist() for column in self.columns.values()), strict=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Transitions) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self.columns['state']):,} rows>"

    def to_rows(self) -> list[dict[str, Any]]:
        return [
            {
                name: value
                for (name, default), value in zip(_DEFAULTS.items(), row, strict=True)
                if value != default
            }
            for row in self
        ]

    def get_states(self) -> dict[str, None]:
        """In order of first occurrence."""
        return dict.fromkeys(self.columns["state"].tolist())

    def _check_next_states(self) -> None:
        states = self.get_states()
        non_terminal_rows = np.flatnonzero(~self.columns["done"])
        for index, next_state in zip(
            non_terminal_rows, self.columns["next"][non_terminal_rows].tolist(), strict=True
        ):
            if next_state not in states:
                message = "is missing; name a state"
                if next_state:
                    hint = suggest_choice(next_state, states).rstrip("?")
                    message = f"no row starts from state {next_state!r} ({hint}); add its rows"
                raise InputError(f"{message}, or set done = true", f"[{index}].next")


def _validate_rows(adapter: Any, rows: list[Any], first: int) -> list[Any]:
    for index, row in enumerate(rows):
        has_known_keys = isinstance(row, dict) and row.keys() <= _DEFAULTS.keys()
        if not has_known_keys or isinstance(row.get("probability"), str):
            with prefix_errors(f"[{first + index}]"):
                rows[index] = _normalize_row(row)
    try:
        return list(adapter.validate_python(rows))
    except pydantic.ValidationError as invalid:
        first_error = invalid.errors()[0]
        field = f"[{first + int(first_error['loc'][0])}].{first_error['loc'][1]}"
        message = (
            "is missing; every row needs one"
            if first_error["type"] == "missing"
            else format_validation_error(first_error)
        )
        raise InputError(message, field) from None


def _normalize_row(row: Any) -> dict[str, Any]:
    normalized = normalize_keys(row)
    for key in normalized.keys() - _DEFAULTS.keys():
        raise InputError(f"unknown key; {suggest_choice(key, _DEFAULTS)}", key)
    return normalized | {"probability": parse_fraction(normalized.get("probability", 1))}
