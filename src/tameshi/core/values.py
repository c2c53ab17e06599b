"""Annotated types for parameters, with their limits."""

from typing import Annotated, Any

import pydantic
from pydantic import BeforeValidator, Field

MAX_MAGNITUDE = 1e30  # leaves room for squares of sums, and fits single precision
MAX_ARMS = 100_000


def _reject_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false")
    return value


def _check_magnitude(value: float) -> float:
    if abs(value) > MAX_MAGNITUDE:
        raise ValueError(f"should lie within ±{MAX_MAGNITUDE:g}; use a larger unit")
    return value


Integer = Annotated[int, BeforeValidator(_reject_bool)]
Seed = Annotated[Integer, Field(ge=0, lt=2**64)]
Number = Annotated[
    float,
    Field(allow_inf_nan=False),
    BeforeValidator(_reject_bool),
    pydantic.AfterValidator(_check_magnitude),
]
Probability = Annotated[
    float, Field(allow_inf_nan=False, ge=0, le=1), BeforeValidator(_reject_bool)
]
DataValue = Annotated[float, Field(allow_inf_nan=False, ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
"""An element of a long list, validated without a call into Python."""
Text = Annotated[
    str,
    Field(min_length=1, max_length=200, coerce_numbers_to_str=True, pattern=r"^\P{Cc}*$"),
]
