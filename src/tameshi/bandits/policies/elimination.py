"""Best-arm identification that pulls the arms in turn and eliminates the worst."""

import math
from typing import Any

from pydantic import Field

from tameshi.bandits.highest import HighestScore
from tameshi.bandits.policy import Policy
from tameshi.bandits.policy_state import ArmState, RunState, field
from tameshi.bandits.problem import Problem
from tameshi.bandits.traits import (
    SIGMA_DESCRIPTION,
    NonNegative,
    OpenProbability,
    SubGaussian,
    WithArmReduction,
)
from tameshi.core.errors import InputError
from tameshi.engine.jit.lanes import Record, at, lanes
from tameshi.engine.jit.vector_math import float32, log, maximum, minimum, where
from tameshi.engine.jit.vectorization import set_vector_width
from tameshi.engine.rng.streams import uniform


class _Elimination(HighestScore):
    aim = "best-arm"
    first_tries = 1
    needs_double_precision = True
    cost_per_arm = 0.5

    def score(self, arm: Record, run: Record) -> Any:
        return where(arm.is_eliminated != 0, -math.inf, -arm.pulls)

    def recommendation_score(self, arm: Record) -> Any:
        return where(arm.is_eliminated != 0, -math.inf, arm.estimate)


class SuccessiveElimination(SubGaussian, WithArmReduction, _Elimination):
    """Pulls the arms in rounds, and drops any whose mean is 4σ sqrt(ξ ln(4 K n² / δ) / n) behind.

    That is twice the confidence radius. n counts only rewards that have arrived. Source: Even-Dar,
    Mannor and Mansour (2006), Action Elimination and Stopping Conditions for the Multi-armed Bandit
    and Reinforcement Learning Problems.
    """

    delta: OpenProbability = Field(
        default=0.05, description="δ, the allowed probability of dropping the best arm"
    )
    sigma: NonNegative | None = Field(default=None, description=SIGMA_DESCRIPTION)
    xi: NonNegative = Field(
        default=1.0, description="ξ; 1 in the paper, and 0.5 is enough for Hoeffding's inequality"
    )
    check_every_pull: bool = Field(
        default=False, description="whether arms are also dropped in the middle of a round"
    )

    class Arm(ArmState):
        lower: float = -math.inf
        upper: float = math.inf
        is_eliminated: float = field(key="is_out")

    class Run(RunState):
        max_lower: float = field(key="bar")
        min_pulls: float = field(lifetime="choice")
        max_pulls: float = field(lifetime="choice")

    def derived(self, problem: Problem, steps: int) -> dict[str, Any]:
        log_term = math.log(4 * problem.arm_count) - math.log(self.delta)
        return super().derived(problem, steps) | {"log_term": log_term}

    def begin_reduction(self, run: Run) -> None:
        run.max_lower, run.min_pulls, run.max_pulls = -math.inf, math.inf, 0

    def reduce_arm(self, arm: Arm, run: Run) -> None:
        is_eliminated = arm.is_eliminated != 0
        run.max_lower = maximum(where(is_eliminated, -math.inf, arm.lower), run.max_lower)
        run.min_pulls = minimum(where(is_eliminated, math.inf, arm.pulls), run.min_pulls)
        run.max_pulls = maximum(where(is_eliminated, 0, arm.pulls), run.max_pulls)

    def end_reduction(self, run: Run) -> None:
        is_check_due = (run.min_pulls == run.max_pulls) | (self.check_every_pull != 0)
        run.max_lower = where(is_check_due, run.max_lower, -math.inf)

    def score(self, arm: Arm, run: Run) -> Any:
        arm.is_eliminated = where(arm.upper < run.max_lower, 1, arm.is_eliminated)
        return where(arm.is_eliminated != 0, -math.inf, -arm.pulls)

    def on_reward(self: Any, arm: Arm, run: Run, reward: float) -> None:
        log_term = self.log_term + 2 * log(float32(arm.seen))
        radius = 2 * self.sigma * math.sqrt(self.xi * log_term / arm.seen)
        arm.lower, arm.upper = arm.estimate - radius, arm.estimate + radius


class _Halving(_Elimination):
    class Arm(ArmState):
        is_eliminated: float = field(key="is_out")
        tie_breaker: float = field(key="lot")

    def requires_horizon(self) -> bool:
        return True

    def derived(self, problem: Problem, steps: int) -> dict[str, Any]:
        return super().derived(problem, steps) | {"round_budget": steps // _count_rounds(problem)}

    def get_ranking_mean(self, arm: Record) -> Any:
        return arm.estimate


class SequentialHalving(_Halving):
    """Shares the steps between ⌈log₂ K⌉ rounds, and after each drops the worse half of the arms.

    A round ends when each of its m arms has received ⌊steps / (m ⌈log₂ K⌉)⌋ rewards in it, and
    ranks them by those. Late rewards lengthen a round. Until the last round is complete, it
    recommends the remaining arm with the highest overall mean. Source: Karnin, Koren and Somekh
    (2013), Almost Optimal Exploration in Multi-armed Bandits.
    """

    keep_samples: bool = Field(
        default=False, description="whether the rewards of earlier rounds count in the ranking"
    )
    wait_for_rewards: bool = Field(
        default=True,
        description="false ends rounds at fixed steps, even with no rewards; needs keep_samples",
    )

    class Arm(_Halving.Arm):
        round_count: float
        round_total: float
        recommendation: float

    class Run(RunState):
        better_count: float = field(key="ahead")
        active_count: float
        unfinished_count: float
        quota: float

    def fitted_to(self, problem: Problem, steps: int) -> Policy:
        if steps < (min_steps := problem.arm_count * _count_rounds(problem)):
            raise InputError(f"{self.kind} needs {min_steps:,} steps for so many arms; raise steps")
        if self.wait_for_rewards:
            return self
        if not self.keep_samples:
            raise InputError("should be true when wait_for_rewards is false", "keep_samples")
        return _FixedScheduleHalving()

    def get_ranking_mean(self, arm: Arm) -> Any:
        round_mean = arm.round_total / maximum(arm.round_count, 1.0)
        return where(self.keep_samples != 0, arm.estimate, round_mean)

    def prepare(self, runs: Record, arms: Record) -> None:
        ended_count = 0
        for lane in lanes(runs):
            ended_count += at(runs, lane).unfinished_count == 0
        if ended_count:
            _start_next_rounds(self, runs, arms)

    def on_reward(self, arm: Arm, run: Run, reward: float) -> None:
        arm.round_count += 1
        arm.round_total += reward
        run.unfinished_count -= (arm.round_count == run.quota) & (arm.is_eliminated == 0)
        # The last round can end with the last step, and then no elimination follows it.
        is_final = (run.active_count == 2) & (arm.round_count >= run.quota)
        arm.recommendation = where(is_final, self.get_ranking_mean(arm), arm.estimate)

    def recommendation_score(self, arm: Arm) -> Any:
        return where(arm.is_eliminated != 0, -math.inf, arm.recommendation)


@set_vector_width(1)
def _start_next_rounds(policy: Record, runs: Record, arms: Record) -> None:
    """Under random delay, each run ends its rounds at its own steps."""
    for lane in lanes(runs):
        run = at(runs, lane)
        if run.unfinished_count != 0:
            continue
        if runs.step == 0:
            run.active_count = len(arms)
        else:
            run.active_count = math.ceil(run.active_count / 2)
            _keep_best_arms(policy, run, arms, lane, run.active_count)
        run.quota = policy.round_budget // run.active_count
        run.unfinished_count = run.active_count if run.active_count > 1 else math.inf
        for index in range(len(arms)):
            arm = at(arms[index], lane)
            arm.round_count = arm.round_total = 0


class _FixedScheduleHalving(_Halving):
    """Rounds end at fixed steps, and the last two arms share all the remaining steps."""

    class Run(RunState):
        better_count: float = field(key="ahead")
        active_count: float = field(lifetime="step", key="left")
        round_end: float = field(lifetime="step", key="round_ends")

    @set_vector_width(1)
    def prepare(self: Any, runs: Record, arms: Record) -> None:
        shared = at(runs, 0)
        if runs.step == 0:
            shared.active_count = len(arms)
        elif runs.step == shared.round_end and shared.active_count > 2:
            shared.active_count = math.ceil(shared.active_count / 2)
            for lane in lanes(runs):
                _keep_best_arms(self, at(runs, lane), arms, lane, shared.active_count)
        else:
            return
        shared.round_end += self.round_budget // shared.active_count * shared.active_count


def _count_rounds(problem: Problem) -> int:
    return max((problem.arm_count - 1).bit_length(), 1)


def _keep_best_arms(policy: Record, run: Record, arms: Record, lane: int, count: float) -> None:
    """A uniform `tie_breaker` decides ties. It is -1 for arms dropped in earlier rounds."""
    for index in range(len(arms)):
        arm, variate = at(arms[index], lane), uniform(run.rng)
        arm.tie_breaker = where(arm.is_eliminated != 0, -1, variate)
    for index in range(len(arms)):
        arm = at(arms[index], lane)
        if arm.tie_breaker < 0:
            continue
        mean, run.better_count = _Halving.get_ranking_mean(policy, arm), 0
        for other in range(len(arms)):
            rival = at(arms[other], lane)
            rival_mean = _Halving.get_ranking_mean(policy, rival)
            wins_tie = (rival_mean == mean) & (rival.tie_breaker > arm.tie_breaker)
            run.better_count += (rival.tie_breaker >= 0) & ((rival_mean > mean) | wins_tie)
        arm.is_eliminated = run.better_count >= count
