"""Policy evaluation: the linear system v = r + γ P v."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from tameshi.mdp.exact.equations import BellmanEquations, SolverLimitError
from tameshi.mdp.exact.graph import minimize_bandwidth
from tameshi.mdp.model import FloatArray

_SMALL_STATE_COUNT = 2000  # up to this, LU is fast whatever the fill-in


def create_evaluator(chain: BellmanEquations) -> Callable[[FloatArray], FloatArray]:
    """The function from rewards to values, for equations with one pair for each state."""
    system = sparse.eye_array(len(chain.states), format="csr") - chain.transitions
    if _has_sparse_factors(chain):
        return _factorize_system(system)

    def solve_iteratively(rewards: FloatArray) -> FloatArray:
        scale = abs(rewards).max() or 1  # BiCGSTAB's breakdown test is absolute
        values, status = linalg.bicgstab(system, rewards / scale, rtol=1e-14, maxiter=5000)
        residual = abs(system @ values - rewards / scale).max()
        if status and not residual < 1e-10 * abs(values).max():
            values, _ = linalg.gcrotmk(system, rewards / scale, rtol=1e-13, maxiter=200)
        return np.asarray(values * scale)

    return solve_iteratively


def _has_sparse_factors(chain: BellmanEquations) -> bool:
    """True for lines and grids. On a well-connected graph, Krylov methods converge fast instead."""
    state_count, matrix = len(chain.states), chain.transitions
    off_diagonal_count = matrix.nnz - np.count_nonzero(matrix.diagonal())
    if state_count <= _SMALL_STATE_COUNT or off_diagonal_count <= state_count:
        return True
    return bool(minimize_bandwidth(chain)[1] <= 2 * state_count**0.5)


def _factorize_system(system: Any) -> Callable[[FloatArray], FloatArray]:
    try:
        factors = linalg.splu(system.tocsc(), diag_pivot_thresh=0, relax=1, panel_size=4)
    except RuntimeError:
        raise create_episode_length_error() from None
    return lambda rewards: np.asarray(factors.solve(rewards))


def create_episode_length_error() -> SolverLimitError:
    return SolverLimitError(
        "episodes are too long for their values to be computed; set it below 1", "problem.discount"
    )
