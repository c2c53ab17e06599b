"""Two one-dimensional MDPs from Sutton and Barto (2018)."""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import Field, model_validator

from tameshi.core.errors import InputError
from tameshi.core.values import Integer, Number, Probability
from tameshi.mdp.enumeration import MAX_STATES
from tameshi.mdp.problem import MDP, Outcome


class RandomWalk(MDP):
    """From the middle of a line, step left or right at random until passing either end.

    Source: Sutton and Barto (2018), example 6.2.
    """

    length: Annotated[Integer, Field(ge=1, le=MAX_STATES)] = Field(
        default=5, description="the number of states, which are numbered from 1"
    )
    left: Number = Field(default=0.0, description="the reward for leaving by the left")
    right: Number = Field(default=1.0, description="the reward for leaving by the right")

    def starts(self) -> dict[int, float]:
        return {(self.length + 1) // 2: 1}

    def outcomes(self, state: int) -> Iterator[Outcome]:
        terminal_rewards = {0: self.left, self.length + 1: self.right}
        for next_state in (state - 1, state + 1):
            yield Outcome(
                "walk",
                next_state,
                0.5,
                terminal_rewards.get(next_state, 0),
                done=next_state in terminal_rewards,
            )


class Gambler(MDP):
    """The gambler's problem: bet on coin flips until ruin, or until the goal, which pays 1.

    Source: Sutton and Barto (2018), example 4.3.
    """

    heads: Probability = Field(default=0.4, description="the probability of winning a bet")
    goal: Annotated[Integer, Field(ge=2, le=2000)] = Field(
        default=100, description="the capital to reach"
    )
    start: Annotated[Integer, Field(ge=1)] | None = Field(
        default=None, description="the initial capital; uniformly random if not given"
    )

    def get_declared_states(self) -> range:
        return range(1, self.goal)

    def starts(self) -> dict[int, float]:
        return (
            {self.start: 1}
            if self.start
            else dict.fromkeys(self.get_declared_states(), 1 / (self.goal - 1))
        )

    def outcomes(self, state: int) -> Iterator[Outcome]:
        for stake in range(1, min(state, self.goal - state) + 1):
            wins = state + stake == self.goal
            yield Outcome(stake, state + stake, self.heads, reward=wins, done=wins)
            yield Outcome(stake, state - stake, 1 - self.heads, done=state == stake)

    @model_validator(mode="after")
    def _check_start(self) -> Self:
        if self.start and self.start >= self.goal:
            raise InputError(f"should be below the goal, {self.goal} (got {self.start})", "start")
        return self
