"""Policies based on the Kullback-Leibler divergence, which attain the Lai-Robbins lower bound."""

import math
from typing import Any

from numpy import rint
from pydantic import Field

from tameshi.bandits.divergence import (
    compute_bernoulli_kl,
    compute_beta_quantile,
    compute_kl_upper_bound,
)
from tameshi.bandits.highest import HighestScore
from tameshi.bandits.policy_state import ArmState, RunState, field
from tameshi.bandits.traits import (
    Bounded,
    NonNegative,
    WithArmReduction,
    estimate_successes,
    rescale_reward,
)
from tameshi.engine.jit.vector_math import float32, log, maximum, normal_quantile

_ROUNDING_SCALE = float32(2**14)


class KLUCB(Bounded, HighestScore):
    """Pulls the arm with the largest q such that n kl(mean, q) ≤ ln t + c ln ln t.

    Source: Garivier and Cappé (2011), The KL-UCB Algorithm for Bounded Stochastic Bandits and
    Beyond.
    """

    class Arm(ArmState):
        mean: float
        inverse_pulls: float = field(key="per_pull")

    class Run(RunState):
        log_term: float = field(lifetime="step", key="level")

    kind = "kl-ucb"

    c: NonNegative = Field(default=0.0, description="3 in the proof; its authors advise 0")

    score_is = "bound"
    first_tries = 1
    counts_only = has_long_score = True
    cost_per_arm = 4

    def on_step(self, run: Run) -> None:
        log_t = math.log(max(run.step, 1))
        run.log_term = min(log_t + self.c * math.log(max(log_t, 1)), 1e12)

    def score(self, arm: Arm, run: Run) -> Any:
        return compute_kl_upper_bound(arm.mean, run.log_term * arm.inverse_pulls)

    def refresh(self, arm: Arm, run: Run) -> None:
        arm.mean, arm.inverse_pulls = rescale_reward(self, arm.estimate), 1 / arm.pulls


class BayesUCB(HighestScore):
    """Pulls the arm whose posterior, Beta(1 + successes, 1 + failures), has the highest 1 - 1/t
    quantile.

    Source: Kaufmann, Cappé and Garivier (2012), On Bayesian Upper Confidence Bounds for Bandit
    Problems.
    """

    class Arm(ArmState):
        a: float = 1
        b: float = 1

    class Run(RunState):
        z: float = field(lifetime="step")

    score_is = "bound"
    rewards = "binary"
    counts_only = has_long_score = True
    cost_per_arm = 5

    def on_step(self, run: Run) -> None:
        run.z = normal_quantile(1 / max(run.step + 1, 3))  # t = 1 and 2 rank the arms as 3 does

    def score(self, arm: Arm, run: Run) -> Any:
        return compute_beta_quantile(arm.a, arm.b, run.z)

    def refresh(self, arm: Arm, run: Run) -> None:
        successes = estimate_successes(arm, 1, 1)
        arm.a, arm.b = 1 + successes, 1 + (arm.pulls - successes)


class IMED(Bounded, WithArmReduction, HighestScore):
    """Pulls the arm with the lowest n kl(mean, highest mean) + ln n.

    Source: Honda and Takemura (2015), Non-asymptotic Analysis of a New Bandit Algorithm for
    Semi-bounded Rewards, in its Bernoulli form.
    """

    class Arm(ArmState):
        mean: float
        n: float
        log_n: float

    class Run(RunState):
        max_mean: float = field(key="highest_mean")

    first_tries = 1
    counts_only = has_long_score = True
    cost_per_arm = 2

    def begin_reduction(self, run: Run) -> None:
        run.max_mean = 0

    def reduce_arm(self, arm: Arm, run: Run) -> None:
        run.max_mean = maximum(arm.mean, run.max_mean)

    def score(self, arm: Arm, run: Run) -> Any:
        index = arm.n * compute_bernoulli_kl(arm.mean, run.max_mean) + arm.log_n
        return -rint(
            index * _ROUNDING_SCALE
        )  # exact ties are common, and rounding must not break them

    def refresh(self, arm: Arm, run: Run) -> None:
        arm.mean, arm.n, arm.log_n = (
            rescale_reward(self, arm.estimate),
            arm.pulls,
            log(float32(arm.pulls)),
        )
