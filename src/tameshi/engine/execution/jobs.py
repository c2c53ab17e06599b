"""The interface between the job runner and the work: batches of runs with mergeable statistics."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from tameshi.core.errors import InputError
from tameshi.engine.execution.batch_statistics import BatchStatistics

MAX_RESULT_BYTES = 8 * 2**30
TARGET_BATCH_NANOSECONDS = 1.2e7  # amortises a batch's set-up, and still balances the load
_TARGET_GROUP_NANOSECONDS = 1e9  # amortises sending a group's statistics over a network
_MAX_BATCHES_PER_GROUP = 128


class ResumeState:
    """Stores the state of a long batch in mid-run. This base class stores nothing."""

    def restore(self, arrays: Sequence[Any]) -> int:
        """Fill `arrays` with the saved state and return its position, or 0 if there is none."""
        return 0

    def save(self, arrays: Sequence[Any], position: int) -> None:
        pass


class Job(NamedTuple):
    """One batch of one row. `execute` yields the work done, and returns the batch's statistics."""

    row: int
    runs: range
    group: int
    execute: Callable[[ResumeState], Generator[int, None, BatchStatistics]]


class Workload(Protocol):
    """Rows, such as policies or players, that each perform the same range of independent runs."""

    def iterate_jobs(self, interpreted: bool) -> Iterator[Job]:
        """Yield the jobs that hold the GIL, or else the others, by row, from `split_runs`."""

    def compute_fingerprint(self, row: int) -> str | None:
        """Return a digest of the compiled code and the initial state that determine a row's runs.

        Return None if interpreted user code takes part in a run, since it can read anything.
        """

    def add_statistics(self, row: int, statistics: BatchStatistics) -> None:
        """Receive the statistics of all the runs of a row."""


class Simulation(Workload, Protocol):
    """A workload whose statistics form the dataset of a `Result`."""

    def build_dataset(self, coords: dict[str, Any], attrs: dict[str, Any]) -> Any:
        """Build the dataset from the workload's own arrays, which invalidates the workload."""


def split_runs(
    runs: range, batch_size: int, nanoseconds_per_run: float
) -> Iterator[tuple[range, int]]:
    """Yield each batch with the index of its group. Neither depends on `runs.stop`."""
    group_size = _TARGET_GROUP_NANOSECONDS / (batch_size * nanoseconds_per_run)
    group_size = int(min(max(group_size, 1), _MAX_BATCHES_PER_GROUP))
    for index, start in enumerate(range(runs.start, runs.stop, batch_size)):
        yield range(start, min(start + batch_size, runs.stop)), index // group_size


def check_result_size(shapes: dict[str, tuple[int, ...]], fields: str) -> None:
    if (byte_count := 8 * sum(map(math.prod, shapes.values()))) > MAX_RESULT_BYTES:
        raise InputError(
            f"the result would take {byte_count / 2**30:,.0f} GB, and the limit is "
            f"{MAX_RESULT_BYTES >> 30} GB; reduce one of them",
            fields,
        )
