"""Thompson sampling: draw each arm's mean from its posterior, and pull the highest draw."""

import math
from typing import Annotated, Any

from pydantic import Field

from tameshi.bandits.highest import HighestScore
from tameshi.bandits.policy import Policy
from tameshi.bandits.policy_state import ArmState, field
from tameshi.bandits.posterior_sampling import (
    FLAT_PRIOR_STD,
    CachedBetaSampling,
    NormalSampling,
    SmallShapeBetaSampling,
)
from tameshi.bandits.problem import Problem
from tameshi.bandits.traits import BetaPrior
from tameshi.core.errors import InputError
from tameshi.core.values import Number
from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.vector_math import float32, maximum, where
from tameshi.engine.rng.samplers import sample_student_t


class Thompson(BetaPrior, CachedBetaSampling):
    """Pulls the arm whose draw from its posterior is highest.

    On 0/1 rewards the prior is Beta(a, b). On others the noise is taken to be normal, with each
    arm's known σ, and the prior is N(prior_mean, prior_std²); without one, each arm is tried first.

    Source: Thompson (1933), On the Likelihood that One Unknown Probability Exceeds Another.
    """

    prior_mean: Number = Field(default=0.0, description="for continuous rewards, the prior's mean")
    prior_std: Annotated[Number, Field(ge=1e-30)] | None = Field(
        default=None, description="the prior's standard deviation; flat if not given"
    )

    rewards = "any"
    counts_only = True

    def get_beta_parameters(self, arm: ArmState) -> tuple[float, float]:
        successes, failures = arm.total_reward, arm.seen - arm.total_reward
        return self.a + successes, self.b + failures

    def get_reward_assumption(self) -> str:
        return "continuous" if self.prior_std else "any" if self.a == self.b == 1 else "binary"

    def requires_noise_scale(self) -> bool:
        return True

    def fitted_to(self, problem: Problem, steps: int) -> Policy:
        if self.prior_mean and not self.prior_std:
            raise InputError("is needed with prior_mean; add it", "prior_std")
        if self.prior_std:
            if not self.a == self.b == 1:
                raise InputError("is for other rewards than a and b; give one prior", "prior_std")
            return _NormalPriorThompson(prior_mean=self.prior_mean, prior_std=self.prior_std)
        if not problem.is_binary():
            return NormalSampling()
        return self if min(self.a, self.b) >= 1 else _SmallPriorThompson(a=self.a, b=self.b)


class _SmallPriorThompson(SmallShapeBetaSampling, Thompson):
    """The same posterior, with a sampler for a or b below 1."""


class _NormalPriorThompson(NormalSampling):
    prior_mean: float
    prior_std: float

    first_tries = 0
    needs_double_precision = True

    def start(self, runs: Record, arms: Record) -> None:
        arms["mean"], arms["posterior_std"] = self.prior_mean, self.prior_std

    def on_reward(self, arm: Record, run: Record, reward: float) -> None:
        prior_pulls = (arm.std / self.prior_std) ** 2  # the prior's weight
        n = arm.seen + prior_pulls
        arm.mean = (arm.total_reward + prior_pulls * self.prior_mean) / n
        arm.posterior_std = arm.std / math.sqrt(n)


class ThompsonUnknownVariance(HighestScore):
    """Tries every arm four times, then draws mean + t sqrt(Σ (R - mean)² / (n (n - 2))).

    t is Student's, with n - 2 degrees of freedom: the prior is flat in both the mean and σ. Source:
    Honda and Takemura (2014), Optimality of Thompson Sampling for Gaussian Bandits Depends on
    Priors.
    """

    class Arm(ArmState):
        mean: float
        squared_deviations: float = field(key="squares")
        scale: float = field(key="spread")

    score_is = "draw"
    rewards = "continuous"
    first_tries = 4
    has_long_score = needs_double_precision = True
    cost_per_arm = 3

    def posterior(self, arm: Arm) -> Any:
        from scipy import stats

        is_proper = arm.seen >= 4 and arm.scale > 0
        return stats.t(arm.seen - 2, arm.mean, arm.scale) if is_proper else None

    def score(self, arm: Arm, run: Record) -> Any:
        scale = where(arm.seen < 4, FLAT_PRIOR_STD, arm.scale)
        return arm.mean + scale * sample_student_t(run.rng, float32(maximum(arm.seen - 2, 2.0)))

    def on_reward(self, arm: Arm, run: Record, reward: float) -> None:
        arm.squared_deviations += abs((reward - arm.mean) * (reward - arm.estimate))
        arm.mean = arm.estimate
        arm.scale = math.sqrt(arm.squared_deviations / (arm.seen * max(arm.seen - 2, 1)))
