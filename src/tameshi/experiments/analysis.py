"""The base class of analyses: a table, conclusions, figures, and a JSON description."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from tameshi.core.translation import Translate, get_translator
from tameshi.experiments.result import Html

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from tameshi.reporting.tables.table import DisplayElements


class Analysis:
    """The outcome of `fit`, `compare`, `tune`, `plan`, `replay` or a board game command."""

    name: ClassVar[str]
    figures: ClassVar[tuple[str, ...]] = ()
    """The names of its figures, if it has more than one."""
    unprinted_columns: ClassVar[tuple[str, ...]] = ()
    starts_with_decision: ClassVar[bool] = False
    """Whether its first conclusion is shown above the heading."""
    rows: pd.DataFrame

    def summary(self) -> pd.DataFrame:
        """Return the table. `_low` and `_high`, or `low` and `high`, bound an interval."""
        return self.rows.copy()

    def findings(self, lang: str = "en") -> list[str]:
        """State the main conclusions.

        Parameters
        ----------
        lang : {"en", "ja"}
            The language.

        Returns
        -------
        list of str
            The sentences.
        """
        return list(self.iterate_conclusions(get_translator(lang)))

    def plot(self, name: str | None = None, *, lang: str = "en", ax: Axes | None = None) -> Figure:
        """Draw a figure.

        Parameters
        ----------
        name : str, optional
            One of `figures`; the main figure by default.
        lang : {"en", "ja"}
            The language.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on; a new figure by default.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from matplotlib import pyplot  # it takes most of a second to import

        from tameshi.figures.analyses import draw_figure

        return draw_figure(self, name, lang=lang, ax=ax, new_figure=pyplot.figure)

    def show(self, lang: str = "en") -> Html:
        """Render the table, the conclusions and the figure for a notebook.

        Parameters
        ----------
        lang : {"en", "ja"}
            The language.

        Returns
        -------
        Html
            An object that Jupyter displays.
        """
        from tameshi.reporting import render_analysis_preview

        return Html(render_analysis_preview(self, lang))

    def _repr_html_(self) -> str:
        return self.show().text

    def create_tables(self, translate: Translate) -> DisplayElements:
        raise NotImplementedError

    def format_heading(self, translate: Translate) -> str:
        raise NotImplementedError

    def iterate_conclusions(self, translate: Translate) -> Iterator[str]:
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        """Return the JSON-serializable dict that `--json` prints."""
        raise NotImplementedError

    def __repr__(self) -> str:
        table = self.rows.drop(columns=list(self.unprinted_columns)).to_string(
            float_format="{:.5g}".format, max_rows=60
        )
        conclusions, split = self.findings(), int(self.starts_with_decision)
        return "\n".join(
            [
                *conclusions[:split],
                self.format_heading(get_translator("en")),
                table,
                *conclusions[split:],
            ]
        )


def to_json_records(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """Convert rows to JSON-compatible dicts, with None for NaN."""
    text = json.dumps(rows.reset_index().to_dict("records"))
    return list(json.loads(text, parse_constant=lambda _: None))
