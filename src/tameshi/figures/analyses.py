"""The figures of an `Analysis`, which has a table and no dataset."""

from collections.abc import Callable
from typing import Any

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tameshi.core.errors import InputError, suggest_choice
from tameshi.core.translation import get_translator, mark_translatable
from tameshi.figures import intervals, moves, sensitivity, single_run
from tameshi.figures.layout import compose_figure
from tameshi.figures.plot_context import PlotContext

Layout = tuple[tuple[int, int], tuple[float, float]]  # (rows, columns), (width, height) in inches


def _get_row_layout(analysis: Any, panel_count: int = 1) -> Layout:
    return (1, panel_count), (9, 2.4 + 0.28 * min(len(analysis.rows), intervals.MAX_ROWS))


def _get_fit_layout(fit: Any) -> Layout:
    time, (grid, (width, height)) = fit.analysis.log.time, _get_row_layout(fit)
    has_history = time is not None and time[0] < time[-1] and len(fit.rows) > 1
    return ((1, 2), (11, max(height, 4.8))) if has_history else (grid, (width, height))


_FIGURES: dict[str, tuple[str, Callable[[PlotContext, Any], None], Callable[[Any], Layout]]] = {
    "fit": (mark_translatable("Each arm in the log"), intervals.draw_fit, _get_fit_layout),
    "compare": (
        mark_translatable("Differences between policies"),
        intervals.draw_comparison,
        _get_row_layout,
    ),
    "tune": (
        mark_translatable("Regret against the parameters"),
        sensitivity.draw_tuning,
        lambda _: ((1, 1), (8, 5.8)),
    ),
    "plan": (
        mark_translatable("An even split against adaptive policies"),
        intervals.draw_plan,
        lambda _: ((1, 2), (11, 4.8)),
    ),
    "replay": (
        mark_translatable("Policies judged on the log"),
        intervals.draw_replay,
        _get_row_layout,
    ),
    "live": (
        mark_translatable("What the agent has seen"),
        intervals.draw_live_agent,
        lambda agent: _get_row_layout(agent, 2),
    ),
    "choice": (
        mark_translatable("Why this arm"),
        single_run.draw_choice,
        lambda _: ((1, 1), (8, 4.6)),
    ),
    "score": (mark_translatable("You among the policies"), single_run.draw_score, _get_row_layout),
    "match": (mark_translatable("How the games ended"), intervals.draw_match, _get_row_layout),
    "accuracy": (
        mark_translatable("Picking a best move"),
        moves.draw_accuracy,
        lambda _: ((1, 2), (11, 4.8)),
    ),
    "mistakes": (
        mark_translatable("Where primitive Monte Carlo stays wrong"),
        moves.draw_mistakes,
        moves.get_mistakes_layout,
    ),
    "think": (
        mark_translatable("What it thought of each move"),
        moves.draw_move_evaluation,
        moves.get_move_evaluation_layout,
    ),
}


def draw_figure(
    analysis: Any,
    name: str | None = None,
    *,
    lang: str = "en",
    ax: Axes | None = None,
    new_figure: Callable[..., Figure] = Figure,
) -> Figure:
    name, names = name or analysis.name, analysis.figures or [analysis.name]
    if name not in names:
        raise InputError(f"there is no {name!r}; {suggest_choice(name, names)}", "figure")
    (title, draw_panels, get_layout), translate = _FIGURES[name], get_translator(lang)
    grid, size = get_layout(analysis)
    return compose_figure(
        PlotContext(xr.Dataset(), xr.Dataset(), translate),
        lambda context: draw_panels(context, analysis),
        f"{translate(title)}\n{analysis.format_heading(translate)}",
        grid,
        ax or new_figure(figsize=size),
    )
