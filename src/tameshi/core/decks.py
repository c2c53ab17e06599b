"""The parameter type for a deck of numbered cards."""

import re
import unicodedata
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from tameshi.core.values import Number

MAX_CARDS = 100_000


def _expand_range(deck: Any) -> Any:
    if not isinstance(deck, str):
        return deck
    ends = re.fullmatch(r"\s*(-?\d+)\s*[-–~〜]\s*(-?\d+)\s*", unicodedata.normalize("NFKC", deck))
    if not ends or not 0 <= int(ends[2]) - int(ends[1]) < MAX_CARDS:
        raise ValueError(
            f'should be a list, or a range such as "1-10", of up to {MAX_CARDS:,} cards'
        )
    return list(range(int(ends[1]), int(ends[2]) + 1))


Deck = Annotated[
    list[Number],
    Field(min_length=1, max_length=MAX_CARDS, fail_fast=True),
    BeforeValidator(_expand_range),
]
"""A list of card values, which may repeat, or a range such as "1-10"."""
