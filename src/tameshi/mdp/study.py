"""Learners on one MDP: the jobs to run, and the dataset that their statistics form."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from tameshi.core.errors import prefix_errors
from tameshi.core.sweeps import Setting
from tameshi.engine.execution.batch_statistics import BatchStatistics
from tameshi.engine.execution.fingerprints import hash_values
from tameshi.engine.execution.jobs import Job, check_result_size
from tameshi.engine.execution.moments import compute_standard_deviation
from tameshi.engine.jit.compiler import Kernel
from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.record_tables import create_table
from tameshi.mdp import dataset_layout
from tameshi.mdp.batch import Batch, plan_batches
from tameshi.mdp.kernel import run_steps
from tameshi.mdp.masked_results import finalize_masked_sums
from tameshi.mdp.model import FloatArray, Model
from tameshi.mdp.problem import MDP
from tameshi.mdp.python_learner import ProxyLearner, PythonLearner
from tameshi.mdp.recording import TRANSCRIPT_EPISODES, TRANSCRIPT_STEPS, EpisodeGrids
from tameshi.mdp.state import ModelArrays, create_learner_state
from tameshi.mdp.targets import Target, TargetCache

_MOMENT_DIMENSIONS = {
    "episode_return": ("episode",),
    "error": ("value_episode",),
    "value": ("value_episode", "state"),
    "action_value": ("pair",),
}
_EPISODE_FIELDS = {"episode": int, "steps": int, "done": bool, "earned": float, "total": float}
_STEP_FIELDS = {"pair": int, "next": int, "reward": float}
_DIMENSIONS = {
    **{name: ("learner", "moment", *dims) for name, dims in _MOMENT_DIMENSIONS.items()},
    **{f"told_{name}": ("learner", "told") for name in _EPISODE_FIELDS},
    **{f"move_{name}": ("learner", "told", "move") for name in _STEP_FIELDS},
    "action_share": ("learner", "pair"),
    "updates": ("learner", "state"),
    "run_final_return": ("learner", "run"),
}


class LearningStudy:
    def __init__(
        self, problem: MDP, settings: list[Setting], episodes: int, runs: int, seed: int
    ) -> None:
        self.problem, self.spaces, self.runs, self.seed = problem, problem.spaces, runs, seed
        learners = [setting.declaration for setting in settings]
        self.python_learners = {
            row: each for row, each in enumerate(learners) if isinstance(each, PythonLearner)
        }
        # With ε = 0, the proxy's target is the optimal values, and it has no exact return.
        self.learners = [
            ProxyLearner(epsilon=0) if isinstance(each, PythonLearner) else each
            for each in learners
        ]
        self.grids = EpisodeGrids.create(episodes, len(self.spaces.states))
        self.arrays = self._allocate_arrays()
        cache = TargetCache(problem)
        self.policies: list[FloatArray | None] = []
        for setting, learner in zip(settings, self.learners, strict=True):
            with prefix_errors(f"learner[{setting.entry}]"):
                self.policies.append(cache.get_policy(learner))
        self.targets = list(map(cache.get_target, self.learners, self.policies, strict=True))
        self.optimal_return = cache.compute_return(None)

    def _allocate_arrays(self) -> dict[str, Any]:
        sizes = {name: len(points) for name, points in self.grids._asdict().items()}
        sizes |= {"learner": len(self.learners), "moment": 2, "run": self.runs}
        sizes |= {"state": len(self.spaces.states), "pair": len(self.spaces.pair_state)}
        sizes |= {"told": 2 * TRANSCRIPT_EPISODES, "move": TRANSCRIPT_STEPS}
        shapes = {name: tuple(sizes[dim] for dim in dims) for name, dims in _DIMENSIONS.items()}
        check_result_size(shapes, "runs, learners or states")
        dtypes = {f"told_{name}": dtype for name, dtype in _EPISODE_FIELDS.items()}
        dtypes |= {f"move_{name}": dtype for name, dtype in _STEP_FIELDS.items()}
        return {name: np.zeros(shape, dtypes.get(name, float)) for name, shape in shapes.items()}

    def _is_interpreted(self, row: int) -> bool:
        return row in self.python_learners or not isinstance(self.spaces, Model)

    def iterate_jobs(self, interpreted: bool) -> Iterator[Job]:
        problem, base_model = self.problem, None
        for row, learner in enumerate(self.learners):
            if self._is_interpreted(row) != interpreted:
                continue
            base_model = base_model or ModelArrays.from_spaces(self.spaces)
            kernel = None if interpreted else Kernel(run_steps, type(learner))
            inputs = base_model.attach_policy(self.policies[row]), _get_reference(self.targets[row])
            shared = problem, learner, self.python_learners.get(row), kernel, *inputs
            for runs, group in plan_batches(learner, problem, self.grids, self.runs, interpreted):
                batch = Batch(*shared, self.seed, self.grids, runs)
                yield Job(row, runs, group, batch.execute)

    def compute_fingerprint(self, row: int) -> str | None:
        learner = self.learners[row]
        if self._is_interpreted(row):
            return None
        if not (kernel_digest := Kernel(run_steps, type(learner)).digest):
            return None
        return hash_values(
            kernel_digest,
            *create_learner_state(
                learner, self.spaces, {"max_episode_length": 1}, self.seed, range(1)
            ),
            *ModelArrays.from_spaces(self.spaces).attach_policy(self.policies[row]),
            _get_reference(self.targets[row]),
            (self.problem.discount, self.problem.step_limit),
        )

    def add_statistics(self, row: int, statistics: BatchStatistics) -> None:
        (episodes,), (steps,) = (
            statistics.concatenate_rows("transcript_episodes"),
            statistics.concatenate_rows("transcript_steps"),
        )
        totals = (
            statistics.moments
            | statistics.sums
            | {"run_final_return": statistics.concatenate_rows("run_final_return")}
        )
        totals |= {f"told_{name}": episodes[name] for name in _EPISODE_FIELDS}
        totals |= {f"move_{name}": steps[name] for name in _STEP_FIELDS}
        if totals.get("masked_run_count", 0):
            totals |= finalize_masked_sums(totals, self.spaces.pair_state, self.runs)
        for name in totals.keys() & self.arrays.keys():
            self.arrays[name][row] = totals[name]

    def build_dataset(self, coords: dict[str, Any], attrs: dict[str, Any]) -> xr.Dataset:
        arrays = self.arrays
        arrays["updates"] /= self.runs
        arrays["action_share"] /= self.runs
        for row, policy in enumerate(self.policies):
            if policy is not None:
                arrays["action_value"][row] = np.nan
                if not arrays["action_share"][row].any():  # else action masks restricted it
                    arrays["action_share"][row] = policy
        data = {name: (_DIMENSIONS[name], array) for name, array in arrays.items()}
        for name, dims in _MOMENT_DIMENSIONS.items():
            mean, squares = arrays[name].swapaxes(0, 1)
            data[name] = ("learner", *dims), mean
            data[f"{name}_std"] = ("learner", *dims), compute_standard_deviation(squares, self.runs)
        solutions, is_reachable, returns = zip(*self.targets, strict=True)
        if not isinstance(self.spaces, Model):
            is_reachable = arrays["updates"] > 0
        data["exact_return"] = ("learner",), np.array(returns)
        data["optimal_return"] = (), self.optimal_return
        coords = coords | self.grids._asdict() | {"ending": self.spaces.terminal_states or ["end"]}
        return dataset_layout.create_dataset(
            self.spaces, [*solutions], is_reachable, data, coords, attrs
        )


def _get_reference(target: Target) -> Record:
    """The exact values, and each state's weight in the mean squared error."""
    weights = target.is_reachable / target.is_reachable.sum()
    values = target.solution.values if target.solution else np.full(len(weights), np.nan)
    return create_table(len(values), value=values, weight=weights)
