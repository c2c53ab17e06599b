"""Serialise a live agent as JSON. State is saved under the names that the policy declares."""

import json
import zlib
from collections.abc import Buffer
from typing import Any

import numpy as np
import pydantic
from numpy.typing import NDArray

from tameshi.bandits.policy import Policy
from tameshi.bandits.problem import Problem
from tameshi.bandits.state import State, get_persistent_arrays, get_pull_fields
from tameshi.core.errors import InputError
from tameshi.experiments.result import VERSION
from tameshi.live.log_history import LogDigest
from tameshi.live.migration import migrate_policy

FORMAT = 2


class SavedAgent(pydantic.BaseModel):
    """Infinities are strings, since JSON has none."""

    model_config = pydantic.ConfigDict(ser_json_inf_nan="strings", defer_build=True)

    tameshi_agent_format: int = FORMAT
    tameshi_version: str = VERSION
    policy: dict[str, Any]
    given: dict[str, Any]
    state: dict[str, list[int | float]]
    checksum: int
    waiting: list[dict[int, list[float]]]
    applied_logs: list[LogDigest] = []


def serialize_agent(
    policy: Policy,
    given: Any,
    state: State,
    fitted: Policy,
    waiting: Any,
    applied_logs: list[LogDigest],
) -> str:
    arrays = get_persistent_arrays(state, fitted)
    saved = SavedAgent(
        policy=policy.describe(),
        given=given,
        state={name: array.ravel().tolist() for name, array in arrays.items()},
        checksum=0,
        waiting=waiting,
        applied_logs=applied_logs,
    )
    saved.checksum = _compute_checksum(saved, arrays)
    return saved.model_dump_json()


def is_saved_agent(content: Buffer) -> bool:
    try:
        return "tameshi_agent_format" in json.loads(bytes(content)).keys()  # noqa: SIM118
    except ValueError, AttributeError, RecursionError:
        return False


def parse_agent(text: str | bytes) -> SavedAgent:
    try:
        content = json.loads(text)
        if content["tameshi_agent_format"] > FORMAT:
            raise InputError(
                f"was saved by a newer Tameshi, {content['tameshi_version']}; upgrade to it"
            )
        saved = SavedAgent(**content)
        if saved.given.keys() != {"arms", "steps", "std", "seed"}:
            raise InputError("is damaged", "given")
        if saved.tameshi_agent_format == 1:
            saved.policy = migrate_policy(saved.policy)
    except InputError:
        raise
    except ValueError, TypeError, KeyError, RecursionError:
        raise InputError("is not a saved agent, or is damaged") from None
    return saved


def restore_state(
    saved: SavedAgent, state: State, policy: Policy, waiting: Any, problem: Problem
) -> None:
    """Copy the saved state into `state` and `waiting`. Validate it: kernels index unchecked."""
    for name, array in get_persistent_arrays(state, policy).items():
        values = saved.state.get(name, ())
        try:
            array[...] = np.array(values, array.dtype).reshape(array.shape)
        except ValueError, OverflowError:
            raise InputError("is damaged, or is not this policy's", f"state.{name}") from None
    pulls, seen, total = (state.arms[name].ravel() for name in ("pulls", "seen", "total_reward"))
    pending_counts = [len(each) for each in saved.waiting]
    is_consistent = (
        len(pending_counts) == len(pulls)
        and ((seen >= 0) & (seen == seen.round()) & (pulls == seen + pending_counts)).all()
        and pulls.sum() == state.runs["step"][0]
        and (not problem.is_binary() or ((total >= 0) & (total <= seen)).all())
        and all(
            len(terms) == len(get_pull_fields(policy))
            for each in saved.waiting
            for terms in each.values()
        )
        and not any(
            np.isnan(array).any() for array in get_persistent_arrays(state, policy).values()
        )
    )
    if not is_consistent:
        raise InputError("is damaged: its counts do not agree", "state")
    if saved.checksum != _compute_checksum(saved, get_persistent_arrays(state, policy)):
        raise InputError("is damaged, or was edited; restore a copy")
    for pending, saved_pending in zip(waiting, saved.waiting, strict=True):
        pending.update(
            sorted(saved_pending.items())
        )  # oldest first, in whatever order the keys were stored


def _compute_checksum(saved: SavedAgent, arrays: dict[str, NDArray[Any]]) -> int:
    """Checksum the values, not their formatting or key order, which a database may change.

    Format 1 covers only the state. Adding 0 turns -0 into 0.
    """
    checksum = zlib.crc32(
        b"".join((each + 0.0).astype("<f8").tobytes() for each in arrays.values())
    )
    if saved.tameshi_agent_format == 1:
        return checksum
    tickets = [
        np.array([(ticket, *terms) for ticket, terms in sorted(each.items())], "<f8") + 0.0
        for each in saved.waiting
    ]
    settings = _normalize_numbers([saved.policy, saved.given, saved.applied_logs])
    checksum = zlib.crc32(json.dumps(settings, sort_keys=True).encode(), checksum)
    return zlib.crc32(b"".join(each.tobytes() for each in tickets), checksum)


def _normalize_numbers(value: Any) -> Any:
    return json.loads(
        json.dumps(value), parse_int=float, parse_float=lambda text: float(text) + 0.0
    )
