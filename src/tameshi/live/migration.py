"""Upgrade the policy table of a saved agent, so that the agent continues with the same choices."""

from typing import Any

from tameshi.core.values import MAX_MAGNITUDE

_FORMAT_1_PARAMETERS: dict[str, dict[str, Any]] = {
    "cusum-ucb": {"force_warm_up": False},
    "successive-elimination": {"xi": 0.5, "check_every_pull": True},
    "sequential-halving": {"keep_samples": True, "wait_for_rewards": False},
    "lucb": {"variant": "per-pull"},
    "top-two-thompson": {"challenger": "tci"},
}


def migrate_policy(policy: dict[str, Any]) -> dict[str, Any]:
    """Return the current table for a format-1 `policy`. The agent's state needs no change.

    Invalid values pass through, for validation to report.
    """
    kind, xi = str(policy.get("kind")), policy.get("xi")
    if kind == "discounted-ucb" and isinstance(xi, int | float) and 0 < xi <= MAX_MAGNITUDE:
        return policy | {"xi": xi / 4}  # the bonus has doubled, and it is proportional to sqrt(ξ)
    return policy | _FORMAT_1_PARAMETERS.get(kind, {})
