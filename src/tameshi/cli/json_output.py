"""Serialise results and solutions for `--json`."""

import json
import math
from typing import TYPE_CHECKING, Any

from tameshi.experiments.result import Result
from tameshi.measures.common import is_bandit

if TYPE_CHECKING:
    from tameshi.analysis.solution import Solution

_MEASURES = (
    *("total_reward", "reward_per_step", "regret", "best_arm_share", "oracle_share"),
    *("best_found", "fixed_regret", "discounted_reward"),
)


def print_json(payload: dict[str, Any]) -> None:
    print(json.dumps(payload, allow_nan=False))


def serialize_result(result: Result) -> dict[str, Any]:
    return (
        _serialize_bandit_result(result)
        if is_bandit(result.data)
        else _serialize_learning_result(result)
    )


def _serialize_bandit_result(result: Result) -> dict[str, Any]:
    """The statistics at the last step. Those that need more than one run are null for one run."""
    last = result.data.isel(arm_step=-1)
    policies = []
    for index, (label, statistics) in enumerate(result.summary().iterrows()):
        policy: dict[str, Any] = {"label": label, "setting": json.loads(last.setting.values[index])}
        for name in filter(statistics.__contains__, _MEASURES):
            suffixes = [
                suffix
                for suffix in ("std", "low", "high", "p5", "p95")
                if f"{name}_{suffix}" in statistics
            ]
            policy[name] = {"mean": to_json_number(statistics[name])}
            policy[name] |= {
                suffix: to_json_number(statistics[f"{name}_{suffix}"]) for suffix in suffixes
            }
        policy["best_looking"] = to_json_number(statistics["best_looking"])
        policy["pulls"] = last.pulls.values[index].tolist()
        policy["estimate"] = {
            "mean": last.estimate.values[index].tolist(),
            "std": [to_json_number(std) for std in last.estimate_std.values[index]],
        }
        policies.append(policy)
    return {"experiment": result.experiment, "arms": last.arm.values.tolist(), "policies": policies}


def _serialize_learning_result(result: Result) -> dict[str, Any]:
    """The statistics after the last episode. Unknown or undefined values are null."""
    last, states = result.data.isel(value_episode=-1), result.data.state.values.tolist()
    by_state = {
        "values": last.value,
        "values_std": last.value_std,
        "exact_values": last.exact_value,
    }
    learners = [
        {"label": label, "setting": json.loads(last.setting.values[index])}
        | {name: to_json_number(value) for name, value in statistics.items()}
        | {
            name: dict(zip(states, map(to_json_number, values.values[index].tolist()), strict=True))
            for name, values in by_state.items()
        }
        for index, (label, statistics) in enumerate(result.summary().iterrows())
    ]
    return {"experiment": result.experiment, "learners": learners}


def serialize_solution(solution: Solution) -> dict[str, Any]:
    scalar_names = ("start_value", "start_value_capped", "error_bound")
    return {name: to_json_number(getattr(solution, name)) for name in scalar_names} | {
        "values": dict(zip(solution.best_actions, solution.values.tolist(), strict=True)),
        "best_actions": solution.best_actions,
        "policy": solution.policy,
    }


def to_json_number(number: float) -> float | None:
    """Map NaN and infinity, which JSON lacks, to None."""
    return float(number) if math.isfinite(number) else None
