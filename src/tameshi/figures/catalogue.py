"""The registry of figures, by name."""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from typing import Any

import xarray as xr

from tameshi.core.errors import InputError
from tameshi.core.translation import Translate, mark_translatable
from tameshi.figures import (
    arms,
    comparison,
    expectation,
    learning,
    spread,
    states,
    sweep,
    value_map,
)
from tameshi.figures.plot_context import PlotContext
from tameshi.measures.bandit import compute_primitive_monte_carlo


@dataclass(frozen=True)
class Kind:
    """The specification of a figure. Add one to `FIGURES` to draw it with `Result.plot`.

    Parameters
    ----------
    title : str
        The figure's title. A user's title and caption are never translated.
    draw : callable
        Takes a `PlotContext`, and draws its `data` on its `panels`.
    caption : str
        How to read the figure, shown below it in a report.
    get_panel_count : callable, optional
        Returns the number of panels per policy. By default all policies share one panel.
    check : callable, optional
        Raises `InputError` if the figure cannot be drawn from the dataset.
    get_panel_size : callable, optional
        Returns the width and height of a panel, in inches.
    required_variable : str
        A dataset variable that identifies the types of study to which the figure applies.
    """

    title: str
    draw: Callable[[PlotContext], None]
    caption: str = ""
    get_panel_count: Callable[[xr.Dataset], int] | None = None
    check: Callable[[xr.Dataset], object] = lambda data: None
    get_panel_size: Callable[[xr.Dataset], tuple[float, float]] | None = None
    required_variable: str = "regret"

    def localize(self, translate: Translate) -> Kind:
        """Translate the title and caption, if the figure is built in."""
        if self not in _BUILT_IN:
            return self
        return replace(self, title=translate(self.title), caption=translate(self.caption))

    def check_dataset(self, data: xr.Dataset) -> None:
        self.check_variables(data)
        self.check(data)

    def check_variables(self, variables: Container[Any]) -> None:
        if self.required_variable not in variables:
            names = ", ".join(list_figures_for_variables(variables))
            raise InputError(f"applies to another type of study; choose from {names}", "figure")

    def is_applicable(self, data: xr.Dataset) -> bool:
        try:
            self.check_dataset(data)
        except InputError:
            return False
        return True


def list_figures_for_variables(variables: Container[Any]) -> list[str]:
    return [name for name, kind in FIGURES.items() if kind.required_variable in variables]


VARIABLES_BY_STUDY_TYPE = {
    "policy": ("regret", "entry"),
    "learner": ("exact_value", "value", "entry"),
    "solution": ("exact_value",),
}

FIGURES = {
    "regret": Kind(
        mark_translatable("Regret"),
        comparison.draw_regret,
        mark_translatable(
            "Reward lost against the best arm. Lower is better, and a flat curve has learnt."
        ),
    ),
    "best-arm-share": Kind(
        mark_translatable("Best-arm share"),
        comparison.draw_best_arm_share,
        mark_translatable(
            "The share of runs that pull a best arm at each step. Early steps get more room."
        ),
    ),
    "oracle-share": Kind(
        mark_translatable("Share of the oracle's reward"),
        comparison.draw_oracle_share,
        mark_translatable(
            "Reward so far, as a share of what always pulling the best arm would have earned."
        ),
        check=comparison.check_positive_oracle,
    ),
    "reward-per-step": Kind(
        mark_translatable("Reward per step"),
        comparison.draw_reward_per_step,
        mark_translatable(
            "The mean of all rewards so far. Good play climbs from the lower line to the upper."
        ),
    ),
    "mean-reward": Kind(
        mark_translatable("Reward at each step"),
        comparison.draw_mean_reward,
        mark_translatable(
            "What each step pays, averaged over runs. The dashed line is the most that is possible."
        ),
    ),
    "best-found": Kind(
        mark_translatable("Probability of identifying the best arm"),
        comparison.draw_best_found,
        mark_translatable("If it had to stop and name the best arm, how often it would be right."),
    ),
    "parameter-study": Kind(
        mark_translatable("Reward against each policy's parameter"),
        sweep.draw_parameter_study,
        mark_translatable(
            "Each curve peaks at its policy's best setting. A broad peak needs less tuning."
        ),
        check=sweep.find_swept_parameter,
    ),
    "best-looking": Kind(
        mark_translatable("True mean of the best-looking arm"),
        comparison.draw_best_looking,
        mark_translatable("What the arm that looks best is truly worth, as the evidence grows."),
    ),
    "primitive-monte-carlo": Kind(
        mark_translatable("Primitive Monte Carlo for every length"),
        comparison.draw_primitive_monte_carlo,
        mark_translatable(
            "Random pulls, and then one pull of the best-looking arm, for every length m."
        ),
        check=compute_primitive_monte_carlo,
    ),
    "total-reward": Kind(
        mark_translatable("Total reward and each arm's part"),
        arms.draw_total_reward,
        mark_translatable("The total against its upper bound, and how much of it each arm paid."),
        lambda _: 1,
    ),
    "pulls": Kind(
        mark_translatable("Pulls per arm"),
        arms.draw_pulls,
        mark_translatable(
            "Where the pulls went. A policy that learns gives most of them to the best arm."
        ),
        lambda _: 1,
    ),
    "estimates": Kind(
        mark_translatable("Estimates against the true means"),
        arms.draw_estimates,
        mark_translatable(
            "Each arm's estimate beside its true mean. Arms that are seldom pulled stay inexact."
        ),
        lambda _: 1,
    ),
    "runs": Kind(
        mark_translatable("Single runs"),
        spread.draw_runs,
        mark_translatable(
            "Each thin line is one run, so this shows how far a run can vary from the mean."
        ),
        lambda _: 1,
        spread.check_traces,
    ),
    "reward-spread": Kind(
        mark_translatable("Spread of reward per step"),
        spread.draw_reward_spread,
        mark_translatable(
            "The mean, the spread over runs, and the two together. The spread shrinks with time."
        ),
        lambda _: 3,
    ),
    "estimate-spread": Kind(
        mark_translatable("Spread of the estimates"),
        arms.draw_estimate_spread,
        mark_translatable(
            "How much each arm's estimate varies from run to run, and how that shrinks."
        ),
        lambda _: 3,
    ),
    "histograms": Kind(
        mark_translatable("Distribution of reward per step"),
        spread.draw_histograms,
        mark_translatable("The runs' rewards per step at a few moments, beside the normal curve."),
        spread.count_histograms,
    ),
    "expectation": Kind(
        mark_translatable("An estimate of the mean"),
        expectation.draw_expectation,
        mark_translatable(
            "Single estimates, with the band that holds most of them and its exact form."
        ),
        lambda data: data.sizes["arm"],
        expectation.check_closed_form,
    ),
    "values": Kind(
        mark_translatable("Value of each state"),
        states.draw_values,
        mark_translatable(
            "Each state's learnt value beside the exact one. The closer, the better."
        ),
        lambda _: 1,
        get_panel_size=lambda _: (6, 3.8),
        required_variable="exact_value",
    ),
    "value-curves": Kind(
        mark_translatable("Values as they are learnt"),
        learning.draw_value_curves,
        mark_translatable(
            "Some states' values as the episodes pass, on their way to the exact ones."
        ),
        lambda _: 1,
        get_panel_size=lambda _: (6, 3.6),
        required_variable="value",
    ),
    "error": Kind(
        mark_translatable("Error of the values"),
        learning.draw_error,
        mark_translatable(
            "The distance from the exact values. A constant step size levels off above 0."
        ),
        check=learning.check_exact_values,
        required_variable="value",
    ),
    "returns": Kind(
        mark_translatable("Return per episode"),
        learning.draw_returns,
        mark_translatable(
            "What an episode earns while learning. Exploring keeps it below the optimum."
        ),
        required_variable="value",
    ),
    "value-map": Kind(
        mark_translatable("Values and policy"),
        value_map.draw_value_map,
        mark_translatable("Colour is a cell's value, and arrows are the moves preferred there."),
        value_map.count_panels,
        value_map.check_grid,
        value_map.get_panel_size,
        required_variable="exact_value",
    ),
    "actions": Kind(
        mark_translatable("Which action to take"),
        states.draw_actions,
        mark_translatable("What each action is thought to be worth, and which one is truly best."),
        lambda _: 1,
        states.check_action_choice,
        states.get_actions_panel_size,
        required_variable="exact_value",
    ),
    "sweep": Kind(
        mark_translatable("The outcome against the swept parameter"),
        sweep.draw_sweep,
        mark_translatable(
            "The final outcome for each value of the parameter, with its uncertainty."
        ),
        check=sweep.find_swept_parameter,
        required_variable="entry",
    ),
}
_BUILT_IN = tuple(FIGURES.values())
