"""Policies that pull the arm with the highest estimate, and explore uniformly if at all."""

import math
from typing import Annotated, Any, ClassVar

from pydantic import Field

from tameshi.bandits.highest import HighestScore
from tameshi.bandits.policy import Objective, ValueBased
from tameshi.bandits.policy_state import ArmState, RunState, field
from tameshi.core.values import Integer, Number, Probability
from tameshi.engine.exploration import Decay, apply_decay
from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.vector_math import where


class Greedy(ValueBased, HighestScore):
    """Always pulls the arm with the highest estimate."""

    class Arm(ArmState):
        value: float

    score_is = "estimate"
    aim: ClassVar[Objective] = "nothing"
    counts_only: ClassVar[bool] = True

    def start(self, runs: Record, arms: Record) -> None:
        arms["value"] = self.initial

    def score(self, arm: Arm, run: Record) -> Any:
        return arm.value

    def on_reward(self, arm: Arm, run: Record, reward: float) -> None:
        arm.value = arm.estimate


class EpsilonGreedy(Greedy):
    """Pulls a random arm with probability ε, and otherwise the one with the highest estimate.

    Source: Sutton and Barto (2018), Reinforcement Learning: An Introduction, section 2.2.
    """

    epsilon: Probability = Field(default=0.1, description="the probability of exploring")
    decay: Decay = Field(default=1.0, description="multiplies ε after each step")

    aim = "regret"
    search_ranges = {"epsilon": (0.001, 1), "decay": (0.9, 1)}

    def exploration(self, step: int) -> float:
        return apply_decay(self.epsilon, self.decay, step)


class EpsilonOverT(Greedy):
    """ε-greedy with ε = min(1, c K / t), which explores less and less.

    Source: Auer, Cesa-Bianchi and Fischer (2002), Finite-time Analysis of the Multiarmed Bandit
    Problem, whose c / d² is our c.
    """

    kind = "epsilon-over-t"

    c: Annotated[Number, Field(ge=0)] = Field(default=5.0, description="higher explores more")

    aim = "regret"
    search_ranges = {"c": (0.01, 1000)}

    def exploration(self, step: int) -> float:
        return float(min(1.0, self.c * self.arms / (step + 1)))


class ExploreThenCommit(ValueBased, HighestScore):
    """Pulls at random for `explore` steps, then commits to the highest estimate.

    If rewards are delayed, it pulls the arms in turn until it has seen that many.
    """

    explore: Annotated[Integer, Field(ge=0, le=10**18)] = Field(
        description="how many random pulls come first, over all arms", examples=[100]
    )

    class Arm(ArmState):
        commitment: float

    class Run(RunState):
        reward_count: int = field(key="heard")

    search_ranges = {"explore": (1, 1e6)}

    def exploration(self, step: int) -> float:
        return 1.0 if step < self.explore else 0.0

    def score(self, arm: Arm, run: Run) -> Any:
        return where(run.reward_count < self.explore, -arm.pulls, arm.estimate + arm.commitment)

    def on_pull(self, arm: Arm, run: Run) -> None:
        arm.commitment = where(run.reward_count < self.explore, 0.0, math.inf)

    def on_reward(self, arm: Arm, run: Run, reward: float) -> None:
        run.reward_count += 1


class PrimitiveMonteCarlo(Greedy):
    """Pulls at random until the last step, and then the arm with the highest estimate.

    `result.primitive_monte_carlo()` gives its total for every shorter length too.
    """

    aim = "best-arm"
    counts_only = False

    def requires_horizon(self) -> bool:
        return True

    def exploration(self, step: int) -> float:
        return 1.0 if step < self.steps - 1 else 0.0
