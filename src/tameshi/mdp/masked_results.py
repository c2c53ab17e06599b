"""Report only legal actions for an environment that gives action masks."""

from typing import Any

import numpy as np

from tameshi.mdp.model import (
    BoolArray,
    FloatArray,
    IntArray,
    create_greedy_policy,
    create_uniform_policy,
)


def compute_greedy_shares(q: FloatArray, legal: BoolArray, pair_state: IntArray) -> FloatArray:
    """[pair]: one run's greedy policy over its legal pairs; 0 in a state that it never visited."""
    return np.asarray(create_greedy_policy(np.where(legal, q, -np.inf), pair_state) * legal)


def finalize_masked_sums(
    totals: dict[str, Any], pair_state: IntArray, run_count: int
) -> dict[str, Any]:
    """The final `action_share` and `action_value` of one learner, from the sums over its runs.

    A pair that was never legal has no value. A state that was never visited has no known mask, and
    so no shares.
    """
    legal, shares = totals["legal_run_count"] > 0, totals["legal_share"]
    state_totals = np.bincount(pair_state, shares)[pair_state]
    with np.errstate(invalid="ignore"):  # 0 / 0 in unvisited states
        if "action_value" not in totals:  # prediction: `shares` is summed over visits
            return {"action_share": run_count * shares / state_totals}
        # In a run that never visited the state, all of its legal actions tie.
        shares = shares + np.round(run_count - state_totals) * create_uniform_policy(
            legal, pair_state
        )
    return {"action_share": shares, "action_value": np.where(legal, totals["action_value"], np.nan)}
