"""An MDP given as a transition table."""

import math
from collections import defaultdict
from functools import cached_property
from typing import Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from tameshi.core.errors import InputError, suggest_choice
from tameshi.core.labels import LabeledList
from tameshi.mdp.problem import MDP, Outcome
from tameshi.mdp.transitions import Transitions, parse_fraction


class Table(MDP):
    """An MDP given as a table, with a row for each outcome of each action."""

    transitions: Any = Field(
        description="rows of state, action, next, probability (1), reward (0), done (false)"
    )
    start: Any = Field(
        default=None,
        description="a state, a list of equally likely ones, or each one's probability; "
        "the first row's state if not given",
    )

    sorts_states = False

    def get_declared_states(self) -> list[str]:
        return list(self._outcomes_by_state)

    def starts(self) -> dict[str, float]:
        first = self.transitions.columns["state"][0]
        return parse_start_distribution(first if self.start is None else self.start, str)

    def outcomes(self, state: str) -> list[Outcome]:
        return self._outcomes_by_state[state]

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"transitions": self.transitions.to_rows()}

    @cached_property
    def _outcomes_by_state(self) -> dict[str, list[Outcome]]:
        by_state = defaultdict(list)
        for state, action, next_state, *numbers in self.transitions:
            by_state[state].append(Outcome(action, next_state or "end", *numbers))
        return by_state

    @field_validator("transitions")
    @classmethod
    def _convert_rows(cls, rows: Any) -> Transitions:
        return rows if isinstance(rows, Transitions) else Transitions(rows)

    @field_validator("start")
    @classmethod
    def _convert_series(cls, start: Any, info: ValidationInfo) -> Any:
        """A Series holds either start states, or probabilities indexed by state."""
        if not isinstance(start, LabeledList) or "transitions" not in info.data:
            return start
        states, values = info.data["transitions"].get_states(), list(map(parse_fraction, start))
        if not all(type(value) in (int, float) for value in values):
            return list(start)
        is_indexed_by_state = all(label in states for label in start.labels)
        if all(str(value) in states for value in start):
            if is_indexed_by_state and not start.has_default_index and math.isclose(sum(values), 1):
                raise InputError("may be states or probabilities; pass a list or a dict")
            return list(start)
        if start.has_default_index and not is_indexed_by_state:
            return list(start)
        probabilities: dict[str, float] = defaultdict(float)
        for label, value in zip(start.labels, values, strict=True):
            probabilities[label] += value
        return dict(probabilities)

    @model_validator(mode="after")
    def _check_start_states(self) -> Self:
        states = self.transitions.get_states()
        for state in self.starts().keys() - states.keys():
            raise InputError(
                f"no row starts from state {state!r}; {suggest_choice(state, states)}", "start"
            )
        return self


def parse_start_distribution(
    start: Any, convert_state: Any = lambda state: state
) -> dict[Any, float]:
    """`start` is one state, a list of equally likely states, or a dict of probabilities."""
    states = start if isinstance(start, list | range | dict) else [start]
    probabilities: dict[Any, float] = defaultdict(float)
    for state in states:
        try:
            probability = (
                float(parse_fraction(start[state])) if isinstance(start, dict) else 1 / len(states)
            )
            probabilities[convert_state(state)] += probability
        except TypeError, ValueError:
            raise InputError(f"cannot use {state!r} or its probability", "start") from None
    if not probabilities:
        raise InputError("should name at least one state", "start")
    return probabilities
