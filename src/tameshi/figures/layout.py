"""Lay out a named figure: its panels, title, legend and colour bar."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import xarray as xr
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tameshi.core.declaration import normalize_name
from tameshi.core.errors import InputError, suggest_choice
from tameshi.core.translation import Translate, format_study_size, get_translator
from tameshi.figures.catalogue import (
    FIGURES,
    VARIABLES_BY_STUDY_TYPE,
    Kind,
    list_figures_for_variables,
)
from tameshi.figures.plot_context import PlotContext
from tameshi.figures.style import (
    FONTS,
    RC_PARAMS,
    get_spaced_indices,
    truncate_label,
    truncate_labels,
)
from tameshi.measures.common import get_experiment, is_bandit, resolve_row_indices
from tameshi.measures.one_run import select_run

MAX_PANELS, MAX_PANEL_ROWS = 9, 6
MAX_WIDTH, SINGLE_PANEL_SIZE = 14, (8, 5.4)  # inches


def _resolve_name(name: str) -> str:
    """Return the key of `FIGURES` that matches `name`, ignoring case and separators."""
    for known in FIGURES:
        if normalize_name(known) == normalize_name(str(name)):
            return known
    raise InputError(f"there is no {name!r}; {suggest_choice(name, FIGURES)}", "figure")


def resolve_study_figure(name: str, study_type: str) -> str:
    """Resolve `name`, and check that it applies to a "policy" or "learner" study before it runs."""
    name = _resolve_name(name)
    FIGURES[name].check_variables(VARIABLES_BY_STUDY_TYPE[study_type])
    return name


def list_figures(study_type: str) -> list[str]:
    """The figures that may apply to a "policy" or "learner" study, or to a "solution"."""
    return list_figures_for_variables(VARIABLES_BY_STUDY_TYPE[study_type])


def list_applicable_figures(data: xr.Dataset) -> list[str]:
    data = _rename_learner_dimension(data)
    return [name for name, kind in FIGURES.items() if kind.is_applicable(data)]


def _rename_learner_dimension(data: xr.Dataset) -> xr.Dataset:
    """Figure functions index learners, like policies, by the dimension "policy"."""
    return data.rename(learner="policy") if "learner" in data.dims else data


def draw_figure(
    data: xr.Dataset,
    name: str | None,
    *,
    policy: Any = None,
    run: int | None = None,
    lang: str = "en",
    ax: Axes | None = None,
    new_figure: Callable[..., Figure] = Figure,
) -> Figure:
    """Draw the named figure in `ax`, or else in a figure that `new_figure` creates."""
    dimension, default_name = ("policy", "regret") if is_bandit(data) else ("learner", "values")
    kind, translate = FIGURES[_resolve_name(name or default_name)], get_translator(lang)
    if policy is not None:
        data = data.isel({dimension: resolve_row_indices(data, policy, dimension)})
    data = _rename_learner_dimension(data)
    if run is not None:
        data = select_run(data, run)
    kind.check_dataset(data)
    policy_indices, grid = _arrange_panels(kind, data)
    return compose_figure(
        PlotContext(data, data, translate),
        lambda context: _draw_panels(context, kind, policy_indices),
        _format_title(data, kind.localize(translate).title, translate, run, len(policy_indices)),
        grid,
        ax or new_figure(figsize=_get_figure_size(kind, data, *grid)),
    )


def compose_figure(
    context: PlotContext,
    draw_panels: Callable[[PlotContext], None],
    title: str,
    grid: tuple[int, int],
    target: Figure | Axes,
) -> Figure:
    """Create the panels in `target`, call `draw_panels`, and add the title and the legend."""
    with rc_context(RC_PARAMS):
        if isinstance(target, Figure):
            figure = target
            figure.set_layout_engine("constrained")
            context.panels = list(figure.subplots(*grid, squeeze=False).flat)
            draw_panels(context)
            figure.suptitle(_wrap_title(title, figure.get_figwidth()), fontsize=11)
            _add_legend_below(figure, context.legend)
        else:
            figure = target.get_figure(root=True) or Figure()
            context.panels = _subdivide_axes(target, *grid)
            draw_panels(context)
            _annotate_axes(target, context, title)
        if context.colorbars:
            scale, label = context.colorbars[0]
            parent = target if isinstance(target, Axes) else context.panels
            figure.colorbar(scale, ax=parent, label=label, aspect=30)
    return figure


def _arrange_panels(kind: Kind, data: xr.Dataset) -> tuple[list[int], tuple[int, int]]:
    """Return the indices of the policies to show, and the rows and columns of the panel grid."""
    policy_count = data.sizes["policy"]
    if kind.get_panel_count is None:
        return list(range(policy_count)), (1, 1)
    if (panel_count := kind.get_panel_count(data)) > 1:
        indices = get_spaced_indices(policy_count, MAX_PANEL_ROWS)
        return indices, (len(indices), panel_count)
    indices, max_columns = get_spaced_indices(policy_count, MAX_PANELS), 3
    if kind.get_panel_size:
        max_columns = max(int(MAX_WIDTH / kind.get_panel_size(data)[0]), 1)
    columns = min(2 if len(indices) == 4 else len(indices), max_columns)
    return indices, (math.ceil(len(indices) / columns), columns)


def _get_figure_size(kind: Kind, data: xr.Dataset, rows: int, columns: int) -> tuple[float, float]:
    if kind.get_panel_size:
        width, height = kind.get_panel_size(data)
        return max(width * columns + 1, 8), 1.3 + height * rows
    if rows == columns == 1:
        return SINGLE_PANEL_SIZE
    return max(min(4.2 * columns, 13), 8), 1.3 + rows * (2.8 if columns <= 3 else 2.1)


def _subdivide_axes(ax: Axes, rows: int, columns: int) -> list[Axes]:
    if rows == columns == 1:
        return [ax]
    ax.set_axis_off()
    dx, dy = 1 / columns, 1 / rows
    return [
        ax.inset_axes(((column + 0.2) * dx, 1 - (row + 0.75) * dy, 0.75 * dx, 0.7 * dy))
        for row in range(rows)
        for column in range(columns)
    ]


def _draw_panels(context: PlotContext, kind: Kind, policy_indices: list[int]) -> None:
    """Draw each policy, and remove the unused panels from `context`."""
    data = context.data
    if kind.get_panel_count is None:
        kind.draw(context)
        return
    panel_count, labels = kind.get_panel_count(data), truncate_labels(data.policy.values, 44)
    for position, index in enumerate(policy_indices):
        panels = context.panels[position * panel_count : (position + 1) * panel_count]
        kind.draw(replace(context, data=data.isel(policy=index), panels=panels))
        panels[0].set_title(labels[index] if "entry" in data else "", loc="left")
    while len(context.panels) > len(policy_indices) * panel_count:
        context.panels.pop().set_visible(False)


def _format_title(
    data: xr.Dataset, heading: str, translate: Translate, run: int | None, shown_count: int
) -> str:
    experiment, count = get_experiment(data), data.sizes["policy"]
    if "title" in experiment:
        heading += f" · {truncate_label(experiment['title'], 44)}"
    if run is not None:
        notes = [translate("Run {run}", run=run)]
        if (traced_steps := int(data.step[-1])) < experiment["steps"]:
            notes.append(translate("its first {steps:,} steps", steps=traced_steps))
    else:
        notes = [format_study_size(translate, experiment)] if "runs" in experiment else []
        if is_bandit(data) and _has_random_means(experiment["problem"]) and data.sizes["run"] > 1:
            notes.append(translate("arms drawn anew for each run"))
    if shown_count < count:
        notes.append(translate("{shown} of {count} settings", shown=shown_count, count=count))
    return f"{heading}\n{' · '.join(notes)}".rstrip()


def _wrap_title(title: str, inches: float) -> str:
    """Break lines that are too wide, only at a " · " separator."""
    lines: list[str] = []
    for line in title.split("\n"):
        for index, part in enumerate(line.split(" · ")):
            if index and _get_text_width(joined := f"{lines[-1]} · {part}") <= 11 * inches:
                lines[-1] = joined
            else:
                lines.append(part)
    return "\n".join(lines)


def _get_text_width(text: str) -> int:
    return len(text.encode("shift_jis", "replace"))  # full-width characters count twice


def _has_random_means(problem: dict[str, Any]) -> bool:
    return "trials" in problem or (isinstance(problem.get("arms"), int) and "means" not in problem)


def _annotate_axes(ax: Axes, context: PlotContext, title: str) -> None:
    """Add the title and legend to the caller's axes, which were created without `RC_PARAMS`."""
    policy = ax.get_title("left")
    ax.set_title("", loc="left")
    ax.set_title(f"{title} · {policy}" if policy else title, fontsize=10)
    if legend := context.legend:
        context.panels[-1].legend(legend.values(), legend, fontsize=8)
    tick_labels = *ax.get_xticklabels(), *ax.get_yticklabels()
    for text in (ax.title, ax.xaxis.label, ax.yaxis.label, *tick_labels):
        text.set(fontfamily=FONTS, parse_math=False)


def _add_legend_below(figure: Figure, legend: dict[str, Any]) -> None:
    if legend:
        column_width = 0.075 * max(map(_get_text_width, legend)) + 0.65
        rows = math.ceil(len(legend) / max(int(figure.get_figwidth() / column_width), 1))
        figure.set_figheight(figure.get_figheight() + 0.2 * (rows - 1))
        columns = math.ceil(len(legend) / rows)
        figure.legend(legend.values(), legend, loc="outside lower center", ncols=columns)
