"""A guaranteed bound on the error of computed values.

If the Bellman residual is at most δ, the error is at most δ times the expected number of steps.
With discounting that number is at most 1 / (1 - γ). Without discounting it has to be computed.
"""

import math
from dataclasses import replace

import numpy as np

from tameshi.mdp.exact.equations import ROUNDING_ERROR, BellmanEquations, SolverLimitError
from tameshi.mdp.exact.evaluation import create_episode_length_error, create_evaluator
from tameshi.mdp.exact.graph import find_end_component_pairs
from tameshi.mdp.exact.iteration import iterate_policy
from tameshi.mdp.model import BoolArray, FloatArray, IntArray

_MAX_EXPECTED_STEPS = 1e14  # beyond this, a value has no significant digit
_UPPER_BOUND_TOLERANCE = 1e-10  # relative to the largest value
_MAX_ATTEMPTS = 4


def compute_error_bound(equations: BellmanEquations, values: FloatArray, choice: IntArray) -> float:
    """`choice` is the policy's pair in each state. The result is infinite if none is provable."""
    advantage = equations.compute_q(values) - values[equations.pair_state]
    magnitudes = equations.compute_magnitudes(values) + abs(values)[equations.pair_state]
    rounding = ROUNDING_ERROR * magnitudes * np.sqrt(np.diff(equations.transitions.indptr) + 1)
    residual = (rounding - advantage)[choice].max()
    if equations.discount < 1:
        return float(max((advantage + rounding).max(), residual, 0) / (1 - equations.discount))
    min_cost, max_cost = -equations.reward.max(), -equations.reward.min()
    if min_cost > max(max_cost / 1000, 2 * residual):
        steps = -values / (min_cost - residual)  # every step has a cost, which bounds their number
    else:
        steps = create_evaluator(equations.select_pairs(choice))(np.ones(len(values)))
    if not ((steps > 0.5) & (steps < _MAX_EXPECTED_STEPS)).all():
        raise create_episode_length_error()
    overestimate = residual * steps.max()  # the policy's return is at least the values minus this
    advantage += rounding
    # A state whose value almost equals the maximum return needs no other proof.
    gap = _compute_max_return(equations) - values
    is_maximal = gap <= _UPPER_BOUND_TOLERANCE * abs(values).max()
    advantage[is_maximal[equations.pair_state]] = -math.inf
    tolerance = 16 * max(residual, advantage.max())
    underestimate = _bound_underestimate(equations, advantage, tolerance, choice, steps)
    return float(max(overestimate, underestimate + gap[is_maximal].max(initial=0)))


def _compute_max_return(equations: BellmanEquations) -> float:
    """An upper bound on the return. It is finite only if all positive rewards may be terminal."""
    positive = equations.reward > 0
    with np.errstate(divide="ignore"):
        return float((equations.reward[positive] / equations.termination[positive]).max(initial=0))


def _bound_underestimate(
    equations: BellmanEquations,
    advantage: FloatArray,
    tolerance: float,
    choice: IntArray,
    steps: FloatArray,
) -> float:
    """An upper bound on how far the optimal values exceed the computed ones.

    If the policy's expected `steps` give no certificate, this uses the maximum expected steps of
    any near-optimal policy, not counting the steps within end components.
    """
    is_tied = advantage >= -tolerance
    bound, _ = _check_certificate(equations, advantage, is_tied, steps)
    is_tied[choice] = True
    for _ in range(_MAX_ATTEMPTS):
        if bound < math.inf or (in_cycle := find_end_component_pairs(equations, is_tied)) is None:
            break
        pairs, is_counted = np.flatnonzero(is_tied), ~in_cycle & np.isfinite(advantage)
        step_counting = replace(equations, reward=is_counted.astype(float)).select_pairs(pairs)
        try:
            steps, _ = iterate_policy(step_counting, np.searchsorted(pairs, choice), tolerance=0.25)
        except SolverLimitError:
            break
        acyclic_advantage = np.where(in_cycle, -math.inf, advantage)
        bound, violations = _check_certificate(equations, acyclic_advantage, is_tied, steps)
        if not (violations & ~is_tied).any():
            break
        is_tied |= violations
    return bound


def _check_certificate(
    equations: BellmanEquations, advantage: FloatArray, is_tied: BoolArray, steps: FloatArray
) -> tuple[float, BoolArray]:
    """If no pair improves on values + δ × steps, that bounds the optimal values.

    Returns the bound, which is infinite if some pairs do improve on it, and those pairs.
    """
    progress = steps[equations.pair_state] - equations.transitions @ steps
    delta = (advantage / progress.clip(0.5))[is_tied].max(initial=0) * 1.01
    violations = advantage > delta * progress
    return (math.inf if violations.any() else float(delta * steps.max())), violations
