"""Figures of a result. They read only its dataset."""

from tameshi.figures.catalogue import FIGURES
from tameshi.figures.layout import (
    draw_figure,
    list_applicable_figures,
    list_figures,
    resolve_study_figure,
)

__all__ = [
    "FIGURES",
    "draw_figure",
    "list_applicable_figures",
    "list_figures",
    "resolve_study_figure",
]
