"""How the arms' true means change between steps. `update_means` is compiled into the kernel."""

import math
from typing import Any, ClassVar

import numpy as np

from tameshi.engine.jit.lanes import Record, at, lanes
from tameshi.engine.jit.record_tables import create_table
from tameshi.engine.jit.vector_math import maximum, where
from tameshi.engine.rng.samplers import normal

RUN_FIELDS = {
    "segment_row": np.int64,
    "period": np.int64,
    "drift_std": float,
    "is_reflected": np.int64,
}


class MeanDynamics:
    """Constant means."""

    is_nonstationary: ClassVar[bool] = False

    def initialize_runs(self, runs: Record) -> None:
        """Initialise the `RUN_FIELDS`."""

    @staticmethod
    def update_means(runs: Record, arms: Record, lookup: Record) -> None:
        """Set the true means for the next pull."""


class RandomWalkDynamics(MeanDynamics):
    """Each mean follows a Gaussian random walk. Probabilities are reflected at 0 and 1."""

    is_nonstationary = True

    def __init__(self, drift_std: float, is_reflected: bool) -> None:
        self.drift_std, self.is_reflected = drift_std, is_reflected

    def initialize_runs(self, runs: Record) -> None:
        runs["drift_std"], runs["is_reflected"] = self.drift_std, self.is_reflected

    @staticmethod
    def update_means(runs: Record, arms: Record, lookup: Record) -> None:
        drift_std = runs.drift_std if runs.step else 0.0
        for index in range(len(arms)):
            for lane in lanes(runs):
                run, arm = at(runs, lane), at(arms[index], lane)
                unbounded = arm.true_mean + drift_std * normal(run.drift_rng)
                reflected = abs(unbounded - 2 * np.rint(unbounded / 2))
                arm.true_mean = where(run.is_reflected != 0, reflected, unbounded)
        _update_best_means(runs, arms)


class ScheduledDynamics(MeanDynamics):
    """Means that are set at given steps, and are constant or linearly interpolated between them."""

    is_nonstationary = True

    def __init__(self, steps: Any, means: Any, interpolate: bool, period: int | None) -> None:
        self.period = period or 2**62
        durations = np.diff(steps, append=self.period)
        next_means = np.vstack([means[1:], means[:1] if period else means[-1:]])
        self.segments = create_table(
            means.shape,
            mean=means,
            slope=(next_means - means) / durations[:, None] * interpolate,
            begins=steps[:, None],
            ends=(steps + durations)[:, None],
        ).ravel()

    def initialize_runs(self, runs: Record) -> None:
        runs["period"] = self.period

    @staticmethod
    def update_means(runs: Record, arms: Record, lookup: Record) -> None:
        phase = runs.step % runs.period
        if phase == 0:
            runs.segment_row = 0
        elif phase == lookup[runs.segment_row].ends:
            runs.segment_row += len(arms)
        for index in range(len(arms)):
            segment = lookup[runs.segment_row + index]
            mean = segment.mean + segment.slope * (phase - segment.begins)
            for lane in lanes(runs):
                at(arms[index], lane).true_mean = mean
        _update_best_means(runs, arms)


def _update_best_means(runs: Record, arms: Record) -> None:
    """Update each run's best mean, and the sums for regret against the best fixed arm."""
    for lane in lanes(runs):
        at(runs, lane).best_mean = -math.inf
    for index in range(len(arms)):
        for lane in lanes(runs):
            run, arm = at(runs, lane), at(arms[index], lane)
            run.best_mean = maximum(arm.true_mean, run.best_mean)
            arm.mean_total += arm.true_mean
    for lane in lanes(runs):
        run = at(runs, lane)
        run.best_total += run.best_mean
