"""The action masks that one run of a stepped environment has seen, in the form the kernel reads.

Each distinct (state, mask) is a *view*: a row appended to `model.states`, whose `legal_first` and
`legal_count` select rows appended to `model.pairs`. A state's own row repeats its latest view.
"""

from typing import Any

import numpy as np

from tameshi.core.errors import InputError
from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.record_tables import create_table
from tameshi.mdp.gym_spaces import flatten_mask
from tameshi.mdp.model import BoolArray, FloatArray
from tameshi.mdp.state import ModelArrays


class MaskTable:
    def __init__(self, model: ModelArrays, action_space: Any) -> None:
        states, pairs = model.states, model.pairs
        self._action_space = action_space
        self._shape = len(states), len(pairs) // len(states)
        self._policy = np.diff(pairs["cumulative"].reshape(self._shape), prepend=0)
        first, count = states["first"], states["count"]
        self.model = model._replace(
            states=create_table(
                len(states), first=first, count=count, legal_first=first, legal_count=count
            ),
            pairs=create_table(
                len(pairs),
                state=pairs["state"],
                cumulative=pairs["cumulative"],
                pair=np.arange(len(pairs), dtype=np.int32),
                was_legal=bool,
            ),
        )
        """Replaced when its arrays grow."""
        self._pair_row_count = len(pairs)
        self._views: dict[tuple[int, bytes], int] = {}
        self._masks: dict[int, BoolArray] = {}  # by view
        self._visit_counts = [0] * len(states)  # by row; a state's own row counts unmasked visits

    @property
    def has_masks(self) -> bool:
        return bool(self._views)

    def observe_mask(self, state: int, mask: Any, is_truncated: bool) -> int:
        """Record a visit to a non-terminal state, and return the row that describes it."""
        if mask is None and not self._views:
            self._visit_counts[state] += not is_truncated
            return state
        if mask is None and is_truncated:
            return state
        if not isinstance(mask, np.ndarray):
            mask = self._flatten_mask(mask)
            key = state, b"flat" + mask.tobytes()
            legal = mask
        else:
            key, legal = (state, mask.tobytes()), None
        if (view := self._views.get(key)) is None:
            legal = self._flatten_mask(mask) if legal is None else legal
            if not legal.any():
                if is_truncated:  # the episode is over, so the mask says nothing about the state
                    return state
                raise InputError(
                    'gave an all-zero info["action_mask"] before the episode ended; allow an '
                    "action, return terminated=True, or set action_mask=False",
                    "problem",
                )
            view = self._views[key] = self._add_view(state, legal)
            self._masks[view] = legal
        self._visit_counts[view] += 1
        return view

    def is_legal(self, view: int, action: int) -> bool:
        return view not in self._masks or bool(self._masks[view][action])

    def get_legal_pairs(self) -> BoolArray:
        """[pair]: whether it was legal at any visit."""
        state_count, action_count = self._shape
        is_unmasked = np.repeat(np.array(self._visit_counts[:state_count]) > 0, action_count)
        return np.asarray(self.model.pairs["was_legal"][: is_unmasked.size] | is_unmasked)

    def sum_policy(self) -> FloatArray:
        """[pair]: a prediction learner's probability of choosing it, summed over the visits."""
        state_count, _ = self._shape
        totals = (self._policy * np.array(self._visit_counts[:state_count])[:, None]).ravel()
        for view in self._views.values():
            first, count = self.model.states[["legal_first", "legal_count"]][view]
            legal = self.model.pairs[first : first + count]
            probabilities = np.diff(legal["cumulative"], prepend=0)
            totals[legal["pair"]] += self._visit_counts[view] * probabilities
        return np.asarray(totals)

    def _flatten_mask(self, mask: Any) -> BoolArray:
        if mask is None:
            return np.ones(self._shape[1], bool)
        return flatten_mask(mask, self._action_space)

    def _add_view(self, state: int, legal: BoolArray) -> int:
        actions, action_count = np.flatnonzero(legal), len(legal)
        view, first_row, first_pair = (
            len(self._visit_counts),
            self._pair_row_count,
            state * len(legal),
        )
        self._pair_row_count += len(actions)
        self._visit_counts.append(0)
        if view >= len(self.model.states) or self._pair_row_count > len(self.model.pairs):
            self.model = self.model._replace(
                states=_reserve_rows(self.model.states, view + 1),
                pairs=_reserve_rows(self.model.pairs, self._pair_row_count),
            )
        self.model.states[view] = first_pair, action_count, first_row, len(actions)
        weights = self._policy[state, actions]
        cumulative = np.cumsum(weights if weights.any() else np.ones(len(actions)))
        added = self.model.pairs[first_row : self._pair_row_count]
        added["state"], added["pair"] = state, first_pair + actions
        added["cumulative"] = cumulative / cumulative[-1]
        was_legal = self.model.pairs["was_legal"][first_pair : first_pair + action_count]
        was_legal |= legal | (self._visit_counts[state] > 0)
        return view


def _reserve_rows(records: Record, row_count: int) -> Record:
    if row_count <= len(records):
        return records
    grown = np.zeros(2 * row_count, records.dtype)
    grown[: len(records)] = records
    return grown
