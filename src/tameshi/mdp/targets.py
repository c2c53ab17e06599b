"""The exact values to which each learner's estimates should converge."""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tameshi.core.errors import InputError
from tameshi.mdp.control import Control
from tameshi.mdp.exact.equations import SolverLimitError
from tameshi.mdp.exact.solution import ExactValues, Solver
from tameshi.mdp.learner import Learner
from tameshi.mdp.model import BoolArray, FloatArray, Model, maximize_over_actions
from tameshi.mdp.policies import compute_policy_probabilities
from tameshi.mdp.prediction import Prediction
from tameshi.mdp.problem import MDP


class Target(NamedTuple):
    solution: ExactValues | None  # `values` are what the learner reports; for control, max Q
    is_reachable: BoolArray  # [state]
    episode_return: float  # undiscounted, after convergence; NaN if unknown


class TargetCache:
    """Computes each target once, however many points of a sweep share it."""

    def __init__(self, problem: MDP) -> None:
        self.problem, self.spaces = problem, problem.spaces
        self._targets: dict[object, Target] = {}

    @cached_property
    def _solver(self) -> Solver:
        return Solver(self.problem.model, self.problem.discount)

    @cached_property
    def _undiscounted_solver(self) -> Solver:
        return self._solver if self.problem.discount == 1 else Solver(self.problem.model, 1)

    def compute_return(self, policy: FloatArray | None) -> float:
        """The expected undiscounted return of `policy`, or the optimal one if it is None."""
        if not isinstance(self.spaces, Model):
            return np.nan
        return self._undiscounted_solver.compute_start_value(self.problem.step_limit, policy)

    def get_policy(self, learner: Learner) -> FloatArray | None:
        """The policy that a prediction learner evaluates."""
        if not isinstance(learner, Prediction):
            return None
        return compute_policy_probabilities(
            learner.policy, self.spaces, lambda: self._solver.optimum.policy
        )

    def get_target(self, learner: Learner, policy: FloatArray | None) -> Target:
        if not isinstance(self.spaces, Model):
            return Target(None, np.ones(len(self.spaces.states), bool), np.nan)
        if isinstance(learner, Control):
            key: object = learner.on_policy, learner.get_limiting_epsilon()
        else:
            key = np.asarray(policy).tobytes()
        if key not in self._targets:
            self._check_termination(policy)
            is_reachable = self._undiscounted_solver.find_reachable(policy)
            self._targets[key] = Target(None, is_reachable, np.nan)
            with suppress(SolverLimitError):
                solution, behaviour = self._solve_for_learner(learner, policy)
                episode_return = np.nan if behaviour is None else self.compute_return(behaviour)
                self._targets[key] = Target(solution, is_reachable, episode_return)
        return self._targets[key]

    def _solve_for_learner(
        self, learner: Learner, policy: FloatArray | None
    ) -> tuple[ExactValues, FloatArray | None]:
        """The exact values, and the learner's behaviour policy after convergence, if known."""
        solver = self._solver
        if not isinstance(learner, Control):
            return solver.evaluate(np.asarray(policy)), policy
        if not (epsilon := learner.get_limiting_epsilon()):
            return solver.optimum, None
        if not learner.on_policy:
            return solver.optimum, solver.get_epsilon_greedy_policy(epsilon)
        solution = solver.solve_epsilon_soft(epsilon)
        values = maximize_over_actions(solution.action_values, self.spaces.pair_state)
        return solution._replace(values=values), solution.policy

    def _check_termination(self, policy: FloatArray | None) -> None:
        if not self.problem.step_limit:
            for state in np.flatnonzero(self._undiscounted_solver.find_dead_ends(policy))[:1]:
                raise InputError(
                    f"is required: from state {self.spaces.states[state]!r} an episode never ends"
                    f"{'' if policy is None else ' under this policy'}; "
                    "set it, or give some outcome done = true",
                    "problem.max_steps",
                )
