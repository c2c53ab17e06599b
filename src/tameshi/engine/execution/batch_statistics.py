"""The statistics of a range of runs, and the fixed order in which they are merged."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tameshi.engine.execution.moments import merge_moments


@dataclass
class BatchStatistics:
    runs: range
    moments: dict[str, Any]
    sums: dict[str, Any]
    by_run: dict[str, list[Any]]
    """Chunks of arrays with a row for each run, or for each of the first few runs."""

    def extend(self, following: BatchStatistics) -> None:
        """Merge in the statistics of the runs that immediately follow these."""
        for name, table in self.moments.items():
            merge_moments(table, len(self.runs), following.moments[name], len(following.runs))
        for name, total in self.sums.items():
            total += following.sums[name]
        for name, chunks in self.by_run.items():
            chunks += filter(len, following.by_run[name])
        self.runs = range(self.runs.start, following.runs.stop)

    def concatenate_rows(self, name: str, out: Any = None) -> Any:
        return np.concatenate(self.by_run[name], out=out, casting="unsafe")


@dataclass
class Accumulator:
    """Merges one row's batches in order within each group, and then the groups in order.

    A Dask worker can therefore merge a whole group without changing the rounding. The `latest`
    statistics stay unmerged, because they may be of a partial batch that more runs would fill.
    """

    finished_groups: BatchStatistics | None = None
    current_group: BatchStatistics | None = None
    latest: BatchStatistics | None = None
    group_index: int = 0

    @property
    def run_count(self) -> int:
        parts = self.finished_groups, self.current_group, self.latest
        return sum(len(part.runs) for part in parts if part)

    def append(self, statistics: BatchStatistics, group_index: int) -> None:
        self.current_group, self.latest = _join(self.current_group, self.latest), statistics
        if group_index != self.group_index:
            self.finished_groups = _join(self.finished_groups, self.current_group)
            self.current_group, self.group_index = None, group_index

    def merge_all(self) -> BatchStatistics:
        """Merge in place, which invalidates the accumulator."""
        total = _join(self.finished_groups, _join(self.current_group, self.latest))
        assert total
        return total


def _join(first: BatchStatistics | None, second: BatchStatistics | None) -> BatchStatistics | None:
    if first and second:
        first.extend(second)
    return first or second
