"""Enumerate Gymnasium's discrete spaces. A *member* is an integer, or a nested tuple of them."""

import itertools
import math
import reprlib
from functools import reduce
from typing import Any

import numpy as np
from gymnasium import spaces

from tameshi.core.errors import InputError
from tameshi.mdp.enumeration import MAX_STATES
from tameshi.mdp.model import BoolArray


def enumerate_space(space: Any, noun: str) -> list[Any]:
    if isinstance(space, spaces.Discrete) and space.n <= MAX_STATES:
        return list(range(space.start, space.start + space.n))
    if (parts := _get_subspaces(space)) is not None:
        members = [enumerate_space(part, noun) for part in parts]
        if math.prod(map(len, members)) <= MAX_STATES:
            return list(itertools.product(*members))
    raise InputError(
        f"its {noun} are a {type(space).__name__} space, and a table needs at most "
        f"{MAX_STATES:,} discrete ones; choose another environment, or wrap it in Python",
        "problem.id",
    )


def to_member(value: Any) -> Any:
    """Convert an observation to the form that `enumerate_space` returns."""
    if isinstance(value, dict):
        return tuple(to_member(value[key]) for key in sorted(value))
    if isinstance(value, tuple | list) or np.ndim(value):
        return tuple(map(to_member, value))
    return int(value)


def from_member(member: Any, space: Any) -> Any:
    """Convert a member to the type that the environment's `step` takes."""
    if isinstance(space, spaces.Discrete):
        return member
    parts = [
        from_member(each, part)
        for each, part in zip(member, _get_subspaces(space) or (), strict=True)
    ]
    if isinstance(space, spaces.Dict):
        return dict(zip(sorted(space.keys()), parts, strict=True))
    return tuple(parts) if isinstance(space, spaces.Tuple) else np.array(parts, space.dtype)


def flatten_mask(mask: Any, space: Any) -> BoolArray:
    """[member]: whether `mask`, in the format of `space.sample(mask)`, allows it."""
    try:
        return _flatten_mask(mask, space)
    except KeyError, IndexError, TypeError, ValueError:
        raise InputError(
            f'gave info["action_mask"] = {reprlib.repr(mask)}, which is not a mask for {space}; '
            "give what action_space.sample(mask) takes (a 0 or 1 for each action of a Discrete "
            "space), or set action_mask=False",
            "problem",
        ) from None


def _flatten_mask(mask: Any, space: Any) -> BoolArray:
    if isinstance(space, spaces.Discrete):
        values = np.asarray(mask)
        legal = np.asarray(values == 1)
        if values.shape != (space.n,) or not (legal | (values == 0)).all():
            raise ValueError
        return legal
    if isinstance(space, spaces.MultiBinary):  # 0 or 1 fixes a bit, and 2 leaves it free
        choices = {0: (True, False), 1: (False, True), 2: (True, True)}
        parts = [np.array(choices[bit]) for bit in np.reshape(mask, space.shape).flat]
    else:
        masks = [mask[key] for key in sorted(space)] if isinstance(space, spaces.Dict) else mask
        parts = list(map(_flatten_mask, masks, _get_subspaces(space) or (), strict=True))
    return np.asarray(reduce(np.logical_and.outer, parts)).ravel()


def _get_subspaces(space: Any) -> list[Any] | None:
    if isinstance(space, spaces.MultiBinary):
        space = spaces.MultiDiscrete(np.full(space.shape, 2))
    if isinstance(space, spaces.MultiDiscrete):
        return [space[index] for index in range(space.shape[0])]
    if isinstance(space, spaces.Dict):
        return [space[key] for key in sorted(space.keys())]
    return list(space) if isinstance(space, spaces.Tuple) else None
