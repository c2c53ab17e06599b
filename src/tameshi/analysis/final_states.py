"""A workload for analyses that read each run's outcome from the kernel's state, without curves."""

from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import Any

from tameshi.bandits.batch import Batch, create_batches
from tameshi.bandits.state import Setup
from tameshi.bandits.study import BanditStudy, fit_policies
from tameshi.core.sweeps import Setting
from tameshi.engine.execution.batch_statistics import BatchStatistics
from tameshi.engine.execution.fingerprints import hash_values
from tameshi.engine.execution.jobs import Job, ResumeState
from tameshi.engine.execution.runner import Runner
from tameshi.engine.execution.thread_pool import ProgressCallback
from tameshi.experiments.result import to_json_text

type OutcomeFunction = Callable[[Batch], Generator[int, None, Any]]
"""Simulates a batch, yielding the work done, and returns an array with a row for each run."""


def simulate_outcomes(
    runner: Runner,
    setup: Setup,
    policy_settings: list[Setting],
    runs: range,
    compute_outcomes: OutcomeFunction,
    inputs: object,
    report: ProgressCallback,
) -> list[Any]:
    """Return, for each setting, the rows of `compute_outcomes` for all `runs`.

    `inputs` identifies the work in a checkpoint. It must cover the problem's parameters, the
    feedback, and any arguments that are bound to `compute_outcomes`.
    """
    workload = _OutcomeWorkload(setup, policy_settings, runs, compute_outcomes)
    inputs = to_json_text([setup.steps, setup.seed, inputs])
    runner.execute(workload, runs, inputs=inputs, work_per_run=setup.steps, report=report)
    return workload.outcomes


class _OutcomeWorkload:
    def __init__(
        self,
        setup: Setup,
        policy_settings: list[Setting],
        runs: range,
        compute_outcomes: OutcomeFunction,
    ) -> None:
        self._setup, self._settings, self._runs = setup, policy_settings, runs
        self._policies, self._compute_outcomes = (
            fit_policies(setup, policy_settings),
            compute_outcomes,
        )
        self.outcomes: list[Any] = [None] * len(policy_settings)

    def iterate_jobs(self, interpreted: bool) -> Iterator[Job]:
        for batch in create_batches(self._setup, self._policies, self._runs, interpreted):
            execute = partial(_execute_batch, self._compute_outcomes, batch)
            yield Job(batch.row, batch.runs, batch.group, execute)

    def compute_fingerprint(self, row: int) -> str | None:
        """A simulation of the same setting has the same kernel and initial state."""
        setting = self._settings[row]
        fingerprint = BanditStudy(self._setup, [setting], 1, 0, None).compute_fingerprint(0)
        return fingerprint and hash_values(
            fingerprint, to_json_text(setting.declaration.describe())
        )

    def add_statistics(self, row: int, statistics: BatchStatistics) -> None:
        self.outcomes[row] = statistics.concatenate_rows("outcomes")


def _execute_batch(
    compute_outcomes: OutcomeFunction, batch: Batch, _resume_state: ResumeState
) -> Generator[int, None, BatchStatistics]:
    outcomes = yield from compute_outcomes(batch)
    return BatchStatistics(batch.runs, {}, {}, {"outcomes": [outcomes]})
