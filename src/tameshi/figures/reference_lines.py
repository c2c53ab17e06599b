"""Theoretical bounds and exact values, drawn on the figures to which they apply."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr

from tameshi.bandits import theory
from tameshi.bandits.catalogue import BUILT_IN_POLICIES, PROBLEMS
from tameshi.bandits.problem import Problem
from tameshi.bandits.problems import Bernoulli
from tameshi.core.declaration import parse_declaration
from tameshi.core.errors import InputError
from tameshi.figures.plot_context import PlotContext
from tameshi.figures.style import BLACK, GREY
from tameshi.measures.common import has_delayed_feedback, parse_settings

# Limits on the exact enumeration, which must be fast enough to run for every figure.
MAX_EXACT_STEPS, MAX_EXACT_STATES, MAX_EXACT_POLICIES = 30, 4000, 7


def draw_regret_references(context: PlotContext) -> None:
    """A bound that would flatten the curves is clipped, and its label gives its final value."""
    data, ax, translate = context.data, context.ax, context.translate
    problem, steps = _parse_problem(data.attrs["experiment"]), data.step.values
    y_max = data_y_max = ax.get_ylim()[1]
    for label, curve, linestyle in _compute_regret_bounds(context, problem):
        if 0 < curve[-1] < 20 * data_y_max:
            if curve[-1] < 2 * data_y_max:
                y_max = max(y_max, 1.05 * curve[-1])
            else:
                label += f" (↑ {curve[-1]:,.0f})"
            context.draw_line(ax, steps, curve, label, color=GREY, ls=linestyle, lw=1.2)
    ax.set_ylim(top=y_max)
    style = {"color": BLACK, "marker": "x", "markersize": 5}
    has_uniform_prior = isinstance(problem, Bernoulli) and not (problem.means or problem.drift)
    if has_uniform_prior and problem.arm_count == 2 and not has_delayed_feedback(data):
        with suppress(InputError):
            regret = 2 / 3 * steps[-1] - theory.bayes_optimal_value(steps[-1])  # E[best mean] = ⅔
            label = translate("Bayes-optimal, exact")
            context.draw_points(ax, steps[-1:], [regret], label, clip_on=False, **style)
    if len(steps) <= MAX_EXACT_STEPS and data.sizes["policy"] <= MAX_EXACT_POLICIES:
        for row in range(data.sizes["policy"]):
            if moments := compute_exact_moments(data.isel(policy=row)):
                regrets = steps * context.best_mean - moments[0]
                context.draw_points(ax, steps, regrets, translate("Exact"), **style)


def _compute_regret_bounds(
    context: PlotContext, problem: Problem
) -> Iterator[tuple[str, Any, str]]:
    """Yield the label, values and line style of each bound that applies."""
    data, translate, steps = context.data, context.translate, context.data.step.values
    with suppress(InputError):
        if len(steps) > MAX_EXACT_STEPS:
            bound = theory.lai_robbins(problem) * np.log(steps)
            yield translate("Lai-Robbins: a floor as t → ∞"), bound, "--"
    with suppress(InputError):
        is_ucb1 = (each["kind"] == "ucb1" and each["alpha"] == 2 for each in parse_settings(data))
        if any(is_ucb1) and not has_delayed_feedback(data):
            yield translate("UCB1's upper bound"), theory.ucb1_bound(problem, steps), ":"


def compute_exact_moments(data: xr.Dataset) -> tuple[Any, Any] | None:
    """The exact mean and variance of one policy's total reward, or None if too costly."""
    (setting,), steps = parse_settings(data), data.step.values
    problem = _parse_problem(data.attrs["experiment"])
    with suppress(InputError):
        if setting["kind"] == "random":
            return theory.random_reward(problem, steps)
        if len(steps) <= MAX_EXACT_STEPS and not has_delayed_feedback(data):
            policy = parse_declaration(setting, BUILT_IN_POLICIES)
            exact = theory.exact_reward(problem, policy, len(steps), MAX_EXACT_STATES)
            return exact["mean"].to_numpy(), exact["variance"].to_numpy()
    return None


@lru_cache(maxsize=1)  # called once per policy
def _parse_problem(experiment_json: str) -> Problem:
    return parse_declaration(json.loads(experiment_json)["problem"], PROBLEMS)
