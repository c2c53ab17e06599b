"""Figures of board games: move accuracy, and boards annotated with the value of each move."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, Patch, Rectangle
from matplotlib.ticker import NullLocator, PercentFormatter, StrMethodFormatter

from tameshi.core.translation import mark_translatable
from tameshi.figures.lines import get_line_style
from tameshi.figures.plot_context import PlotContext
from tameshi.figures.style import BLACK, COLOURS, GREY, REFERENCE_STYLE, truncate_label

MAX_BOARDS, _BOARDS_PER_ROW = 30, 6
_OUTCOME_COLOURS = {1.0: "#A9D8F2", 0.5: "#F1F1F1", 0.0: "#F7CDA8"}
_OUTCOME_LABELS = {
    1.0: mark_translatable("Wins under perfect play"),
    0.5: mark_translatable("Draws"),
    0.0: mark_translatable("Loses"),
}


def draw_accuracy(context: PlotContext, accuracy: Any) -> None:
    """The second panel enlarges the top of the first, where the players differ."""
    translate, rows = context.translate, accuracy.rows.reset_index()
    for ax in context.panels:
        for index, (name, player) in enumerate(rows.groupby("player", sort=False)):
            x, label, style = player.playouts, truncate_label(name), get_line_style(index)
            if x.any():
                context.draw_line(ax, x, player.share, label, marker="o", markersize=4, **style)
                ax.fill_between(x, player.low, player.high, color=style["color"], alpha=0.2, lw=0)
            else:
                context.draw_hline(ax, player.share.item(), label, **style)
        label = translate("Primitive Monte Carlo's limit, exact")
        context.draw_hline(ax, accuracy.limit, label, **REFERENCE_STYLE)
        label = translate("A random move, exact")
        context.draw_hline(ax, accuracy.by_chance, label, color=GREY, linestyle=":")
        ax.set(xscale="log", xlabel=translate("Playouts"))
        ax.xaxis.set(major_formatter=StrMethodFormatter("{x:,g}"), minor_locator=NullLocator())
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    context.legend[translate("95% interval for the mean")] = Patch(color=GREY, alpha=0.3, lw=0)
    main_ax, zoom_ax = context.panels
    main_ax.set_ylabel(translate("Positions where it picks a best move"))
    gap = max(1 - accuracy.limit, 0.005)
    zoom_ax.set_ylim(1 - 3 * gap, 1 + 0.15 * gap)
    zoom_ax.set_title(translate("The top, enlarged"), loc="left")


def get_mistakes_layout(accuracy: Any) -> Any:
    count, (rows, columns) = np.clip(len(accuracy.mistakes), 1, MAX_BOARDS), accuracy.game.shape
    grid = math.ceil(count / _BOARDS_PER_ROW), min(count, _BOARDS_PER_ROW)
    cell_size = 1.8 / columns
    return grid, (max(1.95 * grid[1], 8), 1.7 + grid[0] * min(cell_size * rows + 0.3, 3))


def draw_mistakes(context: PlotContext, accuracy: Any) -> None:
    """Each cell shows its exact score under random play, to which the estimates converge."""
    translate, game, count = context.translate, accuracy.game, len(accuracy.mistakes)
    for ax in context.panels:
        ax.set_axis_off()
    for ax, (text, row) in zip(context.panels, accuracy.mistakes.iterrows(), strict=False):
        position = game.parse_position(text)
        perfect_scores = accuracy.solved.get_move_scores(position, "perfect")[0]
        labels = [
            f"{score:.2f}" for score in accuracy.solved.get_move_scores(position, "random")[0]
        ]
        ax.set_title(translate("{mark} to move", mark=row.side), fontsize=8, pad=3)
        _draw_board(context, ax, game.shape, game.get_marks(position)[0], perfect_scores)
        _label_cells(ax, game.shape, game.get_marks(position)[0], labels, 8)
        _outline_moves(context, ax, game.shape, row.picks)
    note = translate("Numbers are exact scores under random play")
    if count > MAX_BOARDS:
        note += " · " + translate("the first {shown} of {count:,}", shown=MAX_BOARDS, count=count)
    context.legend[note if count else translate("There is no such position")] = Patch(visible=False)


def get_move_evaluation_layout(evaluation: Any) -> Any:
    rows, columns = evaluation.game.shape
    cell_size = min(1.5, 11 / max(rows, columns))
    return (1, 1), (max(cell_size * columns + 0.5, 7), cell_size * rows + 1.5)


def draw_move_evaluation(context: PlotContext, evaluation: Any) -> None:
    ax, translate, shape = context.ax, context.translate, evaluation.game.shape
    rows, labels = evaluation.rows.reindex(range(1, evaluation.game.cell_count + 1)), []
    for row in rows.itertuples():
        lines = []
        if not math.isnan(row.estimate):
            lines.append(translate("estimate {score:.2f}", score=row.estimate))
        if row.visits > 0:
            lines.append(translate("{visits:,} visits", visits=int(row.visits)))
        if "perfect" in rows:
            lines.append(translate("true {score:g}", score=row.perfect))
        labels.append("\n".join(lines))
    perfect_scores = rows.get("perfect", rows.visits * np.nan).to_numpy()
    _draw_board(context, ax, shape, evaluation.marks, perfect_scores)
    _label_cells(ax, shape, evaluation.marks, labels, min(9, 75 / max(shape)), show_numbers=True)
    _outline_moves(context, ax, shape, [evaluation.move])


def _draw_board(context: PlotContext, ax: Axes, shape: Any, marks: Any, scores: Any) -> None:
    """Draw the marks, and colour each empty cell by its score under perfect play."""
    for cell, mark in enumerate(marks):
        y, x = divmod(cell, shape[1])
        colour = _OUTCOME_COLOURS.get(scores[cell], "white")
        ax.add_patch(Rectangle((x, y), 1, 1, facecolor=colour, edgecolor=GREY))
        if mark == "O":
            ax.add_patch(Circle((x + 0.5, y + 0.5), 0.27, fill=False, edgecolor=BLACK, linewidth=2))
        elif mark == "X":
            dx, dy = np.array([[1, 3, np.nan, 1, 3], [1, 3, np.nan, 3, 1]]) / 4
            ax.plot(x + dx, y + dy, color=BLACK, linewidth=2)
    if not np.isnan(scores).all():
        for score, label in _OUTCOME_LABELS.items():
            handle = Patch(facecolor=_OUTCOME_COLOURS[score], edgecolor=GREY)
            context.legend[context.translate(label)] = handle
    ax.set(xlim=(-0.02, shape[1] + 0.02), ylim=(shape[0] + 0.02, -0.02), aspect="equal")
    ax.set_axis_off()


def _label_cells(
    ax: Axes, shape: Any, marks: Any, labels: list[str], size: float, show_numbers: bool = False
) -> None:
    for cell, mark in enumerate(marks):
        if mark == ".":
            y, x = divmod(cell, shape[1])
            ax.text(x + 0.5, y + 0.5, labels[cell], ha="center", va="center", fontsize=size)
            if show_numbers:
                ax.text(x + 0.09, y + 0.09, str(cell + 1), va="top", fontsize=size - 1, color=GREY)


def _outline_moves(context: PlotContext, ax: Axes, shape: Any, cell_numbers: Any) -> None:
    for y, x in (divmod(number - 1, shape[1]) for number in cell_numbers):
        outline = Rectangle((x + 0.05, y + 0.05), 0.9, 0.9, fill=False, ec=COLOURS[1], lw=2.2)
        context.legend[context.translate("Its move")] = ax.add_patch(outline)
