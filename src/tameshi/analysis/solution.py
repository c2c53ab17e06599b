"""Solve an MDP or a board game exactly."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, overload

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

from tameshi.board_games.exact import GameSolution, solve_game
from tameshi.board_games.game import BoardGame
from tameshi.core.declaration import FrozenModel, normalize_keys
from tameshi.core.errors import InputError, suggest_choice
from tameshi.core.values import Integer, Probability
from tameshi.engine.execution.progress import track_progress
from tameshi.experiments.description import as_problem, read_experiment_file
from tameshi.experiments.description.learning import LearningExperiment
from tameshi.experiments.result import plot
from tameshi.mdp import dataset_layout
from tameshi.mdp.exact.iteration import Method
from tameshi.mdp.exact.solution import ExactValues, Solver
from tameshi.mdp.model import Spaces
from tameshi.mdp.policies import compute_policy_probabilities
from tameshi.mdp.problem import MDP

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ProblemSource = MDP | type[MDP] | str | os.PathLike[str] | Mapping[str, Any]


class _SolveOptions(FrozenModel):
    policy: Any
    epsilon: Probability
    horizon: Annotated[Integer, Field(ge=1, le=10**18)] | None
    method: Method


@dataclass(frozen=True, repr=False, eq=False)
class Solution:
    """The result of `solve`. Only `start_value_capped` accounts for the problem's step limit.

    Attributes
    ----------
    values : pd.Series[float]
        The value of each state.
    best_actions : dict[str, list[str]]
        For each state, the actions that are optimal to within the error bound.
    policy : dict[str, Any]
        For each state, an action or a probability per action. This policy attains `values`.
    start_value : float
        The mean of `values` over the start distribution.
    start_value_capped : float
        The expected return within the step limit. NaN if it is too costly to compute.
    error_bound : float
        A bound on the absolute error of `values`. Infinite if no bound could be proved.
    data : xr.Dataset
        The dataset from which `plot` draws.
    """

    values: pd.Series[float]
    best_actions: dict[str, list[str]]
    policy: dict[str, Any]
    start_value: float
    start_value_capped: float
    error_bound: float
    data: xr.Dataset

    def table(self) -> pd.DataFrame:
        """Return a row per state, with its `value`, `best_actions` and `policy`."""
        return self.values.to_frame().assign(
            best_actions=[", ".join(actions) for actions in self.best_actions.values()],
            policy=[a if isinstance(a, str) else json.dumps(a) for a in self.policy.values()],
        )

    def plot(self, name: str | None = None, *, lang: str = "en", ax: Axes | None = None) -> Figure:
        """Draw the solution.

        Parameters
        ----------
        name : {"values", "value-map", "actions"}, optional
            The figure. The default is "values".
        lang : {"en", "ja"}
            The language of its text.
        ax : matplotlib.axes.Axes, optional
            The axes to draw in. By default a new figure is created.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return plot(self.data, name, lang=lang, ax=ax)

    def __repr__(self) -> str:
        return f"start value {self.start_value:.10g} ± {self.error_bound:.1g}\n{self.table()}"


@overload
def solve(problem: BoardGame) -> GameSolution: ...
@overload
def solve(
    problem: ProblemSource,
    *,
    policy: Any = ...,
    epsilon: float = ...,
    horizon: int | None = ...,
    method: Method = ...,
) -> Solution: ...
def solve(
    problem: ProblemSource | BoardGame,
    *,
    policy: Any = None,
    epsilon: float = 0,
    horizon: int | None = None,
    method: Method = "policy-iteration",
) -> Solution | GameSolution:
    """Compute the optimal state values, or those of a given policy, by dynamic programming.

    Parameters
    ----------
    problem : MDP, board game, path or dict
        The problem, or an experiment that contains it. A board game takes no other arguments.
    policy : str or dict, optional
        The policy to evaluate, in any form that a prediction learner accepts.
    epsilon : float
        The probability of taking a uniformly random action.
    horizon : int, optional
        The number of steps that remain. The actions returned are those of the first step.
    method : {"policy-iteration", "value-iteration"}
        The algorithm.

    Returns
    -------
    Solution
        The values, the policy and an error bound. A board game returns its solved positions.

    Examples
    --------
    >>> import tameshi as tm
    >>> tm.solve(tm.Gambler(heads=0.4, goal=8)).best_actions["3"]
    ['1', '3']
    """
    options = _SolveOptions(policy=policy, epsilon=epsilon, horizon=horizon, method=method)
    if isinstance(problem, BoardGame):
        if options != _SolveOptions(
            policy=None, epsilon=0, horizon=None, method="policy-iteration"
        ):
            raise InputError("is a board game, which takes no options", "problem")
        return solve_game(problem)
    mdp, metadata = _load_problem(problem)
    with track_progress(0, ""):  # shows the compilation notice
        solver = Solver(mdp.model, mdp.discount, options.method, options.horizon)
        fixed = _resolve_policy(solver, options)
        exact = (
            solver.solve_epsilon_soft(options.epsilon) if fixed is None else solver.evaluate(fixed)
        )
        start_value = capped = solver.average_over_starts(exact.values)
        if mdp.step_limit and mdp.step_limit < (options.horizon or np.inf):
            capped = solver.compute_start_value(
                mdp.step_limit, fixed, options.epsilon * (fixed is None)
            )

    setting = {"kind": "exact"} | ({} if fixed is None else {"policy": "given"})
    coords = {"learner": ["exact"], "setting": ("learner", [json.dumps(setting)])}
    attrs = {"experiment": json.dumps(metadata)}
    data = dataset_layout.create_dataset(
        mdp.model, [exact], [solver.find_reachable(None)], {}, coords, attrs
    )
    values = pd.Series(exact.values, pd.Index(mdp.model.states, name="state"), name="value")
    best, by_state = _group_by_state(mdp.model, exact)
    return Solution(values, best, by_state, start_value, capped, exact.error_bound, data)


def _load_problem(source: Any) -> tuple[MDP, dict[str, Any]]:
    """Return the problem, and metadata that holds the experiment's title, if any."""
    table: dict[str, Any] = {"problem": source}
    if isinstance(source, str | os.PathLike | Mapping):
        table = normalize_keys(
            source if isinstance(source, Mapping) else read_experiment_file(source)
        )
        table = {"problem": table} if "kind" in table else table
    if "problem" not in table:
        raise InputError('is missing; add a [problem] table, such as kind = "gambler"', "problem")
    mdp = as_problem(table["problem"])
    if not isinstance(mdp, MDP):
        raise InputError(f"{mdp.kind} has no states to solve for; run the oracle policy", "problem")
    valid_keys = LearningExperiment.get_parameter_names()
    for key in table.keys() - valid_keys:
        hint = (
            "move it under [problem]"
            if key in mdp.get_parameter_names()
            else suggest_choice(key, valid_keys)
        )
        raise InputError(f"unknown key; {hint}", key)
    return mdp, {"title": str(table["title"])} if table.get("title") else {}


def _resolve_policy(solver: Solver, options: _SolveOptions) -> Any:
    if options.policy is None:
        return None

    def get_optimal_policy() -> Any:
        if options.horizon:
            raise InputError(
                "the optimal policy is non-stationary with a horizon; omit policy or horizon",
                "policy",
            )
        return solver.get_epsilon_greedy_policy(0) if options.epsilon else solver.optimum.policy

    return solver.soften_policy(
        compute_policy_probabilities(options.policy, solver.model, get_optimal_policy),
        options.epsilon,
    )


def _group_by_state(
    spaces: Spaces, exact: ExactValues
) -> tuple[dict[str, list[str]], dict[str, Any]]:
    states, actions = np.array(spaces.states, object), np.array(spaces.actions, object)
    states, actions = states[spaces.pair_state], actions[spaces.pair_action]
    best: dict[str, list[str]] = {}
    for state, action in zip(states[exact.best], actions[exact.best], strict=True):
        best.setdefault(state, []).append(action)
    policy: dict[str, Any] = {}
    support = exact.policy > 0
    probabilities = exact.policy[support].tolist()
    for state, action, probability in zip(
        states[support], actions[support], probabilities, strict=True
    ):
        if probability > 1 - 1e-15:
            policy[state] = action
        else:
            policy.setdefault(state, {})[action] = probability
    return best, policy
