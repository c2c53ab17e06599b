"""Mixins that several policies share: assumptions about rewards, and a reduction over arms."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from tameshi.bandits.policy import Policy, RewardAssumption
from tameshi.bandits.problem import Problem
from tameshi.core.errors import InputError
from tameshi.core.values import Number
from tameshi.engine.jit.lanes import Record, at, lanes
from tameshi.engine.jit.vector_math import where

Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
OpenProbability = Annotated[Number, Field(gt=0, lt=1)]
PriorCount = Annotated[Number, Field(ge=1e-3, le=1e6)]
SIGMA_DESCRIPTION = "σ; by default half the rewards' range, or else their widest std"


class Bounded(Policy):
    """Assumes that rewards lie within known bounds, and works on them rescaled to [0, 1]."""

    low: Number = Field(default=0.0, description="the lowest that a reward can be")
    high: Number = Field(default=1.0, description="the highest that a reward can be")

    rewards = "bounded"

    def check_rewards(self, problem: Problem) -> None:
        low, high = problem.bounds()
        if low < self.low or high > self.high:
            is_finite = high - low < 1e40
            advice = f"set low = {low:g} and high = {high:g}"
            raise InputError(
                f"{self.kind} assumes rewards from {self.low:g} to {self.high:g}, and these run "
                f"from {low:g} to {high:g}; {advice if is_finite else 'use ucb1 or thompson'}"
            )

    def derived(self, problem: Problem, steps: int) -> dict[str, Any]:
        return super().derived(problem, steps) | {"inverse_range": 1 / (self.high - self.low)}

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        lows, highs = (
            each if isinstance(each, tuple) else [each] for each in (self.low, self.high)
        )
        if not min(highs) - max(lows) > 1e-30:
            raise InputError("should be above low", "high")
        return self


def rescale_reward(policy: Any, reward: Any) -> Any:
    """Rescale a reward of a `Bounded` policy, or a mean of them, to [0, 1]."""
    return min(max((reward - policy.low) * policy.inverse_range, 0.0), 1.0)


def count_pending(arm: Record) -> Any:
    """Count the pulls whose rewards are pending. Without delays, this compiles to 0."""
    return where(arm.seen < arm.pulls, arm.pulls - arm.seen, 0.0)


def estimate_successes(arm: Record, a: float, b: float) -> Any:
    """Count successes, imputing each pending pull by the posterior mean of a Beta(a, b) prior."""
    imputed = arm.total_reward + count_pending(arm) * (a + arm.total_reward) / (a + b + arm.seen)
    return where(arm.seen < arm.pulls, imputed, arm.total_reward)


class SubGaussian(Policy):
    """Assumes that rewards are sub-Gaussian with a known σ."""

    sigma: NonNegative | None = Field(default=None, description=SIGMA_DESCRIPTION)

    def requires_noise_scale(self) -> bool:
        return self.sigma is None

    def derived(self, problem: Problem, steps: int) -> dict[str, Any]:
        sigma = problem.compute_noise_scale() if self.sigma is None else self.sigma
        return super().derived(problem, steps) | {"sigma": float(sigma)}


class WithArmReduction(Policy):
    """Before each choice, it iterates over the arms to set fields of the run that depend on all."""

    reduction_count: ClassVar[int] = 1

    def begin_reduction(self, run: Record) -> None:
        pass

    def reduce_arm(self, arm: Record, run: Record) -> None:
        raise NotImplementedError

    def end_reduction(self, run: Record) -> None:
        pass

    def prepare(self, runs: Record, arms: Record) -> None:
        for _ in range(WithArmReduction.reduction_count):
            for lane in lanes(runs):
                self.begin_reduction(at(runs, lane))
            for index in range(len(arms)):
                for lane in lanes(runs):
                    self.reduce_arm(at(arms[index], lane), at(runs, lane))
            for lane in lanes(runs):
                self.end_reduction(at(runs, lane))


class BetaPrior(Policy):
    """Has a Beta(a, b) prior on each arm's probability of success."""

    a: PriorCount = Field(default=1.0, description="the prior's count of successes")
    b: PriorCount = Field(default=1.0, description="the prior's count of failures")

    rewards: ClassVar[RewardAssumption] = "binary"
