"""The job runner: executes any `Workload` on threads or on Dask, with progress and checkpoints."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from functools import cached_property, partial
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

from tameshi.core.errors import InputError
from tameshi.engine.execution.batch_statistics import Accumulator, BatchStatistics
from tameshi.engine.execution.checkpoint import Checkpoint, RowCheckpoint
from tameshi.engine.execution.cluster import connect_to_cluster, run_on_cluster
from tameshi.engine.execution.connection import ClusterConnection
from tameshi.engine.execution.jobs import Job, ResumeState, Workload
from tameshi.engine.execution.thread_pool import ProgressCallback, Task, run_locally

type TaskResult = tuple[
    int, int, list[BatchStatistics]
]  # the row, the group, and its batches' statistics


class Runner(ExitStack):
    """A context in which workloads share one cluster connection and one checkpoint.

    Both are opened by the first `execute`, so input that is rejected earlier has no side effects.
    """

    def __init__(
        self, workers: int | None, client: Any, checkpoint: AbstractContextManager[Checkpoint]
    ) -> None:
        super().__init__()
        self._workers, self._client, self._checkpoint_context = workers, client, checkpoint

    @cached_property
    def _connection(self) -> ClusterConnection | None:
        if self._client is None:
            return None
        return self.enter_context(connect_to_cluster(self._client))

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        return self.enter_context(self._checkpoint_context)

    def execute(
        self,
        workload: Workload,
        runs: range,
        *,
        inputs: object,
        work_per_run: int,
        report: ProgressCallback,
    ) -> None:
        """Perform `runs` for each row of `workload`, and pass it each row's merged statistics.

        The `repr` of `inputs` must cover whatever affects a run but is not in its row's
        fingerprint, such as the number of steps. Work found in the checkpoint is reported as
        `work_per_run` for each run.
        """
        connection, checkpoint = self._connection, self._checkpoint
        active_rows: dict[int, tuple[Accumulator, RowCheckpoint]] = {}

        def iterate_tasks(interpreted: bool) -> Iterator[Task[TaskResult]]:
            for row, jobs in groupby(workload.iterate_jobs(interpreted), attrgetter("row")):
                first_job = next(jobs)
                storage = checkpoint.open_row(workload, first_job, runs, inputs)
                accumulator = storage.load_accumulator(len(first_job.runs))
                report(accumulator.run_count * work_per_run)
                if not (remaining := runs[accumulator.run_count :]):
                    workload.add_statistics(row, accumulator.merge_all())
                    continue
                active_rows[row] = accumulator, storage
                all_jobs = chain([first_job], jobs)  # noqa: B031
                yield from _create_tasks(all_jobs, remaining, storage, connection is not None)

        results = (
            run_on_cluster(iterate_tasks, connection, report)
            if connection
            else run_locally(iterate_tasks, self._workers, report)
        )
        unsaved_row: int | None = None  # rows finish in order, so there is at most one
        try:
            with closing(results):
                for row, group, batch_statistics in results:
                    accumulator, storage = active_rows[row]
                    unsaved_row = None  # Ctrl-C can leave it half merged, and unfit to save
                    for statistics in batch_statistics:
                        accumulator.append(statistics, group)
                    unsaved_row, is_finished = row, accumulator.run_count == len(runs)
                    storage.save_accumulator(accumulator, force=is_finished)
                    if is_finished:
                        unsaved_row = None
                        del active_rows[row]
                        workload.add_statistics(row, accumulator.merge_all())
        except BaseException:
            if unsaved_row is not None:
                accumulator, storage = active_rows[unsaved_row]
                with suppress(InputError, OSError):  # a failed save must not hide the first error
                    storage.save_accumulator(accumulator, force=True)
            raise


def _create_tasks(
    jobs: Iterable[Job], remaining: range, storage: RowCheckpoint, is_remote: bool
) -> Iterator[Task[TaskResult]]:
    """Yield a task for each remaining batch of a row, or on a cluster for each whole group."""
    for _, group_jobs in groupby(jobs, attrgetter("group")):
        group = list(group_jobs)
        if is_remote and group[0].runs.start in remaining:
            yield partial(_execute_group, group, group[-1].runs.stop == remaining.stop)
            continue
        for job in group:
            if job.runs.start in remaining:
                resume_state = ResumeState() if is_remote else storage.open_resume_state(job.runs)
                yield partial(_execute_batch, job, resume_state)


def _execute_batch(job: Job, resume_state: ResumeState) -> Generator[int, None, TaskResult]:
    return job.row, job.group, [(yield from job.execute(resume_state))]


def _execute_group(jobs: list[Job], is_last_group: bool) -> Generator[int, None, TaskResult]:
    accumulator = Accumulator()
    for job in jobs:
        accumulator.append((yield from job.execute(ResumeState())), 0)
    if is_last_group:  # its last batch may be partial, so that stays unmerged
        parts = [part for part in (accumulator.current_group, accumulator.latest) if part]
    else:
        parts = [accumulator.merge_all()]
    return jobs[0].row, jobs[0].group, parts
