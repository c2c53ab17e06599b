"""The value map of a grid world: each cell's value as a colour, and the policy as arrows."""

import json
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import to_rgba

from tameshi.core.errors import InputError
from tameshi.figures.plot_context import PlotContext
from tameshi.figures.style import BLACK, GREY, create_colour_scale
from tameshi.measures.learning import get_prediction_mask

MAX_CELLS_WITH_VALUES, MAX_CELLS_WITH_LETTERS, MAX_CELLS_WITH_ARROWS = 150, 900, 2500
MIN_ARROW_PROBABILITY = 0.12
PANEL_WIDTH = 5.6
_ARROW_STYLE: Any = {"angles": "xy", "scale_units": "xy", "units": "xy", "scale": 1, "width": 0.035}
_ARROW_STYLE |= {"headwidth": 4.5, "headlength": 4, "headaxislength": 3.6}


def check_grid(data: xr.Dataset) -> None:
    if "board" not in data.attrs:
        raise InputError("this problem is not a grid; draw 'values'", "figure")


def count_panels(data: xr.Dataset) -> int:
    return 2 if "value" in data and data.exact_value.notnull().any() else 1


def get_panel_size(data: xr.Dataset) -> tuple[float, float]:
    lines = json.loads(data.attrs["board"])["lines"]
    cell_size = min(PANEL_WIDTH / len(lines[0]), 4.4 / len(lines), 0.8)
    return max(cell_size * len(lines[0]), 3) + 0.3, max(cell_size * len(lines), 1) + 0.5


def draw_value_map(context: PlotContext) -> None:
    data, all_data, translate = context.data, context.all_data, context.translate
    is_soft = "value" in data and not get_prediction_mask(data)[0] and data.exact_policy.max() < 1
    title = translate("Exact, exploring included") if is_soft else translate("Exact")
    maps = [(title, data.exact_value, data.exact_policy)]
    all_values = [all_data.exact_value]  # all panels share one colour scale
    if "value" in data:
        maps.insert(0, (translate("Learnt"), data.value[-1], data.action_share))
        all_values.append(all_data.value[:, -1])
    visible = np.concatenate([values.values[all_data.reachable.values] for values in all_values])
    scale = create_colour_scale(np.nanmin(visible), np.nanmax(visible))
    context.colorbars.append((scale, translate("Value")))
    for ax, (title, values, policy) in zip(context.panels, maps, strict=False):
        panel = _GridPanel(ax, data, scale, values.values)
        panel.draw_labels()
        panel.draw_arrows(policy.values)
        ax.set_title(title, loc="right", color=GREY)
    if "value" in data:
        note = translate("A longer arrow is chosen more often")
        context.draw_line(context.ax, [], [], note, linestyle="")


class _GridPanel:
    """One panel, coloured by the values of the reachable states."""

    def __init__(self, ax: Axes, data: xr.Dataset, scale: ScalarMappable, values: Any) -> None:
        self.ax, self.data, self.board = ax, data, json.loads(data.attrs["board"])
        self.letters = np.array([list(line) for line in self.board["lines"]])
        reachable = data.reachable.values
        self.values = np.full(self.letters.shape, np.nan)
        self.values[data.row[reachable], data.column[reachable]] = values[reachable]
        colours = scale.to_rgba(self.values)
        colours[np.isnan(self.values)] = to_rgba("#EBEBEB")
        colours[self.letters == "#"] = to_rgba(BLACK)
        luminance = colours[..., :3] @ [0.3, 0.59, 0.11]
        self.text_colours = np.where(luminance < 0.5, "white", BLACK)
        self.shows_values = (
            self.letters.size <= MAX_CELLS_WITH_VALUES and max(self.letters.shape) <= 14
        )
        ax.imshow(colours, interpolation="nearest")
        ax.set(xticks=[], yticks=[])
        ax.spines[:].set_visible(False)

    def draw_labels(self) -> None:
        """Write the map's letters and the values, if the cells are large enough."""
        size = np.clip(90 / max(self.letters.shape), 5, 9)
        if self.letters.size <= MAX_CELLS_WITH_LETTERS:
            for y, x in np.argwhere(~np.isin(self.letters, [".", "F", "#"])):
                offset = 0 if np.isnan(self.values[y, x]) else -0.32
                self._draw_text(x, y, self.letters[y, x], size + 1, offset, offset)
        if self.shows_values:
            largest = np.nanmax(abs(self.values), initial=0) or 1
            digits = int(np.clip(2 - np.floor(np.log10(largest)), 0, 3))
            for y, x in np.argwhere(~np.isnan(self.values)):
                self._draw_text(x, y, f"{self.values[y, x]:z.{digits}f}", size - 1, 0, 0.37)

    def _draw_text(self, x: int, y: int, text: str, size: float, dx: float, dy: float) -> None:
        colour = self.text_colours[y, x]
        self.ax.text(x + dx, y + dy, text, fontsize=size, color=colour, ha="center", va="center")

    def draw_arrows(self, policy: Any) -> None:
        if self.letters.size > MAX_CELLS_WITH_ARROWS:
            return
        data, states = self.data, self.data.pair_state.values
        visible = data.reachable.values[states] & (policy >= MIN_ARROW_PROBABILITY)
        moves = np.array([self.board["moves"][name] for name in data.action.values])
        lengths = np.sqrt(policy[visible]) * (0.33 if self.shows_values else 0.45)
        dy, dx = moves[data.pair_action.values[visible]].T * lengths
        y, x = data.row.values[states[visible]], data.column.values[states[visible]]
        colours = self.text_colours[y, x]
        self.ax.quiver(x, y - 0.1 * self.shows_values, dx, dy, color=colours, **_ARROW_STYLE)
