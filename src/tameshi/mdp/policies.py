"""Convert a user's specification of a policy to the probability of each pair."""

import fnmatch
import reprlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tameshi.core.errors import InputError, prefix_errors, suggest_choice
from tameshi.mdp.enumeration import PROBABILITY_TOLERANCE, format_label
from tameshi.mdp.model import FloatArray, Spaces, create_uniform_policy

POLICY_DESCRIPTION = "uniform, optimal, an action to take wherever it is legal, or a table by state"


def normalize_policy(policy: Any) -> Any:
    """Replace states and actions with their labels, as in an experiment file."""
    if callable(policy):
        raise InputError(
            f"should be {POLICY_DESCRIPTION}, such as {{s: f(s) for s in problem.states}}"
        )
    if not hasattr(policy, "items"):
        return format_label(policy)
    return {
        format_label(state): {format_label(action): p for action, p in rule.items()}
        if hasattr(rule, "items")
        else format_label(rule)
        for state, rule in policy.items()
    }


def compute_policy_probabilities(
    policy: Any, spaces: Spaces, get_optimal: Callable[[], FloatArray]
) -> FloatArray:
    """[pair]: π(a | s). It is uniform in the states that `policy` does not cover."""
    policy = normalize_policy(policy)
    probabilities = create_uniform_policy(np.ones(len(spaces.pair_state)), spaces.pair_state)
    if isinstance(policy, Mapping):
        for state, (key, rule) in _match_rules(policy, spaces.states).items():
            with prefix_errors(f"policy[{key!r}]"):
                start, stop = spaces.pair_offsets[state : state + 2]
                legal = [spaces.actions[action] for action in spaces.pair_action[start:stop]]
                probabilities[start:stop] = _parse_rule(rule, legal, spaces.states[state])
        return probabilities
    if policy in spaces.actions:
        is_taken = spaces.pair_action == spaces.actions.index(policy)
        return np.where(
            np.bincount(spaces.pair_state, is_taken)[spaces.pair_state], is_taken, probabilities
        )
    if policy.lower() in ("uniform", "optimal"):
        return get_optimal() if policy.lower() == "optimal" else probabilities
    hint = suggest_choice(policy, ["uniform", "optimal", *spaces.actions])
    raise InputError(f"there is no policy or action {reprlib.repr(policy)}; {hint}", "policy")


def _match_rules(policy: Mapping[Any, Any], states: list[str]) -> dict[int, tuple[str, Any]]:
    """Each covered state's key and rule. An exact label has priority, then the first pattern."""
    indices = {state: index for index, state in enumerate(states)}
    by_label, by_pattern = {}, dict[int, tuple[str, Any]]()
    for key, rule in policy.items():
        if key in indices:
            by_label[indices[key]] = key, rule
        elif matches := fnmatch.filter(states, key):
            by_pattern = {indices[state]: (key, rule) for state in matches} | by_pattern
        else:
            raise InputError(f"there is no state {key!r}; {suggest_choice(key, states)}", "policy")
    return by_pattern | by_label


def _parse_rule(rule: Any, legal_actions: list[str], state: str) -> FloatArray:
    probabilities = np.zeros(len(legal_actions))
    for action, p in (rule if isinstance(rule, Mapping) else {rule: 1}).items():
        if action not in legal_actions:
            hint = suggest_choice(action, legal_actions)
            raise InputError(f"state {state!r} has no action {action!r}; {hint}")
        probabilities[legal_actions.index(action)] = p if isinstance(p, int | float) else np.nan
    if not ((probabilities >= 0).all() and abs(probabilities.sum() - 1) <= PROBABILITY_TOLERANCE):
        raise InputError(f"should give probabilities that sum to 1 (got {reprlib.repr(rule)})")
    return np.asarray(probabilities / probabilities.sum())
