"""A bandit study: its batches, and the dataset that their statistics are merged into."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from tameshi.bandits.agents import PythonAgent
from tameshi.bandits.batch import create_batches
from tameshi.bandits.policies import PrimitiveMonteCarlo
from tameshi.bandits.policy import Policy
from tameshi.bandits.problem import Problem
from tameshi.bandits.recording import MOMENTS, SUMS, TRACED_STEPS, TRACES, StepGrids
from tameshi.bandits.state import Setup, create_initial_state
from tameshi.core.errors import prefix_errors
from tameshi.core.introspection import is_built_in
from tameshi.core.sweeps import Setting
from tameshi.engine.execution.batch_statistics import BatchStatistics
from tameshi.engine.execution.fingerprints import hash_values
from tameshi.engine.execution.jobs import Job, check_result_size
from tameshi.engine.execution.moments import compute_standard_deviation

_DIMENSIONS = {
    **{name: ("policy", "moment", *dims) for name, dims in MOMENTS.items()},
    **{name: ("policy", *dims) for name, dims in SUMS.items()},
    **dict.fromkeys(TRACES, ("policy", "traced_run", "trace_step")),
    "run_total_reward": ("policy", "snapshot_step", "run"),
    "run_regret": ("policy", "run"),
    "run_best_mean": ("run",),
    "trace_true_mean": ("traced_run", "arm"),
    "true_mean": ("arm",),
}


_NONSTATIONARY_DIMENSIONS = {
    "run_fixed_regret": ("policy", "run"),
    "true_mean_then": ("arm_step", "arm"),
    "oracle_reward": ("step",),
}
_DISCOUNTED_DIMENSIONS = {"run_discounted_reward": ("policy", "run")}


def _get_dimensions(problem: Problem) -> dict[str, tuple[str, ...]]:
    nonstationary = _NONSTATIONARY_DIMENSIONS if problem.dynamics.is_nonstationary else {}
    return _DIMENSIONS | nonstationary | (_DISCOUNTED_DIMENSIONS if problem.discount else {})


def _compute_shapes(
    grids: StepGrids, policies: int, problem: Problem, runs: int, traces: int
) -> dict[str, Any]:
    """Return the shape of every array that a study fills."""
    sizes = {name: len(steps) for name, steps in grids._asdict().items()}
    sizes |= {"policy": policies, "moment": 2, "arm": problem.arm_count, "run": runs}
    sizes |= {"traced_run": min(traces, runs), "trace_step": min(int(grids.step[-1]), TRACED_STEPS)}
    return {
        name: tuple(sizes[dim] for dim in dims) for name, dims in _get_dimensions(problem).items()
    }


def fit_policies(setup: Setup, settings: list[Setting]) -> list[Policy]:
    setup.problem.check_horizon(setup.steps)
    policies = []
    for setting in settings:
        with prefix_errors(f"policy[{setting.entry}]"):
            policies.append(setup.specialize_policy(setting.declaration))
    return policies


def _is_interpreted_during_runs(policy: Policy, problem: Problem) -> bool:
    """Whether a user's Python can affect a run in ways that run 0's initial state does not show."""
    per_run_hooks = (
        getattr(type(problem), name) for name in ("draw_means", "get_true_means", "start")
    )
    return isinstance(policy, PythonAgent) or not all(
        map(is_built_in, (type(policy).iterate_step_ranges, type(policy).start, *per_run_hooks))
    )


class BanditStudy:
    def __init__(
        self,
        setup: Setup,
        settings: list[Setting],
        runs: int,
        traces: int,
        snapshots: list[int] | None,
    ) -> None:
        self.setup, self.runs, self.traces = setup, runs, traces
        self.problem = problem = setup.problem
        self.policies, steps = fit_policies(setup, settings), setup.steps
        is_dense = any(isinstance(each.declaration, PrimitiveMonteCarlo) for each in settings)
        self.grids = StepGrids.create(steps, problem.arm_count, snapshots, is_dense)
        shapes = _compute_shapes(self.grids, len(settings), problem, runs, traces)
        check_result_size(shapes, "runs, traces, snapshots or policies")
        self.arrays = {
            name: np.zeros(shape, np.int32 if name == "trace_arm" else np.float64)
            for name, shape in shapes.items()
        }
        self.oracle_variance = 0.0
        self._kernel_digests: dict[type[Policy], str] = {}

    def iterate_jobs(self, interpreted: bool) -> Iterator[Job]:
        for batch in create_batches(self.setup, self.policies, range(self.runs), interpreted):
            yield Job(
                batch.row, batch.runs, batch.group, partial(batch.record, self.grids, self.traces)
            )

    def compute_fingerprint(self, row: int) -> str | None:
        policy, problem, steps = self.policies[row], self.problem, self.setup.steps
        if _is_interpreted_during_runs(policy, problem):
            return None
        if type(policy) not in self._kernel_digests:
            batch = next(create_batches(self.setup, [policy], range(1), interpreted=False))
            self._kernel_digests[type(policy)] = batch.kernel.digest
        if not (kernel_digest := self._kernel_digests[type(policy)]):
            return None
        state = create_initial_state(policy, self.setup, range(1), width=1)
        return hash_values(
            kernel_digest,
            policy.constants() | policy.derived(problem, steps),
            *(state.runs, state.arms, *state.tables.values()),
            problem.get_lookup_table(),
            np.asarray(problem.compute_reward_std(state.arms["true_mean"][..., 0])),
        )

    def add_statistics(self, row: int, statistics: BatchStatistics) -> None:
        def get_destination(name: str) -> Any:
            return self.arrays[name][
                row if _get_dimensions(self.problem)[name][0] == "policy" else ...
            ]

        for name in statistics.by_run:
            statistics.concatenate_rows(
                name,
                out=get_destination(name).T
                if name == "run_total_reward"
                else get_destination(name),
            )
        self.oracle_variance += np.sum(statistics.sums.pop("oracle_variance", 0))
        for name, values in (statistics.moments | statistics.sums).items():
            get_destination(name)[...] = values

    def build_dataset(self, coords: dict[str, Any], attrs: dict[str, Any]) -> xr.Dataset:
        runs = self.runs
        data = {
            name: (_get_dimensions(self.problem)[name], array)
            for name, array in self.arrays.items()
        }
        for name, dims in MOMENTS.items():
            mean, squares = self.arrays[name].swapaxes(0, 1)
            squares[...] = compute_standard_deviation(squares, runs)
            data[name], data[f"{name}_std"] = (
                (("policy", *dims), mean),
                (("policy", *dims), squares),
            )
        for name in self.arrays.keys() & {*SUMS, "true_mean", "true_mean_then", "oracle_reward"}:
            self.arrays[name] /= runs
        reward_std = np.full(self.problem.arm_count, np.nan)
        if not self.problem.dynamics.is_nonstationary and (means := self.problem.fixed_means()):
            self.arrays["true_mean"][:] = means
            reward_std[:] = self.problem.compute_reward_std(np.array(means))
        data["reward_std"] = ("arm",), reward_std

        curve, share = data.pop("best_pulls")
        data["best_arm_share"] = curve, share
        data["best_arm_share_std"] = (
            curve,
            compute_standard_deviation(runs * share * (1 - share), runs),
        )
        for suffix in ("", "_std"):
            data[f"reward_per_step{suffix}"] = (
                curve,
                data[f"total_reward{suffix}"][1] / self.grids.step,
            )
        data["best_reward_std"] = (), np.sqrt(self.oracle_variance / runs)

        traced_runs, traced_steps = self.arrays["trace_arm"].shape[1:]
        grid_coords = self.grids._asdict() | {
            "arm": self.problem.arm_names,
            "traced_run": np.arange(traced_runs),
            "trace_step": np.arange(1, traced_steps + 1),
        }
        return xr.Dataset(data, grid_coords | coords, attrs)
