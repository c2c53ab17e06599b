"""A policy without parameters. It explores an arm only while enough steps remain to benefit.

Its form is that of finite-horizon Gittins indices (Lattimore, 2016), narrower for many arms.
Its constants were fitted by simulation; `benchmarks/auto.py` tries them on other problems.
"""

import math
from typing import Any

from tameshi.bandits.highest import HighestScore
from tameshi.bandits.policy import Policy
from tameshi.bandits.policy_state import ArmState, RunState, field
from tameshi.bandits.problem import Problem
from tameshi.bandits.traits import count_pending
from tameshi.engine.jit.lanes import Record, at, lanes
from tameshi.engine.jit.vector_math import float32, log, maximum, minimum, where

BOUND_SCALE = float32(1.4)
PSEUDO_ARM_COUNT = (
    0.5  # of unknown, U(0, 1) rates: they keep the prior wide while few arms are seen
)
MIN_PRIOR_COUNT = 2.5  # of successes and of failures
_ZERO, _ONE, _THIRD = float32(0), float32(1), float32(1 / 3)


class _FiniteHorizonUCB(HighestScore):
    class Run(RunState):
        scaled_horizon: float = field(lifetime="step", key="room")

    score_is = "bound"
    has_long_score = True
    cost_per_arm = 1.2

    def requires_horizon(self) -> bool:
        return True

    def on_step(self, run: Run) -> None:
        run.scaled_horizon = (self.steps - run.step) / (2 * self.arms ** (2 / 3))


def _compute_log_horizon(run: Record, inverse_count: Any) -> Any:
    return log(maximum(float32(run.scaled_horizon * inverse_count), _ONE))


class Auto(_FiniteHorizonUCB):
    """Pulls the highest posterior mean + sd × sqrt(1.4 ln⁺(steps left / (2 K^⅔ n))).

    On 0/1 rewards the prior is a Beta that is fitted to all the arms as it goes, and the bound
    is skewed upwards for low rates. On others it is flat, with each arm's known σ.
    """

    class Arm(ArmState):
        successes: float = field(key="wins")
        reward_count: float = field(key="n")

    class Run(_FiniteHorizonUCB.Run):
        prior_successes: float = field(key="prior_wins")
        prior_count: float = field(key="prior_n")
        mean_sum: float = field(key="means")
        square_sum: float = field(key="squares")

    def requires_noise_scale(self) -> bool:
        return True

    def fitted_to(self, problem: Problem, steps: int) -> Policy:
        return self if problem.is_binary() else _NormalAuto()

    def prepare(self, runs: Record, arms: Record) -> None:
        """The prior takes the mean and variance of the last step's posteriors, pooled."""
        count = (runs.step > 0) * self.arms + PSEUDO_ARM_COUNT
        for lane in lanes(runs):
            run = at(runs, lane)
            mean = (run.mean_sum + PSEUDO_ARM_COUNT / 2) / count
            variance = (run.square_sum + PSEUDO_ARM_COUNT / 3) / count - mean**2
            min_count = MIN_PRIOR_COUNT / minimum(mean, 1 - mean)
            run.prior_count = maximum(mean * (1 - mean) / maximum(variance, 1e-7) - 1, min_count)
            run.prior_successes = mean * run.prior_count
            run.mean_sum = run.square_sum = 0

    def score(self, arm: Arm, run: Run) -> Any:
        n = arm.reward_count + run.prior_count
        inverse_count = _ONE / n
        mean = (arm.successes + run.prior_successes) * inverse_count
        variance = maximum(mean * (_ONE - mean) / (n + _ONE), _ZERO * n)
        run.mean_sum += mean
        run.square_sum += mean * mean + variance
        has_pending, n_with_pending = arm.seen < arm.pulls, n + float32(count_pending(arm))
        variance = where(has_pending, variance * n / n_with_pending, variance)
        inverse_count = where(has_pending, _ONE / n_with_pending, inverse_count)
        log_horizon, skew = (
            _compute_log_horizon(run, inverse_count),
            maximum(_ONE - mean - mean, _ZERO) * _THIRD,
        )
        return (
            mean
            + math.sqrt(BOUND_SCALE * variance * log_horizon)
            + skew * log_horizon * inverse_count
        )

    def on_reward(self, arm: Arm, run: Run, reward: float) -> None:
        arm.successes, arm.reward_count = arm.total_reward, arm.seen


class _NormalAuto(_FiniteHorizonUCB):
    class Arm(ArmState):
        mean: float
        standard_error: float = field(key="spread")
        inverse_pulls: float = field(key="per_pull")

    first_tries = 1

    def score(self, arm: Arm, run: Record) -> Any:
        return arm.mean + arm.standard_error * math.sqrt(
            BOUND_SCALE * _compute_log_horizon(run, arm.inverse_pulls)
        )

    def refresh(self, arm: Arm, run: Record) -> None:
        arm.mean, arm.inverse_pulls = arm.estimate, 1 / arm.pulls
        arm.standard_error = arm.std / math.sqrt(arm.pulls)
