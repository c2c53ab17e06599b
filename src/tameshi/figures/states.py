"""Figures of the learnt state values and action values, compared with the exact ones."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.patches import Patch, Rectangle

from tameshi.core.errors import InputError
from tameshi.figures.plot_context import PlotContext
from tameshi.figures.style import COLOURS, GREY, get_spaced_indices, truncate_label
from tameshi.measures.learning import get_multiple_action_mask, get_prediction_mask

MAX_LABELLED_STATES, MAX_STATES = 40, 1500
MAX_TABLE_ROWS, MAX_TABLE_COLUMNS = 20, 4


def draw_values(context: PlotContext) -> None:
    ax, translate, is_learnt = context.ax, context.translate, "value" in context.data
    data = context.data.isel(value_episode=-1) if is_learnt else context.data
    states = np.flatnonzero(data.reachable.values)
    if is_sorted := is_learnt and len(states) > MAX_LABELLED_STATES:
        values = data.exact_value.fillna(data.value).values[states]
        states = states[np.argsort(values, kind="stable")]
    data = data.isel(state=states[get_spaced_indices(len(states), MAX_STATES)])
    x = np.arange(data.sizes["state"])
    size = np.clip(150 / len(x), 2, 5)
    if is_learnt:
        label = translate("Learnt, mean over runs")
        context.draw_points(ax, x, data.value, label, color=COLOURS[0], markersize=size)
        if context.has_multiple_runs:
            low, high = data.value - data.value_std, data.value + data.value_std
            bars = ax.vlines(x, low, high, COLOURS[0], alpha=0.3, linewidth=size * 0.6)
            context.legend[translate("Mean ± σ of runs")] = bars
    if data.exact_value.notnull().all():
        style = {"color": COLOURS[1], "marker": "_", "markersize": 2.4 * size, "mew": 1.5}
        context.draw_points(ax, x, data.exact_value, translate("Exact value"), **style)
    label = translate("State, by value") if is_sorted else translate("State")
    _format_state_axis(context, data.state.values, label)
    ax.set_ylabel(translate("Value"))


def _format_state_axis(context: PlotContext, names: Any, label: str) -> None:
    ticks = get_spaced_indices(len(names), len(names) if len(names) <= MAX_LABELLED_STATES else 8)
    labels = [truncate_label(name, 20) for name in names[ticks]]
    rotation: Any = {"rotation": 90, "fontsize": 8} if sum(map(len, labels)) > 40 else {}
    context.ax.set_xticks(ticks, labels, **rotation)
    context.ax.grid(axis="x", visible=False)
    context.ax.set_xlabel(label)


def check_action_choice(data: xr.Dataset) -> None:
    if not get_multiple_action_mask(data).any():
        raise InputError("no state of this problem has more than one action", "figure")


def _select_states_and_actions(data: xr.Dataset) -> tuple[Any, Any]:
    """The indices of the states with several actions, and of the actions available in them."""
    mask = get_multiple_action_mask(data)
    reachable = mask & np.atleast_2d(data.reachable.values).any(axis=0)
    states = np.flatnonzero(reachable if reachable.any() else mask)
    states = states[get_spaced_indices(len(states), MAX_STATES)]
    return states, np.unique(data.pair_action.values[np.isin(data.pair_state, states)])


def draw_actions(context: PlotContext) -> None:
    data = context.data
    states, actions = _select_states_and_actions(data)
    pairs = data.isel(pair=np.flatnonzero(np.isin(data.pair_state, states)))
    rows = np.searchsorted(states, pairs.pair_state)
    columns = np.searchsorted(actions, pairs.pair_action)
    is_small = len(states) <= MAX_TABLE_ROWS and len(actions) <= MAX_TABLE_COLUMNS
    draw_pairs = _draw_action_table if is_small else _draw_action_scatter
    names = data.state.values[states], data.action.values[actions]
    draw_pairs(context, pairs, rows, columns, *names)


def get_actions_panel_size(data: xr.Dataset) -> tuple[float, float]:
    state_count, action_count = map(len, _select_states_and_actions(data))
    if state_count <= MAX_TABLE_ROWS and action_count <= MAX_TABLE_COLUMNS:
        return 1.4 + 1.7 * action_count, 0.8 + 0.3 * state_count
    return 7, 3.4


def _get_action_shares(context: PlotContext, pairs: xr.Dataset) -> tuple[Any, str, str]:
    """How often each action is taken, with its legend label and colour."""
    shares = pairs.get("action_share", pairs.exact_policy).values
    if "action_share" not in pairs or get_prediction_mask(pairs)[0]:
        return shares, context.translate("The policy's choice"), GREY
    return shares, context.translate("Share of runs that rank it best"), COLOURS[0]


def _draw_action_table(
    context: PlotContext, pairs: xr.Dataset, rows: Any, columns: Any, states: Any, actions: Any
) -> None:
    """Write each action's value on a bar of its share, and outline the optimal actions."""
    ax, translate = context.ax, context.translate
    shares, label, colour = _get_action_shares(context, pairs)
    exact, best = pairs.exact_action_value.values, pairs.exact_best.values
    learnt = pairs.action_value.values if "action_value" in pairs else exact * np.nan
    largest = np.nanmax([*abs(exact), *abs(learnt), 1e-300])
    digits = int(np.clip(2 - np.floor(np.log10(largest)), 0, 6))
    outline: Any = {"fill": False, "edgecolor": COLOURS[1], "linewidth": 1.6}
    ax.barh(rows, 0.92 * shares, 0.84, left=columns - 0.46, color=colour, alpha=0.25)
    for row, column, *values, is_best in zip(rows, columns, learnt, exact, best, strict=True):
        texts = [f"{value:z.{digits}f}" for value in values if np.isfinite(value)]
        text = "{}  ({})".format(*texts) if len(texts) == 2 else "".join(texts)
        ax.text(column, row, text, ha="center", va="center", fontsize=9)
        if is_best:
            ax.add_patch(Rectangle((column - 0.46, row - 0.42), 0.92, 0.84, **outline))
    context.legend[label] = Patch(color=colour, alpha=0.25)
    if best.any():
        context.legend[translate("Highest exact value")] = Patch(**outline)
    if not np.isfinite(learnt).any():
        ax.set_xlabel(translate("Exact value"))
    elif np.isfinite(exact).any():
        ax.set_xlabel(translate("Learnt value (exact value)"))
    else:
        ax.set_xlabel(translate("Value"))
    ax.set_xticks(range(len(actions)), [truncate_label(name, 16) for name in actions])
    ax.set_yticks(range(len(states)), [truncate_label(name, 20) for name in states])
    ax.set(xlim=(-0.5, len(actions) - 0.5), ylim=(len(states) - 0.5, -0.5))
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.grid(visible=False)
    ax.spines[:].set_visible(False)


def _draw_action_scatter(
    context: PlotContext, pairs: xr.Dataset, x: Any, y: Any, states: Any, actions: Any
) -> None:
    ax, translate = context.ax, context.translate
    shares, label, colour = _get_action_shares(context, pairs)
    area, best = np.clip(380 / len(states), 2.5, 9) ** 2, pairs.exact_best.values
    visible = shares > 0.02
    ax.scatter(x[visible], y[visible], area * shares[visible], colour, linewidths=0)
    context.draw_points(ax, [], [], label, color=colour)
    if best.any():
        ax.scatter(x[best], y[best], 2 * area, facecolors="none", edgecolors=COLOURS[1], lw=0.7)
        label = translate("Highest exact value")
        context.draw_points(ax, [], [], label, color=COLOURS[1], fillstyle="none")
    ticks = get_spaced_indices(len(actions), 10)
    ax.set_yticks(ticks, [truncate_label(name, 16) for name in actions[ticks]])
    ax.set_ylim(-0.5 - 0.02 * len(actions), 1.02 * len(actions) - 0.5)
    ax.set_ylabel(translate("Action"))
    _format_state_axis(context, states, translate("State"))
