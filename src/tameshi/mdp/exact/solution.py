"""The exact values of an MDP, under an optimal policy or a given one."""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tameshi.core.errors import InputError
from tameshi.mdp.exact.bound import compute_error_bound
from tameshi.mdp.exact.equations import ROUNDING_ERROR, BellmanEquations, round_to_zero
from tameshi.mdp.exact.graph import (
    find_non_terminating_pairs,
    find_proper_policy,
    find_reachable_states,
)
from tameshi.mdp.exact.iteration import Method, solve_equations
from tameshi.mdp.exact.sweeps import compute_horizon_values
from tameshi.mdp.model import (
    BoolArray,
    FloatArray,
    IntArray,
    Model,
    create_uniform_policy,
    maximize_over_actions,
)

_MAX_TIE_TOLERANCE = 1e-10  # relative to the largest value; applies if the error bound is wider


class ExactValues(NamedTuple):
    values: FloatArray  # [state]
    action_values: FloatArray  # [pair]
    best: BoolArray  # [pair]: whether it is greedy, to within the error bound
    policy: FloatArray  # [pair]: the probabilities that attain these values
    error_bound: float


class Solver:
    """Where a method's `policy` is None, all policies are considered."""

    def __init__(
        self,
        model: Model,
        discount: float,
        method: Method = "policy-iteration",
        horizon: int | None = None,
    ) -> None:
        self.model, self.method, self.horizon = model, method, horizon
        self.equations = BellmanEquations.from_model(model, discount)

    @cached_property
    def optimum(self) -> ExactValues:
        return self._compute_values(self.equations)

    def solve_epsilon_soft(self, epsilon: float) -> ExactValues:
        """The values of the optimal ε-soft policy."""
        if not epsilon:
            return self.optimum
        solution = self._compute_values(self.equations.add_exploration(epsilon))
        return solution._replace(policy=self.soften_policy(solution.policy, epsilon))

    def evaluate(self, policy: FloatArray) -> ExactValues:
        return self._compute_values(self.equations.apply_policy(policy), policy)

    def soften_policy(self, policy: FloatArray, epsilon: float) -> FloatArray:
        """Mix `policy` with the uniform policy, which gets the weight ε."""
        uniform = create_uniform_policy(np.ones(len(policy)), self.model.pair_state)
        return (1 - epsilon) * policy + epsilon * uniform

    def get_epsilon_greedy_policy(self, epsilon: float) -> FloatArray:
        """The ε-greedy policy of the optimal values, with ties broken uniformly."""
        return self.soften_policy(
            create_uniform_policy(self.optimum.best, self.model.pair_state), epsilon
        )

    def compute_start_value(
        self, step_limit: int | None, policy: FloatArray | None, epsilon: float = 0
    ) -> float:
        """The expected return within `step_limit`; NaN if unbounded or past a solver limit."""
        with suppress(InputError):
            equations = self._get_equations(policy)
            equations = equations.add_exploration(epsilon) if epsilon else equations
            if step_limit:
                return self.average_over_starts(compute_horizon_values(equations, step_limit))
            return self.average_over_starts(solve_equations(_add_cycle_exits(equations)[0])[0])
        return np.nan

    def average_over_starts(self, values: FloatArray) -> float:
        return float(round_to_zero(self.model.start @ values, self.model.start @ abs(values)))

    def find_reachable(self, policy: FloatArray | None) -> BoolArray:
        return find_reachable_states(self._get_equations(policy), self.model.start)

    def find_dead_ends(self, policy: FloatArray | None) -> BoolArray:
        """[state]: whether it is reachable, and has no path to termination."""
        return self.find_reachable(policy) & (find_proper_policy(self._get_equations(policy)) < 0)

    def _get_equations(self, policy: FloatArray | None) -> BellmanEquations:
        return self.equations if policy is None else self.equations.apply_policy(policy)

    def _compute_values(
        self, equations: BellmanEquations, policy: FloatArray | None = None
    ) -> ExactValues:
        if self.horizon:
            next_values, choice, bound = _run_backward_induction(equations, self.horizon)
            values = equations.compute_q(next_values)[choice]
        else:
            extended, origin = _add_cycle_exits(equations)
            values, choice = solve_equations(extended, self.method)
            bound = compute_error_bound(extended, values, choice)
            next_values, choice = values, origin[choice]
        values = round_to_zero(values, equations.compute_magnitudes(next_values)[choice])
        q = self.equations.compute_q(next_values)
        q = round_to_zero(q, self.equations.compute_magnitudes(next_values))
        scale = abs(values).max()
        tolerance = np.clip(2 * bound, ROUNDING_ERROR * scale, _MAX_TIE_TOLERANCE * scale)
        best = (
            q >= maximize_over_actions(q, self.model.pair_state)[self.model.pair_state] - tolerance
        )
        if policy is None:
            policy = np.bincount(choice, minlength=len(q)).astype(float)
            best[choice] = True
        return ExactValues(values, q, best, policy, bound)


def _run_backward_induction(
    equations: BellmanEquations, horizon: int
) -> tuple[FloatArray, IntArray, float]:
    """The values at `horizon - 1`, each state's first greedy pair, and a rounding error bound."""
    next_values = compute_horizon_values(equations, horizon - 1)
    q = equations.compute_q(next_values)
    is_greedy = q == maximize_over_actions(q, equations.pair_state)[equations.pair_state]
    steps = horizon if equations.discount == 1 else min(horizon, 1 / (1 - equations.discount))
    max_term_count = np.diff(equations.transitions.indptr).max() + 1
    magnitude = equations.compute_magnitudes(next_values).max()
    bound = float(ROUNDING_ERROR * max_term_count**0.5 * magnitude * steps)
    return next_values, _select_first_pairs(is_greedy, equations), bound


def _select_first_pairs(is_selected: BoolArray, equations: BellmanEquations) -> IntArray:
    """The first selected pair of each state that has one."""
    pairs = np.flatnonzero(is_selected)
    return pairs[np.diff(equations.pair_state[pairs], prepend=-1) > 0]


def _add_cycle_exits(equations: BellmanEquations) -> tuple[BellmanEquations, IntArray]:
    """Without discounting, staying forever in a zero-reward cycle is equivalent to terminating."""
    if equations.discount < 1:
        return equations, np.arange(len(equations.pair_state))
    can_stay = find_non_terminating_pairs(equations, equations.reward == 0)
    return equations.add_terminating_copies(_select_first_pairs(can_stay, equations))
