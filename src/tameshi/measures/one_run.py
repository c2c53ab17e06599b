"""Select one run from a dataset, with the variables that figures read."""

from typing import Any

import numpy as np
import xarray as xr

from tameshi.bandits.recording import StepGrids
from tameshi.core.errors import InputError
from tameshi.measures.common import has_delayed_feedback, is_bandit, parse_settings


def select_run(data: xr.Dataset, run: int) -> xr.Dataset:
    """Return the dataset of an experiment that had only this run and only its traced steps."""
    if not is_bandit(data):
        raise InputError("single runs are traced only for bandits; see the transcript", "run")
    if "oracle_reward" in data or has_delayed_feedback(data):
        raise InputError("needs stationary means and immediate rewards; set runs = 1", "run")
    traced_count = data.sizes["traced_run"]
    if not isinstance(run, int | np.integer) or not 0 <= run < traced_count:
        raise InputError(
            f"the first {traced_count} runs are traced, counting from 0 (got {run!r}); "
            "set traces in the experiment to keep more",
            "run",
        )
    trace = data.isel(traced_run=run)
    steps, means = data.trace_step.values, trace.trace_true_mean.values
    grids = StepGrids.create(len(steps), len(means), None, dense_recommendations=False)
    pulled_means, total = means[trace.trace_arm.values], trace.trace_reward.values.cumsum(axis=1)
    curves = {
        "total_reward": total,
        "reward_per_step": total / steps,
        "regret": (means.max() - pulled_means).cumsum(axis=1),
        "best_arm_share": (pulled_means == means.max()).astype(float),
    }
    initial = [setting.get("initial", 0.0) for setting in parse_settings(data)]
    by_arm = [
        _accumulate_arm_statistics(trace.isel(policy=row), grids.arm_step, value)
        for row, value in enumerate(initial)
    ]
    pulls, rewards, estimates = np.stack(by_arm, axis=1)
    is_greedy = estimates == estimates.max(axis=2, keepdims=True)
    greedy_count, is_best = is_greedy.sum(axis=2), means == means.max()
    snapshots = np.union1d(data.snapshot_step[data.snapshot_step <= steps[-1]], steps[-1:])

    step_dims, arm_dims = ("policy", "step"), ("policy", "arm_step", "arm")
    variables: dict[str, Any] = {name: (step_dims, values) for name, values in curves.items()}
    variables |= {"estimate": (arm_dims, estimates)}
    variables |= {f"{name}_std": (dims, v * np.nan) for name, (dims, v) in variables.items()}
    variables |= {
        "pulls": (arm_dims, pulls),
        "arm_reward": (arm_dims, rewards),
        "best_looking": (("policy", "look_step"), is_greedy @ means / greedy_count),
        "best_found": (("policy", "look_step"), (is_greedy & is_best).sum(axis=2) / greedy_count),
        "run_total_reward": (("policy", "snapshot_step", "run"), total[:, snapshots - 1, None]),
        "run_best_mean": ("run", [means.max()]),
        "true_mean": ("arm", means),
        "best_reward_std": data.best_reward_std,
        "reward_std": data.reward_std,
    }
    variables |= {
        name: data[name].isel(traced_run=[run])
        for name in ("trace_arm", "trace_reward", "trace_estimate")
    }
    coords = {"step": steps, "arm_step": grids.arm_step, "look_step": grids.arm_step}
    return xr.Dataset(variables, coords | {"snapshot_step": snapshots, "arm": data.arm}, data.attrs)


def _accumulate_arm_statistics(trace: xr.Dataset, grid: Any, initial: float) -> Any:
    """Pulls, reward and estimate of each arm at each step of the grid, from one policy's trace."""
    cells = np.searchsorted(grid, trace.trace_step.values), trace.trace_arm.values
    pulls, rewards, last_pull_step = np.zeros((3, len(grid), trace.sizes["arm"]))
    np.add.at(pulls, cells, 1)
    np.add.at(rewards, cells, trace.trace_reward.values)
    np.maximum.at(last_pull_step, cells, trace.trace_step.values)
    history = np.append(initial, trace.trace_estimate.values)
    estimates = history[np.maximum.accumulate(last_pull_step).astype(int)]
    return pulls.cumsum(axis=0), rewards.cumsum(axis=0), estimates
