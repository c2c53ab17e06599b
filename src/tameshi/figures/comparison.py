"""Figures that compare several bandit policies in one panel."""

import numpy as np
import xarray as xr
from matplotlib.ticker import PercentFormatter

from tameshi.core.errors import InputError
from tameshi.figures.lines import compare
from tameshi.figures.plot_context import PlotContext
from tameshi.figures.reference_lines import draw_regret_references
from tameshi.figures.style import COLOURS, REFERENCE_STYLE, format_step_axis, get_spaced_indices
from tameshi.measures import bandit


def draw_regret(context: PlotContext) -> None:
    label = context.translate("Regret")
    if "oracle_reward" in context.data:
        label = context.translate("Regret, against each step's best")
    compare(context, context.data.regret, label, interval="regret", log=False)
    if context.has_multiple_runs:
        draw_regret_references(context)
    context.ax.set_ylim(bottom=0)


def draw_best_arm_share(context: PlotContext) -> None:
    _draw_proportion(context, "best_arm_share", context.translate("Best-arm share"), log=True)


def draw_best_found(context: PlotContext) -> None:
    _draw_proportion(context, "best_found", context.translate("Share of runs"), log=False)


def _draw_proportion(context: PlotContext, variable: str, label: str, log: bool) -> None:
    compare(context, context.data[variable], label, interval=variable, log=log)
    context.ax.set_ylim(-0.02, 1.02)
    context.ax.yaxis.set_major_formatter(PercentFormatter(1))


def draw_mean_reward(context: PlotContext) -> None:
    """The reward at each step, whereas `draw_reward_per_step` shows the running average."""
    indices = get_spaced_indices(context.data.sizes["step"], 1000)  # more points only add noise
    data, translate = context.data.isel(step=indices), context.translate
    widths = np.diff(data.step, prepend=0)
    rewards = data.total_reward.copy(data=np.diff(data.total_reward, prepend=0) / widths)
    compare(context, rewards, translate("Reward at each step"), log=False)
    best = np.diff(bandit.get_oracle_reward(data), prepend=0) / widths
    context.draw_line(context.ax, data.step, best, translate("Best arm's mean"), **REFERENCE_STYLE)


def draw_oracle_share(context: PlotContext) -> None:
    label = context.translate("Share of the oracle's reward")
    compare(context, bandit.compute_oracle_share(context.data), label)
    context.ax.yaxis.set_major_formatter(PercentFormatter(1))


def check_positive_oracle(data: xr.Dataset) -> None:
    if not bandit.is_oracle_reward_positive(data):
        raise InputError("the oracle's reward is not clearly positive; draw 'regret'", "figure")


def draw_reward_per_step(context: PlotContext) -> None:
    label = context.translate("Reward per step")
    compare(context, context.data.reward_per_step, label, interval="reward_per_step")
    context.draw_reward_baselines(context.ax)


def draw_best_looking(context: PlotContext) -> None:
    compare(context, context.data.best_looking, context.translate("True mean"))
    context.draw_reward_baselines(context.ax)


def draw_primitive_monte_carlo(context: PlotContext) -> None:
    ax, translate = context.ax, context.translate
    totals = bandit.compute_primitive_monte_carlo(context.data)
    label = translate("Primitive Monte Carlo")
    context.draw_line(ax, totals.m, totals / totals.m, label, color=COLOURS[0])
    context.draw_reward_baselines(ax)
    format_step_axis(ax, totals.m, translate("Length of the run, m"), log=True)
    ax.set_ylabel(translate("Reward per step"))
