"""Shared styling: fonts, a colour-blind-safe palette, axis formats and label truncation."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from os.path import commonprefix
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

with mpl.rc_context():  # the import registers its font, but would also change the global default
    import matplotlib_fontja  # noqa: F401

# Okabe and Ito's palette, without its yellow, which is too faint for lines on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
LINE_STYLES = ("-", "--", "-.", ":")
BLACK, GREY = "#222222", "#777777"
REFERENCE_STYLE: Any = {"color": BLACK, "linestyle": "--", "linewidth": 1}
COLORMAP = mpl.colors.ListedColormap(mpl.colormaps["viridis"](np.linspace(0, 0.9, 256)))

DPI = 120
FONTS = ["DejaVu Sans", "IPAexGothic"]  # users' labels may be Japanese in any figure

RC_PARAMS: Any = {
    "font.family": FONTS,
    "font.size": 10,
    "text.parse_math": False,  # "$5 off $10" is a label, not a formula
    "text.usetex": False,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 9),
    "grid.color": "#EBEBEB",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.linewidth": 1.6,
}


def format_step_axis(ax: Axes, steps: Any, label: str, log: bool = False) -> None:
    last = int(steps[-1])
    if log and last >= 50:
        ax.set_xscale("log")
        ax.xaxis.set_minor_locator(NullLocator())
        ax.set_xlim(1, last)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
        ax.set_xlim(0, last if last > 1 else 2)
    ax.xaxis.set_major_formatter(FuncFormatter(_format_count))
    ax.set_xlabel(label)


def _format_count(value: float, _position: int) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= max(size, 1e5):
            return f"{value / size:g}{suffix}"
    return f"{value:,.0f}"


def create_colour_scale(low: float, high: float) -> ScalarMappable:
    return ScalarMappable(Normalize(low, high), COLORMAP)


def truncate_label(label: Any, length: int = 48) -> str:
    """Remove the middle, since the labels of a sweep differ at their ends."""
    text, half = str(label), length // 2
    return text if len(text) <= length else f"{text[: half - 1]}…{text[-half:]}"


def truncate_labels(labels: Iterable[Any], length: int = 48) -> list[str]:
    """Truncate to unique labels. Those that would collide keep their first difference.

    >>> truncate_labels([f"greedy (initial={n}, step_size=0.1, ties=first)" for n in (1, 5)], 30)
    ['greedy…(initial=1,… ties=first)', 'greedy…(initial=5,… ties=first)']
    """
    texts, groups = [str(label) for label in labels], defaultdict(list)
    for text in texts:
        groups[truncate_label(text, length)].append(text)
    prefix_lengths = {key: len(commonprefix(group)) for key, group in groups.items() if group[1:]}  # noqa: RUF071
    unique, head_length, counts = [], length // 5, Counter[str]()
    for text in texts:
        short = truncate_label(text, length)
        start = text.rfind(" ", 0, prefix_lengths.get(short, 0)) + 1
        if short != text and start > head_length:
            short = f"{text[:head_length]}…{truncate_label(text[start:], length - head_length)}"
        counts[short] += 1
        unique.append(short + f" #{counts[short]}" * (counts[short] > 1))
    return unique


def get_spaced_indices(count: int, limit: int) -> list[int]:
    """At most `limit` evenly spaced indices below `count`, including the first and the last."""
    return sorted({round(index) for index in np.linspace(0, count - 1, min(count, limit))})


def downsample_indices(count: int, resolution: int = 600) -> Any:
    """Enough indices below `count` for a smooth curve on either a linear or a log axis."""
    geometric = np.geomspace(1, count, resolution // 3).round().astype(int) - 1
    return np.union1d(get_spaced_indices(count, resolution), geometric)
