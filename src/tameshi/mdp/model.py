"""The sparse tabular representation of an MDP.

A *pair* is a state-action pair. Pairs are sorted by state and outcomes by pair, so each state owns
a contiguous range of pairs, and each pair a contiguous range of outcomes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

IntArray = NDArray[np.int64]
FloatArray = NDArray[np.float64]
BoolArray = NDArray[np.bool_]


class GridMap(NamedTuple):
    """The layout of a problem whose states are the cells of a grid."""

    lines: list[str]
    cells: list[tuple[int, int]]  # each state's row and column
    moves: dict[str, tuple[int, int]]  # each action's row and column offsets


@dataclass(frozen=True, eq=False)
class Spaces:
    """The state and action spaces, which are all that is known of a stepped environment."""

    states: list[str]
    terminal_states: list[str]  # reached only by a terminating transition
    actions: list[str]
    pair_state: IntArray  # [pair]: state index
    pair_action: IntArray  # [pair]: action index
    grid_map: GridMap | None

    @cached_property
    def pair_offsets(self) -> IntArray:
        """[state]: the index of its first pair. The last element is the pair count."""
        return compute_offsets(self.pair_state)

    def format_pair(self, pair: Any) -> str:
        state, action = self.states[self.pair_state[pair]], self.actions[self.pair_action[pair]]
        return f"state {state!r}, action {action!r}"


@dataclass(frozen=True, eq=False)
class Model(Spaces):
    """The spaces, the start distribution, and the outcomes of each pair."""

    start: FloatArray  # [state]: probability
    pair: IntArray  # [outcome], as are the fields below
    probability: FloatArray
    next: IntArray  # an index into the states followed by the terminal states
    reward: FloatArray
    done: BoolArray


def compute_offsets(groups: IntArray) -> IntArray:
    """The start of each group in a sorted array of group indices, followed by its length."""
    return np.append(0, np.bincount(groups).cumsum())


def create_uniform_policy(is_selected: NDArray[Any], pair_state: IntArray) -> FloatArray:
    """[..., pair]: equal probabilities for each state's selected pairs."""
    counts = np.add.reduceat(is_selected, compute_offsets(pair_state)[:-1], axis=-1, dtype=float)
    return np.asarray(is_selected / counts[..., pair_state])


def maximize_over_actions(q: FloatArray, pair_state: IntArray) -> FloatArray:
    """[..., state]: max Q(s, ·)."""
    return np.maximum.reduceat(q, compute_offsets(pair_state)[:-1], axis=-1)


def create_greedy_policy(q: FloatArray, pair_state: IntArray) -> FloatArray:
    """[..., pair]: equal probabilities for each state's maximal pairs; NaN where Q is NaN."""
    with np.errstate(invalid="ignore"):
        return create_uniform_policy(
            q == maximize_over_actions(q, pair_state)[..., pair_state], pair_state
        )
