"""The Bellman backup, v(s) ← max over a of r + γ Σ p v(s′), swept over all states."""

from typing import Any

import numpy as np

from tameshi.engine.jit.compiler import compile_kernel
from tameshi.mdp.exact.equations import ROUNDING_ERROR, BellmanEquations, SolverLimitError
from tameshi.mdp.model import FloatArray, IntArray

_MAX_OPERATIONS = 4 * 10**9  # matrix entries visited; this takes several seconds
_OPERATIONS_PER_CALL = 2 * 10**7  # Ctrl-C is handled between calls


class Sweeper:
    """Holds the values, and each state's chosen pair."""

    def __init__(self, equations: BellmanEquations, order: IntArray, choice: IntArray) -> None:
        matrix = equations.transitions
        entries = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data
        self._arrays = equations.pair_offsets.astype(np.uint32), equations.reward, *entries
        self._order = order.astype(np.uint32)
        self._operations_per_sweep = matrix.nnz + len(equations.pair_state) + 20
        self.max_sweeps = _MAX_OPERATIONS // self._operations_per_sweep
        self.values, self.choice = np.zeros(len(order)), choice

    def run_sweeps(self, sweep_count: int, in_place: bool, margin: float = 0) -> bool:
        """Return whether the values converged. A new choice must be better by `margin`.

        In-place sweeps are Gauss-Seidel, in alternating directions.
        """
        new_values = self.values if in_place else self.values.copy()
        state = self._order, self.values, new_values, self.choice
        sweeps_per_call = 2 * max(_OPERATIONS_PER_CALL // self._operations_per_sweep // 2, 1)
        while sweep_count:
            count = min(sweep_count, sweeps_per_call)
            if compile_kernel(_run_sweeps)(*self._arrays, *state, float(margin), count):
                return True
            sweep_count -= count
        return False


def compute_horizon_values(equations: BellmanEquations, horizon: int) -> FloatArray:
    """The optimal values with `horizon` steps remaining, by backward induction."""
    order, choice = np.arange(len(equations.states)), equations.pair_offsets[:-1].copy()
    sweeper = Sweeper(equations, order, choice)
    converged = sweeper.run_sweeps(min(horizon, sweeper.max_sweeps), in_place=False)
    if horizon > sweeper.max_sweeps and not converged:
        raise SolverLimitError(
            f"should be at most {sweeper.max_sweeps:,} for a problem of this size", "horizon"
        )
    return sweeper.values


def _run_sweeps(
    pair_offsets: Any,
    reward: Any,
    entry_offsets: Any,
    next_state: Any,
    weight: Any,
    order: Any,
    values: Any,
    new_values: Any,
    choice: Any,
    margin: float,
    sweep_count: int,
) -> bool:
    for sweep in range(sweep_count):
        change = scale = 0.0
        for index in range(len(order)):
            state = order[len(order) - 1 - index if sweep % 2 else index]
            max_q, argmax, value = -np.inf, 0, -np.inf
            for pair in range(pair_offsets[state], pair_offsets[state + 1]):
                q = reward[pair]
                for entry in range(entry_offsets[pair], entry_offsets[pair + 1]):
                    q += weight[entry] * values[next_state[entry]]
                value = q if pair == choice[state] else value
                max_q, argmax = (q, pair) if q > max_q else (max_q, argmax)
            if max_q > value + margin:
                choice[state], value = argmax, max_q
            change, scale = max(change, abs(value - values[state])), max(scale, abs(value))
            new_values[state] = value
        for state in range(len(values)):
            values[state] = new_values[state]
        if change <= max(margin, ROUNDING_ERROR * scale):
            return True
    return False
