"""The argument of every figure function."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from tameshi.core.translation import Translate
from tameshi.figures.style import GREY, REFERENCE_STYLE, downsample_indices


@dataclass
class PlotContext:
    """The data to draw and the axes to draw on. A non-empty `label` adds a legend entry."""

    data: xr.Dataset
    """One policy's data if the figure has panels per policy, and otherwise `all_data`."""
    all_data: xr.Dataset
    translate: Translate
    panels: list[Axes] = field(default_factory=list)
    legend: dict[str, Any] = field(default_factory=dict)
    """Legend handles by label, shared by all panels."""
    colorbars: list[tuple[ScalarMappable, str]] = field(default_factory=list)
    """The scale and label of each requested colour bar. Only the first is drawn."""

    @property
    def ax(self) -> Axes:
        return self.panels[0]

    @property
    def has_multiple_runs(self) -> bool:
        return self.data.sizes.get("run", 1) > 1

    @property
    def best_mean(self) -> float:
        return float(self.data.run_best_mean.mean())

    def draw_line(self, ax: Axes, x: Any, y: Any, label: str = "", **style: Any) -> None:
        style.setdefault("marker", "o" * (len(x) == 1))  # a line of one point is invisible
        (handle,) = ax.plot(np.asarray(x), np.asarray(y), **style)
        if label:
            self.legend.setdefault(label, handle)

    def draw_points(self, ax: Axes, x: Any, y: Any, label: str = "", **style: Any) -> None:
        self.draw_line(ax, x, y, label, **{"linestyle": "", "marker": "o"} | style)

    def draw_hline(self, ax: Axes, y: float, label: str = "", **style: Any) -> None:
        handle = ax.axhline(y, **style)
        if label:
            self.legend[label] = handle

    def draw_band(self, ax: Axes, x: Any, low: Any, high: Any, label: str, colour: Any) -> None:
        """`label` is required, since a band of ±σ is easily mistaken for a confidence interval."""
        if not self.has_multiple_runs:
            return
        indices = downsample_indices(len(x))
        x, low, high = (np.asarray(values)[indices] for values in (x, low, high))
        ax.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
        if label not in self.legend:
            self.legend[label] = ax.fill_between([], [], color=GREY, alpha=0.3, linewidth=0)

    def draw_reward_baselines(self, ax: Axes) -> None:
        """Draw the reward per step of the oracle and, if the means are fixed, of random play."""
        data, translate = self.data, self.translate
        if "oracle_reward" in data:
            label = translate("Always the best arm, so far")
            self.draw_line(ax, data.step, data.oracle_reward / data.step, label, **REFERENCE_STYLE)
            return
        self.draw_hline(ax, self.best_mean, translate("Best arm's mean"), **REFERENCE_STYLE)
        mean = float(data.true_mean.mean())
        self.draw_hline(ax, mean, translate("Mean of all arms"), color=GREY, ls=":")

    def format_std_panel(self, ax: Axes) -> None:
        """Start the y axis at 0, and explain the empty panel of a single run."""
        if not self.has_multiple_runs:
            text = self.translate("One run has no spread")
            ax.text(0.5, 0.5, text, ha="center", color=GREY, transform=ax.transAxes)
            ax.set_yticks([])
        ax.set_ylim(bottom=0)
