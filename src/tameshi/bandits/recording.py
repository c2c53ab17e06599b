"""The statistics that the kernel records. None of them grows with runs × steps."""

import math
from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from tameshi.bandits.mean_dynamics import MeanDynamics
from tameshi.bandits.policy import Policy
from tameshi.bandits.problem import Floats
from tameshi.engine.execution.step_grids import create_step_grid, list_powers_of_ten
from tameshi.engine.jit.lane_sums import add_lanes, allocate_sums, read_sums
from tameshi.engine.jit.lanes import Record, at, lanes
from tameshi.engine.jit.vector_math import maximum, where

Steps = NDArray[np.int64]

TRACED_STEPS = 10_000
DENSE_STEPS = 10_000
MAX_DENSE_ARMS = 5
MOMENTS = {"total_reward": ("step",), "regret": ("step",), "estimate": ("arm_step", "arm")}
SUMS = {
    "best_pulls": ("step",),
    "pulls": ("arm_step", "arm"),
    "arm_reward": ("arm_step", "arm"),
    "best_looking": ("look_step",),
    "best_found": ("look_step",),
}
"""The statistics that every recorder holds, with their dimensions."""
TRACES = ("trace_arm", "trace_reward", "trace_estimate")


class StepGrids(NamedTuple):
    """The steps at which each kind of statistic is recorded. All grids end at the last step."""

    step: Steps
    arm_step: Steps
    look_step: Steps
    snapshot_step: Steps

    @classmethod
    def create(
        cls, steps: int, arms: int, snapshots: list[int] | None, dense_recommendations: bool
    ) -> StepGrids:
        points = min(max(3000 // arms, 9), 60)  # each costs as much as several steps
        fine, coarse = (
            create_step_grid(steps, 1000, DENSE_STEPS),
            create_step_grid(steps, points, dense=points // 6),
        )
        if steps <= arms:  # most arms are never pulled, and each point would cost more than the run
            coarse = list_powers_of_ten(steps)
        by_arm = fine if arms <= MAX_DENSE_ARMS else coarse
        snapshot_steps = np.unique([*(snapshots or list_powers_of_ten(steps)), steps])
        recommendations = np.union1d(fine, [max(steps - 1, 1)]) if dense_recommendations else coarse
        return cls(fine, by_arm, recommendations, snapshot_steps)


class Recorder(NamedTuple):
    """The buffers of a batch. `curves` to `true_mean_then` are accumulators for `add_lanes`."""

    runs: int
    grids: StepGrids
    curves: Floats  # [step]
    by_arm: Floats  # [arm step, arm]
    recommendations: Floats  # [look step]
    oracle_reward: Floats  # [step], for nonstationary problems
    true_mean_then: Floats  # [arm step, arm], for nonstationary problems
    snapshots: Floats  # [snapshot step, run]
    traces: Floats  # [one of the TRACES, run, step]

    @classmethod
    def create(
        cls, grids: StepGrids, arms: int, runs: int, traced_count: int, is_nonstationary: bool
    ) -> Recorder:
        curve, by_arm = (len(grids.step),), (len(grids.arm_step), arms)
        return cls(
            runs,
            grids,
            allocate_sums(curve, moment_count=2, sum_count=1),
            allocate_sums(by_arm, moment_count=1, sum_count=2),
            allocate_sums((len(grids.look_step),), moment_count=0, sum_count=2),
            allocate_sums(curve, moment_count=0, sum_count=is_nonstationary),
            allocate_sums(by_arm, moment_count=0, sum_count=is_nonstationary),
            np.zeros((len(grids.snapshot_step), runs)),
            np.zeros((len(TRACES), traced_count, min(grids.step[-1], TRACED_STEPS))),
        )

    def read_statistics(self) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """Return the `MOMENTS` and the `SUMS`."""
        total_reward, regret, best_pulls = read_sums(self.curves, 2, self.runs)
        estimate, pulls, arm_reward = read_sums(self.by_arm, 1, self.runs)
        moments = total_reward, regret, estimate
        sums = best_pulls, pulls, arm_reward, *self.recommendations.T
        return dict(zip(MOMENTS, moments, strict=True)), dict(zip(SUMS, sums, strict=True))

    @classmethod
    def create_disabled(cls, arms: int) -> Recorder:
        """Return a recorder that records nothing, for callers that read the state directly."""
        grids = StepGrids(*np.zeros((4, 1), np.int64))
        return cls.create(grids, arms, 0, 0, is_nonstationary=False)


def record_step(
    policy: Record, recorder: Recorder, block: int, runs: Record, arms: Record, step: int
) -> None:
    """Record the statistics whose grids contain `step`, the number of pulls made."""
    first_run = block * len(runs.total)
    count = min(recorder.runs - first_run, len(runs.total))
    run_span = first_run, count

    point = uint64(runs.next_curve)
    if step == recorder.grids.step[point]:
        add_lanes(recorder.curves, point, (runs.total, runs.regret), (runs.pulled_best,), run_span)
        if MeanDynamics.is_nonstationary:
            add_lanes(recorder.oracle_reward, point, (), (runs.best_total,), run_span)
        runs.next_curve += 1

    if step == recorder.grids.arm_step[uint64(runs.next_arms)]:
        for index in range(len(arms)):
            arm, row = arms[index], runs.next_arms * len(arms) + index
            add_lanes(
                recorder.by_arm, row, (arm.estimate,), (arm.pulls, arm.total_with_pending), run_span
            )
            if MeanDynamics.is_nonstationary:
                add_lanes(recorder.true_mean_then, row, (), (arm.true_mean,), run_span)
        runs.next_arms += 1

    if step == recorder.grids.look_step[uint64(runs.next_recommendation)]:
        _evaluate_recommendation(policy, runs, arms)
        add_lanes(
            recorder.recommendations,
            runs.next_recommendation,
            (),
            (runs.recommended_mean, runs.recommended_is_best),
            run_span,
        )
        runs.next_recommendation += 1

    if step == recorder.grids.snapshot_step[uint64(runs.next_snapshot)]:
        for lane in range(count):
            recorder.snapshots[runs.next_snapshot, first_run + lane] = runs.total[lane]
        runs.next_snapshot += 1

    if step <= recorder.traces.shape[2]:
        for lane in range(min(recorder.traces.shape[1] - first_run, count)):
            run = at(runs, lane)
            recorder.traces[0, first_run + lane, step - 1] = run.choice
            recorder.traces[1, first_run + lane, step - 1] = run.reward
            recorder.traces[2, first_run + lane, step - 1] = at(arms[run.choice], lane).estimate


def _evaluate_recommendation(policy: Record, runs: Record, arms: Record) -> None:
    """Set the recommended arm's true mean and whether it is optimal, averaged over ties."""
    for lane in lanes(runs):
        run = at(runs, lane)
        run.max_recommendation_score = -math.inf
        run.recommended_mean = run.recommended_is_best = run.recommended_count = 0
    for index in range(len(arms)):
        for lane in lanes(runs):
            run = at(runs, lane)
            run.max_recommendation_score = maximum(
                Policy.recommendation_score(policy, at(arms[index], lane)),
                run.max_recommendation_score,
            )
    for index in range(len(arms)):
        for lane in lanes(runs):
            run, arm = at(runs, lane), at(arms[index], lane)
            is_recommended = where(
                Policy.recommendation_score(policy, arm) == run.max_recommendation_score, 1.0, 0.0
            )
            run.recommended_count += is_recommended
            run.recommended_mean += is_recommended * arm.true_mean
            run.recommended_is_best += where(arm.true_mean == run.best_mean, is_recommended, 0.0)
    for lane in lanes(runs):
        run = at(runs, lane)
        run.recommended_mean /= run.recommended_count
        run.recommended_is_best /= run.recommended_count
