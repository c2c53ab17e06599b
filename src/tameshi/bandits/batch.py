"""The unit of work: one policy simulates a batch of runs and returns their statistics."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from tameshi.bandits.agents import PythonAgent
from tameshi.bandits.arm_parallel_scan import ArmParallelScan
from tameshi.bandits.highest import RunParallelScan
from tameshi.bandits.kernel import advance_blocks
from tameshi.bandits.policy import Policy
from tameshi.bandits.problem import Floats
from tameshi.bandits.recording import TRACES, Recorder, StepGrids
from tameshi.bandits.state import BLOCK_WIDTH, Setup, State, create_initial_state
from tameshi.engine.execution.batch_statistics import BatchStatistics
from tameshi.engine.execution.jobs import TARGET_BATCH_NANOSECONDS, ResumeState, split_runs
from tameshi.engine.jit.compiler import Kernel

_MAX_BATCH_BYTES = 2**25  # of a batch's state
_MIN_NARROW_NANOSECONDS = 4e7
_NARROW_WIDTH = 8  # takes about half the time of a full block, and 1.5 times that of one lane
_MANY_ARMS = 1000  # from which a single-lane block has faster algorithms


@dataclass(frozen=True)
class Batch:
    row: int  # the policy's index in the result
    setup: Setup
    policy: Policy
    kernel: Kernel
    runs: range
    group: int
    width: int

    def create_state(self) -> State:
        return create_initial_state(self.policy, self.setup, self.runs, self.width)

    def advance_state(
        self, state: State, recorder: Recorder, stops: Sequence[int] = (), done: int = 0
    ) -> Iterator[range]:
        """Advance to the last step, yielding each chunk of steps. One ends at each of `stops`."""
        problem, policy = self.setup.problem, self.policy
        lookup = problem.get_lookup_table()
        arguments = state.constants, lookup, state.runs, state.arms, state.reward_queue, recorder
        for first, last in policy.iterate_step_ranges(self.setup, state, done):
            inner_stops = stops[bisect_right(stops, first) : bisect_left(stops, last)]
            for start, stop in pairwise([first, *inner_stops, last]):
                with policy.explain_errors():
                    self.kernel.call(*arguments, start, stop)
                policy.check_state(state.runs)
                yield range(start, stop)

    def advance_unrecorded(self, state: State, stops: Sequence[int] = ()) -> Iterator[range]:
        recorder = Recorder.create_disabled(self.setup.problem.arm_count)
        return self.advance_state(state, recorder, stops)

    def read_by_run(self, field: Any) -> Any:
        """Return a copy of a state field, shaped [run] or [run, arm]."""
        runs_last = field.swapaxes(0, -2).copy()  # NumPy is slow along a short last axis
        return runs_last.reshape(*field.shape[1:-1], -1).T[: len(self.runs)]

    def record(
        self, grids: StepGrids, traces: int, bookmark: ResumeState
    ) -> Generator[int, None, BatchStatistics]:
        problem, count, state = self.setup.problem, len(self.runs), self.create_state()
        traced_count = min(max(traces - self.runs.start, 0), count)
        recorder = Recorder.create(
            grids, problem.arm_count, count, traced_count, problem.dynamics.is_nonstationary
        )
        if isinstance(self.policy, PythonAgent):  # its state cannot be checkpointed
            bookmark = ResumeState()
        tables = (state.tables[name] for name in self.policy.mutable_tables)
        queue_arrays = state.reward_queue.pulls, state.reward_queue.buckets
        mutable_arrays = state.runs, state.arms, *queue_arrays, *tables, *recorder[2:]
        yield (done := bookmark.restore(mutable_arrays)) * count
        for chunk in self.advance_state(state, recorder, done=done):
            bookmark.save(mutable_arrays, chunk.stop)
            yield len(chunk) * count
        return self._compute_statistics(state, recorder)

    def _compute_statistics(self, state: State, recorder: Recorder) -> BatchStatistics:
        problem, steps = self.setup.problem, self.setup.steps
        (moments, sums), regret = recorder.read_statistics(), self.read_by_run(state.runs["regret"])
        by_run = {"run_total_reward": recorder.snapshots.T, "run_regret": regret}
        by_run |= dict(zip(TRACES, recorder.traces, strict=True))
        if problem.discount:
            by_run["run_discounted_reward"] = self.read_by_run(state.runs["discounted"])
        if problem.dynamics.is_nonstationary:
            totals = self.read_by_run(state.arms["mean_total"])
            best_total = self.read_by_run(state.runs["best_total"])
            by_run["run_fixed_regret"] = regret - (best_total - totals.max(axis=1))
            sums |= {
                name: getattr(recorder, name)[..., 0]
                for name in ("true_mean_then", "oracle_reward")
            }
        statistics = BatchStatistics(
            self.runs, moments, sums, {name: [rows] for name, rows in by_run.items()}
        )
        if self.row == 0:  # the true means are the same for every policy
            if problem.dynamics.is_nonstationary:
                means, best = totals / steps, best_total / steps
            else:
                true_mean, best = state.arms["true_mean"], self.read_by_run(state.runs["best_mean"])
                means = (
                    true_mean[:1, :, 0] if problem.fixed_means() else self.read_by_run(true_mean)
                )
            self._add_arm_statistics(statistics, means, best, recorder.traces.shape[1])
        return statistics

    def _add_arm_statistics(
        self, statistics: BatchStatistics, means: Floats, best: Floats, traced_count: int
    ) -> None:
        """`means` has one row for each run, or a single row shared by all runs."""
        reward_std = self.setup.problem.compute_reward_std(means)
        best_std = reward_std[np.arange(len(means)), means.argmax(axis=1)]
        traced_means = np.broadcast_to(means[:traced_count], (traced_count, means.shape[1])).copy()
        statistics.by_run |= {"run_best_mean": [best], "trace_true_mean": [traced_means]}
        statistics.sums["true_mean"] = means.mean(axis=0) * len(self.runs)
        statistics.sums["oracle_variance"] = np.square(best_std).mean(keepdims=True) * len(
            self.runs
        )


def create_batches(
    setup: Setup, policies: Sequence[Policy], runs: range, interpreted: bool
) -> Iterator[Batch]:
    """Yield the batches of the Python agents if `interpreted`, else of the compiled policies."""
    problem, kernels = setup.problem, dict[tuple[type, ...], Kernel]()
    setting_counts = Counter(map(type, policies))
    for row, policy in enumerate(policies):
        if isinstance(policy, PythonAgent) != interpreted:
            continue
        cost = setup.steps * policy.estimate_pull_cost(problem)
        width = _choose_width(policy, setup, runs, setting_counts[type(policy)])
        size = _choose_batch_size(policy, setup) if width == BLOCK_WIDTH else width
        scan = ArmParallelScan if setup.uses_arm_parallel_scan(policy, width) else RunParallelScan
        classes = type(policy), *problem.get_linked_classes(), type(setup.feedback), scan
        if classes not in kernels:
            with policy.explain_errors():
                kernels[classes] = Kernel(advance_blocks, *classes)
        policy.tables(problem, setup.steps, 0)  # computes shared tables once, before threads start
        for batch_runs, group in split_runs(runs, size, cost):
            yield Batch(row, setup, policy, kernels[classes], batch_runs, group, width)


def _choose_width(policy: Policy, setup: Setup, runs: range, setting_count: int) -> int:
    """Return the lanes per block. Narrow blocks repay their compilation for a few long runs.

    They also do for a sweep of `setting_count` settings, but a setting's digits must not depend on
    the others. Its runs therefore stay in one block, whose sums are the same at any width.
    """
    if isinstance(policy, PythonAgent) or runs.stop > 3 * _NARROW_WIDTH:
        return BLOCK_WIDTH
    nanoseconds = BLOCK_WIDTH * setup.steps * policy.estimate_pull_cost(setup.problem)
    if nanoseconds > _MIN_NARROW_NANOSECONDS:
        max_single_lane_runs = _NARROW_WIDTH if setup.problem.arm_count >= _MANY_ARMS else 2
        return 1 if runs.stop <= max_single_lane_runs else _NARROW_WIDTH
    if setting_count * nanoseconds > _MIN_NARROW_NANOSECONDS:
        return min(width for width in (1, _NARROW_WIDTH, BLOCK_WIDTH) if width >= runs.stop)
    return BLOCK_WIDTH


def _choose_batch_size(policy: Policy, setup: Setup) -> int:
    """Return the runs per batch, which depends on neither the worker count nor the run count."""
    problem, steps = setup.problem, setup.steps
    target_blocks = TARGET_BATCH_NANOSECONDS / (
        BLOCK_WIDTH * steps * policy.estimate_pull_cost(problem)
    )
    bytes_per_run = policy.get_bytes_per_run(steps) + 24 * setup.feedback.max_pending
    bytes_per_run += 256 + 64 * problem.arm_count
    blocks = max(int(min(target_blocks, _MAX_BATCH_BYTES / (BLOCK_WIDTH * bytes_per_run), 256)), 1)
    return BLOCK_WIDTH << (blocks.bit_length() - 1)
