"""The Bellman equations as sparse arrays: q = reward + transitions @ v, and v(s) = max q(s, ·)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from tameshi.core.errors import InputError
from tameshi.mdp.model import FloatArray, IntArray, Model, compute_offsets, create_uniform_policy

ROUNDING_ERROR = 4 * np.finfo(float).eps
_MAX_NONZEROS = 5 * 10**7
_LINEAR_FIELDS = ("reward", "transitions", "termination")


class SolverLimitError(InputError):
    """A solution exists, but needs too much time, memory or precision."""


@dataclass(frozen=True, eq=False)
class BellmanEquations:
    states: list[str]
    discount: float
    pair_state: IntArray  # [pair]
    reward: FloatArray  # [pair]: expected reward
    transitions: Any  # [pair, state]: γ times the probability of a non-terminal transition
    termination: FloatArray  # [pair]: the probability that the episode terminates

    @classmethod
    def from_model(cls, model: Model, discount: float) -> Self:
        continues = ~model.done & (model.probability > 0)
        indices = model.pair[continues], model.next[continues]
        entries = discount * model.probability[continues], indices
        terms = model.probability * model.reward
        return cls(
            model.states,
            discount,
            model.pair_state,
            round_to_zero(np.bincount(model.pair, terms), np.bincount(model.pair, abs(terms))),
            sparse.csr_array(entries, shape=(len(model.pair_state), len(model.states))),
            np.bincount(model.pair, model.probability * model.done).astype(float),
        )

    @cached_property
    def pair_offsets(self) -> IntArray:
        return compute_offsets(self.pair_state)

    def compute_q(self, values: FloatArray) -> FloatArray:
        return np.asarray(self.reward + self.transitions @ values)

    def compute_magnitudes(self, values: FloatArray) -> FloatArray:
        """[pair]: the sum of the absolute values of the terms of q."""
        return np.asarray(abs(self.reward) + self.transitions @ abs(values))

    def select_pairs(self, pairs: IntArray) -> Self:
        """`pairs` must be sorted, and include at least one pair of each state."""
        arrays = {name: getattr(self, name)[pairs] for name in _LINEAR_FIELDS}
        return replace(self, pair_state=self.pair_state[pairs], **arrays)

    def apply_policy(self, policy: FloatArray) -> Self:
        """The Markov reward process of `policy`, which has one pair for each state."""
        entries = policy, (self.pair_state, np.arange(len(self.pair_state)))
        weights = sparse.csr_array(entries, shape=self.transitions.shape[::-1])
        return self._combine_pairs(weights, np.arange(len(self.states)))

    def add_exploration(self, epsilon: float) -> Self:
        """Replace each action, with probability ε, by a uniformly random one."""
        uniform = self.apply_policy(
            create_uniform_policy(np.ones(len(self.pair_state)), self.pair_state)
        )
        if np.diff(uniform.transitions.indptr)[self.pair_state].sum() > _MAX_NONZEROS:
            raise SolverLimitError("should be 0 for a problem with this many actions", "epsilon")
        arrays = {
            name: (1 - epsilon) * getattr(self, name)
            + epsilon * getattr(uniform, name)[self.pair_state]
            for name in _LINEAR_FIELDS
        }
        return replace(self, **arrays)

    def add_terminating_copies(self, pairs: IntArray) -> tuple[Self, IntArray]:
        """Add a copy of each of `pairs` that terminates with reward 0.

        Also returns the original index of every pair of the new equations.
        """
        pair_count = len(self.pair_state)
        origin = np.append(np.arange(pair_count), pairs)
        order = np.argsort(self.pair_state[origin], kind="stable")
        origin, is_copy = origin[order], order >= pair_count
        weights = sparse.diags_array(1.0 - is_copy) @ sparse.eye_array(pair_count).tocsr()[origin]
        combined = self._combine_pairs(weights, self.pair_state[origin])
        return replace(combined, termination=combined.termination + is_copy), origin

    def _combine_pairs(self, weights: Any, pair_state: IntArray) -> Self:
        arrays = {name: weights @ getattr(self, name) for name in _LINEAR_FIELDS}
        arrays["transitions"].eliminate_zeros()
        return replace(self, pair_state=pair_state, **arrays)


def round_to_zero(sums: Any, magnitudes: Any) -> FloatArray:
    """Set a sum to 0 if it is within the rounding error of terms of this total magnitude."""
    return np.where(abs(sums) <= ROUNDING_ERROR * magnitudes, 0.0, sums)
