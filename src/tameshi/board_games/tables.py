"""The tables of the board game analyses."""

import math
from typing import Any

from tameshi.core.translation import Translate, mark_translatable
from tameshi.reporting.tables.table import (
    Board,
    DisplayElements,
    create_table,
    format_interval_cells,
)

OUTCOME_NAMES = {
    1.0: mark_translatable("win"),
    0.5: mark_translatable("draw"),
    0.0: mark_translatable("loss"),
}


def create_board(marks: Any, shape: tuple[int, int]) -> Board:
    cells = [str(cell if mark == "." else mark) for cell, mark in enumerate(marks, 1)]
    return Board([cells[first : first + shape[1]] for first in range(0, len(cells), shape[1])])


def tabulate_match(analysis: Any, translate: Translate) -> DisplayElements:
    rows = analysis.rows
    interval = translate("{percent:g}% interval", percent=100 * analysis.confidence)
    columns = {
        translate("End"): analysis.format_outcomes(translate),
        translate("Games"): map("{:,}".format, rows.games),
        translate("Rate"): map("{:.2%}".format, rows.share),
        interval: format_interval_cells(True, rows.low, rows.high),
    }
    if "exact" in rows:
        columns[translate("Exact")] = map("{:.2%}".format, rows.exact)
    yield create_table(columns)


def tabulate_accuracy(analysis: Any, translate: Translate) -> DisplayElements:
    shares = analysis.rows.share
    budgets = sorted(set(shares.index.get_level_values("playouts")) - {0}) or [0]
    columns: dict[str, Any] = {translate("Playouts"): map("{:,}".format, budgets)}
    for name, group in shares.groupby("player", sort=False):
        columns[name] = [f"{group.get((name, budget), group.iloc[0]):.2%}" for budget in budgets]
    yield create_table(columns, text_column_count=0)
    yield translate("Positions where it picks a best move")


def tabulate_move_evaluation(analysis: Any, translate: Translate) -> DisplayElements:
    rows = analysis.rows
    yield create_board(analysis.marks, analysis.game.shape)
    columns: dict[str, Any] = {
        translate("Cell"): [f"{'→ ' * (cell == analysis.move)}{cell}" for cell in rows.index]
    }
    if rows.estimate.notna().any():
        columns[translate("Estimate")] = (
            "–" if math.isnan(x) else f"{x:.3f}" for x in rows.estimate
        )
    if rows.visits.any():
        columns[translate("Visits")] = map("{:,}".format, rows.visits)
    if "perfect" in rows:
        columns[translate("Random play")] = map("{:.3f}".format, rows.random)
        columns[translate("Perfect play")] = (
            translate(OUTCOME_NAMES[score]) for score in rows.perfect
        )
    yield create_table(columns, text_column_count=0)
    yield translate("A win scores 1, a draw ½ and a loss 0.")
