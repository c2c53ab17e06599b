"""Policy iteration and value iteration.

Without discounting, both start from a proper policy (one that terminates), and change an action
only for a strictly better one. So a tie never creates a cycle, and a policy that becomes improper
has a cycle with positive reward. `choice` is a deterministic policy: a pair for each state.
"""

from typing import Literal

import numpy as np

from tameshi.core.errors import InputError
from tameshi.mdp.exact.equations import ROUNDING_ERROR, BellmanEquations, SolverLimitError
from tameshi.mdp.exact.evaluation import create_episode_length_error, create_evaluator
from tameshi.mdp.exact.graph import find_proper_policy, minimize_bandwidth
from tameshi.mdp.exact.sweeps import Sweeper
from tameshi.mdp.model import FloatArray, IntArray

Method = Literal["policy-iteration", "value-iteration"]

_SWEEPS_PER_ITERATION = 300  # they cost about as much as one evaluation, and save many
_MAX_ITERATIONS = 100
_MIN_IMPROVEMENT = 100  # in residuals; a smaller one is not worth another evaluation


def solve_equations(
    equations: BellmanEquations, method: Method = "policy-iteration"
) -> tuple[FloatArray, IntArray]:
    """The optimal values, and an optimal pair for each state."""
    choice = find_proper_policy(equations)
    if equations.discount == 1 and (choice < 0).any():
        reason = "no episode can end, and rewards continue"
        raise _create_unbounded_error(equations, int(choice.argmin()), reason)
    choice = np.where(choice < 0, equations.pair_offsets[:-1], choice)
    if method == "value-iteration":
        return _iterate_values(equations, choice)
    if len(equations.pair_state) == len(choice):
        return _evaluate_policy(equations, choice)[0], choice
    return iterate_policy(equations, choice)


def iterate_policy(
    equations: BellmanEquations, choice: IntArray, tolerance: float = 0
) -> tuple[FloatArray, IntArray]:
    """Alternate exact evaluation and sweeps, until no advantage exceeds `tolerance`."""
    sweeper = Sweeper(equations, minimize_bandwidth(equations)[0], choice.copy())
    if equations.discount < 1:
        sweeper.run_sweeps(_SWEEPS_PER_ITERATION, in_place=True)
    for _ in range(_MAX_ITERATIONS):
        choice = sweeper.choice.copy()
        values, residual = _evaluate_policy(equations, choice)
        if residual > tolerance > 0:
            raise create_episode_length_error()
        sweeper.values[:] = values
        margin = max(8 * residual, tolerance)
        converged = sweeper.run_sweeps(_SWEEPS_PER_ITERATION, in_place=True, margin=margin)
        _keep_policy_proper(equations, sweeper.choice, choice)
        is_negligible = abs(sweeper.values - values).max() <= _MIN_IMPROVEMENT * residual
        if (sweeper.choice == choice).all() or (converged and is_negligible):
            break
    return values, choice


def _iterate_values(equations: BellmanEquations, choice: IntArray) -> tuple[FloatArray, IntArray]:
    """Sweep until the values converge."""
    sweeper = Sweeper(equations, minimize_bandwidth(equations)[0], choice)
    if equations.discount == 1:
        sweeper.values[:] = _evaluate_policy(equations, sweeper.choice)[0]
    sweep_count, remaining = 16, sweeper.max_sweeps
    while remaining > 0:
        previous, margin = sweeper.choice.copy(), 4 * ROUNDING_ERROR * abs(sweeper.values).max()
        converged = sweeper.run_sweeps(min(sweep_count, remaining), in_place=True, margin=margin)
        _keep_policy_proper(equations, sweeper.choice, previous)
        if converged:
            return sweeper.values, sweeper.choice
        sweep_count, remaining = 2 * sweep_count, remaining - sweep_count
    raise SolverLimitError(
        f"the values did not converge in {sweeper.max_sweeps:,} sweeps; use policy-iteration",
        "method",
    )


def _evaluate_policy(equations: BellmanEquations, choice: IntArray) -> tuple[FloatArray, float]:
    """The policy's values, and their Bellman residual, including rounding error."""
    chain = equations.select_pairs(choice)
    values = create_evaluator(chain)(chain.reward)
    if not np.isfinite(values).all():
        raise create_episode_length_error()
    return values, abs(chain.compute_q(values) - values).max() + ROUNDING_ERROR * abs(values).max()


def _keep_policy_proper(equations: BellmanEquations, choice: IntArray, previous: IntArray) -> None:
    if equations.discount < 1 or (choice == previous).all():
        return
    is_improper = find_proper_policy(equations.select_pairs(choice)) < 0
    rewards = np.where(is_improper, equations.reward[choice], 0)
    if rewards.max() > 0:
        reason = "a policy can collect rewards forever"
        raise _create_unbounded_error(equations, int(rewards.argmax()), reason)
    choice[is_improper] = previous[is_improper]  # a zero-reward cycle won only by rounding error


def _create_unbounded_error(equations: BellmanEquations, state: int, reason: str) -> InputError:
    return InputError(
        f"the value of state {equations.states[state]!r} is unbounded: from there {reason}; "
        "set a discount below 1, or end the cycle with done = true",
        "problem",
    )
