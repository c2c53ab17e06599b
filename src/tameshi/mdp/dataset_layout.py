"""The dataset variables that describe an MDP and its exact values."""

import json
from typing import Any

import numpy as np
import xarray as xr

from tameshi.mdp.exact.solution import ExactValues
from tameshi.mdp.model import Model, Spaces


def create_dataset(
    spaces: Spaces,
    solutions: list[ExactValues | None],
    is_reachable: Any,
    variables: dict[str, Any],
    coords: dict[str, Any],
    attrs: dict[str, Any],
) -> xr.Dataset:
    """`solutions` and `is_reachable` have one row for each learner."""
    state_nans, pair_nans = (
        np.full(len(spaces.states), np.nan),
        np.full(len(spaces.pair_state), np.nan),
    )
    unknown = ExactValues(state_nans, pair_nans, np.zeros_like(pair_nans, bool), pair_nans, np.nan)
    values, q, best, policy, bound = zip(*(each or unknown for each in solutions), strict=True)
    by_state, by_pair = ("learner", "state"), ("learner", "pair")
    variables = variables | {
        "exact_value": (by_state, np.array(values)),
        "exact_action_value": (by_pair, np.array(q)),
        "exact_best": (by_pair, np.array(best)),
        "exact_policy": (by_pair, np.array(policy)),
        "exact_error_bound": ("learner", np.array(bound)),
        "reachable": (by_state, np.array(is_reachable)),
        "start": ("state", spaces.start if isinstance(spaces, Model) else state_nans),
        "pair_state": ("pair", spaces.pair_state),
        "pair_action": ("pair", spaces.pair_action),
    }
    if grid := spaces.grid_map:
        rows, columns = np.array(grid.cells).T
        variables |= {"row": ("state", rows), "column": ("state", columns)}
        attrs = attrs | {"board": json.dumps({"lines": grid.lines, "moves": grid.moves})}
    return xr.Dataset(variables, coords | {"state": spaces.states, "action": spaces.actions}, attrs)
