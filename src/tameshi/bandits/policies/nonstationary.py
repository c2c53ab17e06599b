"""Policies for non-stationary arms: UCB and Thompson sampling on recent rewards only."""

import math
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from tameshi.bandits.highest import HighestScore
from tameshi.bandits.policy import Policy
from tameshi.bandits.policy_state import ArmState, RunState, field
from tameshi.bandits.posterior_sampling import BetaSampling
from tameshi.bandits.problem import Problem
from tameshi.bandits.traits import NonNegative, SubGaussian, WithArmReduction, count_pending
from tameshi.core.values import Integer, Number
from tameshi.engine.jit.lanes import Record, at
from tameshi.engine.jit.pointers import load_item, store_item
from tameshi.engine.jit.vector_math import where
from tameshi.engine.rng.samplers import encode_shape

# Discounted counts and sums are flushed to 0 before they become subnormal, which is slow.
_MIN_COUNT, _MIN_NORMAL = 1e-20, 1e-300


class _Forgetting(Policy):
    """Estimates each mean from a count and a sum in which old rewards lose their weight."""

    class Arm(ArmState):
        recent_count: float = field(key="n")
        recent_reward: float = field(key="gained")

    aim = "changing"

    def compute_total_count(self, step: int) -> float:
        """Return the sum of all the arms' `recent_count`."""
        raise NotImplementedError

    def recommendation_score(self, arm: Arm) -> Any:
        return where(arm.recent_count > 0, arm.estimate, -math.inf)

    def on_reward(self, arm: Arm, run: Record, reward: float) -> None:
        arm.recent_count += 1
        arm.recent_reward += reward
        arm.estimate = arm.recent_reward / arm.recent_count


class _Window(_Forgetting):
    window: Annotated[Integer, Field(ge=1, le=10**6)] = Field(
        default=1000, description="how many of the latest rewards, over all arms, count"
    )

    class Run(RunState):
        reward_count: int = field(key="heard")

    search_ranges = {"window": (10, 1e6)}
    mutable_tables = ("history",)

    def tables(self, problem: Problem, steps: int, runs: int) -> dict[str, Any]:
        return {"history": np.zeros((runs, self.get_bytes_per_run(steps) // 16, 2))}

    def get_bytes_per_run(self, steps: int) -> int:
        return 16 * min(self.window, steps)

    def compute_total_count(self, step: int) -> float:
        return min(step, self.window)

    def remember(
        self: Any, runs: Record, arms: Record, lane: int, choice: int, reward: float
    ) -> None:
        """In the history, this reward overwrites the one that now leaves the window."""
        run, length = at(runs, lane), min(self.window, self.steps)
        offset = 2 * (run.slot * length + run.reward_count % length)
        if run.reward_count >= self.window:
            oldest = np.uint32(load_item(self.history, offset, np.float64))
            arm = at(arms[min(oldest, len(arms) - 1)], lane)  # a saved history may be damaged
            arm.recent_count -= 1
            arm.recent_reward = (
                arm.recent_reward - load_item(self.history, offset + 1, np.float64)
            ) * (arm.recent_count > 0)
            arm.estimate = where(
                arm.recent_count > 0, arm.recent_reward / arm.recent_count, arm.estimate
            )
        store_item(self.history, offset, choice)
        store_item(self.history, offset + 1, reward)
        run.reward_count += 1


class _Discount(_Forgetting, WithArmReduction):
    discount: Annotated[Number, Field(gt=0, lt=1)] = Field(
        default=0.998, description="γ: multiplies every count and sum after each step"
    )

    search_ranges = {"discount": (0.9, 0.99999)}
    needs_double_precision = True

    def derived(self, problem: Problem, steps: int) -> dict[str, Any]:
        """`min_sum` is relative to the reward range 2σ, so that no choice depends on the unit."""
        constants = super().derived(problem, steps)
        reward_range = 2 * constants.get("sigma", 0.5)
        return constants | {"min_sum": max(_MIN_COUNT * reward_range, _MIN_NORMAL)}

    def compute_total_count(self, step: int) -> float:
        return float((1 - self.discount ** float(step)) / (1 - self.discount))

    def on_reward(self, arm: Record, run: Record, reward: float) -> None:
        arm.recent_count += 1 / self.discount  # its weight is 1 after the next reduction
        arm.recent_reward += reward / self.discount
        arm.estimate = arm.recent_reward / arm.recent_count

    def reduce_arm(self: Any, arm: Record, run: Record) -> None:
        arm.recent_count = where(arm.recent_count < _MIN_COUNT, 0, arm.recent_count * self.discount)
        arm.recent_reward = where(
            abs(arm.recent_reward) < self.min_sum, 0, arm.recent_reward * self.discount
        )


class _RecentUCB(_Forgetting, SubGaussian, HighestScore):
    xi: NonNegative = Field(default=0.6, description="ξ; higher explores more")

    class Run(RunState):
        scale: float = field(lifetime="step")

    score_is = "bound"
    needs_double_precision = True
    cost_per_arm = 1
    bonus_sigmas: ClassVar[int]
    """The bonus is this many σ, times sqrt(ξ ln Σ n / n)."""

    def on_step(self: Any, run: Run) -> None:
        total_count = max(self.compute_total_count(run.step), 1)
        run.scale = (_RecentUCB.bonus_sigmas * self.sigma) ** 2 * self.xi * math.log(total_count)

    def score(self, arm: Record, run: Run) -> Any:
        n = arm.recent_count + count_pending(arm)
        return where(n > 0, arm.estimate + math.sqrt(run.scale / n), math.inf)


class _RecentThompson(_Forgetting, BetaSampling):
    class Arm(_Forgetting.Arm, BetaSampling.Arm):
        pass

    rewards = "binary"
    cost_per_arm = 5

    def get_beta_parameters(self, arm: Arm) -> tuple[float, float]:
        return 1 + arm.recent_reward, 1 + arm.recent_count - arm.recent_reward

    def get_encoded_shapes(self, arm: Arm) -> tuple[float, float]:
        """The same in single precision, which is faster."""
        a = np.float32(1) + np.float32(arm.recent_reward)
        b = np.float32(1) + np.float32(arm.recent_count - arm.recent_reward)
        return encode_shape(a), encode_shape(b)


class SlidingWindowUCB(_Window, _RecentUCB):  # type: ignore[misc]  # their fields are merged
    """Pulls the highest mean + 2σ sqrt(ξ ln min(t, window) / n), all within the window.

    The paper's reward bound B is 2σ. Source: Garivier and Moulines (2011), On Upper-confidence
    Bound Policies for Switching Bandit Problems.
    """

    bonus_sigmas = 2


class DiscountedUCB(_Discount, _RecentUCB):
    """Pulls the highest mean + 4σ sqrt(ξ ln Σ n / n), with discounted means and counts.

    The paper's reward bound B is 2σ. Source: Garivier and Moulines (2011), On Upper-confidence
    Bound Policies for Switching Bandit Problems.
    """

    bonus_sigmas = 4


class SlidingWindowThompson(_Window, _RecentThompson):  # type: ignore[misc]
    """Thompson sampling from Beta(1 + successes, 1 + failures) within the window.

    Source: Trovò, Paladino, Restelli and Gatti (2020), Sliding-window Thompson Sampling for
    Non-stationary Settings.
    """


class DiscountedThompson(_Discount, _RecentThompson):
    """Thompson sampling from Beta(1 + successes, 1 + failures), both discounted.

    Source: Raj and Kalyani (2017), Taming Non-stationary Bandits: A Bayesian Approach.
    """
