"""UCB with a CUSUM change detector for each arm, which restarts the arm after a change."""

import math
from typing import Annotated, Any

from pydantic import Field

from tameshi.bandits.forced import WithForcedPulls
from tameshi.bandits.policy_state import ArmState, RunState, field
from tameshi.bandits.problem import Problem
from tameshi.bandits.traits import (
    SIGMA_DESCRIPTION,
    NonNegative,
    Positive,
    SubGaussian,
    count_pending,
)
from tameshi.core.values import Integer, Probability
from tameshi.engine.jit.vector_math import float32, log, maximum, where


class CusumUCB(SubGaussian, WithForcedPulls):
    """Pulls the highest mean + 2σ sqrt(ξ ln Σ n / n) since each arm's last restart.

    At the start and after a restart, an arm is first pulled `warm_up` times. It restarts when its
    rewards' running excess over the mean of those, or shortfall, less a `slack` each, reaches
    `threshold`. Both are in units of 2σ. Without `force_warm_up`, one pull is forced and the
    threshold must be exceeded. Source: Liu, Lee and Shroff (2018), A Change-detection Based
    Framework for Piecewise-stationary Multi-armed Bandit Problem.
    """

    epsilon: Probability = Field(
        default=0.01, description="the probability of pulling a random arm"
    )
    threshold: Positive = Field(default=20.0, description="h; lower restarts sooner")
    slack: NonNegative = Field(default=0.1, description="smaller changes are not detected")
    warm_up: Annotated[Integer, Field(ge=1, le=10**9)] = Field(
        default=50, description="M, the pulls that estimate the reference mean"
    )
    xi: NonNegative = Field(default=1.0, description="ξ; higher explores more")
    sigma: NonNegative | None = Field(default=None, description=SIGMA_DESCRIPTION)
    force_warm_up: bool = Field(
        default=True, description="whether an arm's M warm-up pulls precede any other choice"
    )

    class Arm(ArmState):
        reward_count: float = field(key="n")
        mean: float
        bound_center: float = field(math.inf, key="level")
        width: float
        warm_up_mean: float = field(key="early_mean")
        upper_cusum: float = field(key="excess")
        lower_cusum: float = field(key="shortfall")

    class Run(RunState):
        reward_count: float = field(key="all_n")
        scale: float

    score_is = "bound"
    aim = "changing"
    search_ranges = {"threshold": (1, 200), "xi": (0.01, 10)}
    needs_double_precision = True
    cost_per_arm = 0.3

    def derived(self, problem: Problem, steps: int) -> dict[str, Any]:
        """`max_cusum` is the highest statistic that raises no alarm."""
        constants = super().derived(problem, steps)
        threshold = self.threshold * (2 * constants["sigma"])
        if self.force_warm_up:
            # On 0/1 rewards a statistic can equal the threshold, and rounding must not decide.
            return constants | {"forced_pulls": self.warm_up, "max_cusum": threshold * (1 - 1e-9)}
        return constants | {"forced_pulls": 1, "max_cusum": threshold}

    def is_forced(self, top_score: Any) -> Any:
        return (top_score == math.inf) & (self.force_warm_up != 0)

    def exploration(self, step: int) -> float:
        return self.epsilon

    def score(self, arm: Arm, run: Run) -> Any:
        return arm.bound_center + run.scale * arm.width

    def on_reward(self: Any, arm: Arm, run: Run, reward: float) -> None:
        n, reward_range = arm.reward_count + 1, 2 * self.sigma
        mean = where(n == 1, reward, arm.mean + (reward - arm.mean) / n)
        arm.estimate = arm.mean = mean
        is_monitored = n > self.warm_up
        arm.warm_up_mean = where(is_monitored, arm.warm_up_mean, mean)
        residual = where(is_monitored, reward - arm.warm_up_mean, 0.0)
        upper = maximum(arm.upper_cusum + residual - self.slack * reward_range, 0.0)
        lower = maximum(arm.lower_cusum - residual - self.slack * reward_range, 0.0)
        is_stable = maximum(upper, lower) <= self.max_cusum

        run.reward_count += n * is_stable - arm.reward_count
        run.scale = reward_range * math.sqrt(self.xi * log(float32(maximum(run.reward_count, 1.0))))
        arm.reward_count, arm.upper_cusum, arm.lower_cusum = (
            n * is_stable,
            upper * is_stable,
            lower * is_stable,
        )

    def refresh(self: Any, arm: Arm, run: Run) -> None:
        n = arm.reward_count + count_pending(arm)
        arm.bound_center = where(n < self.forced_pulls, math.inf, arm.mean)
        arm.width = 1 / math.sqrt(maximum(n, 1.0))
