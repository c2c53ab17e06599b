"""The result of an experiment."""

import json
import os
import re
from dataclasses import dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from tameshi.core.errors import InputError
from tameshi.core.files import check_replaceable, write_text
from tameshi.core.translation import format_study_size, get_translator
from tameshi.experiments.result_file import FORMAT, read_dataset, write_dataset
from tameshi.measures import bandit, expectation, learning
from tameshi.measures.common import is_bandit, resolve_row_indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

VERSION = version("tameshi")
_REPORT_SIGNATURE = re.compile(rb'<footer class="note">[^<]*Tameshi')

RowSelection = str | int | list[str | int] | None
_REPR_COLUMNS = [
    *("total_reward", "regret", "fixed_regret", "discounted_reward"),
    *("best_arm_share", "oracle_share"),
    *("final_return", "exact_return", "error", "best_action_share"),
]


@dataclass(frozen=True, repr=False)
class Html:
    text: str

    def _repr_html_(self) -> str:
        return self.text


class Result:
    """The statistics of every policy or learner over all runs.

    Parameters
    ----------
    data : xarray.Dataset
        All recorded arrays, available as the attribute `data`.
    """

    def __init__(self, data: xr.Dataset) -> None:
        self.data = data

    @property
    def experiment(self) -> dict[str, Any]:
        """The description of the experiment, as a dict that `tameshi.run` accepts."""
        return dict(json.loads(self.data.attrs["experiment"]))

    def summary(self, confidence: float = 0.95) -> pd.DataFrame:
        """Tabulate the final statistics.

        Parameters
        ----------
        confidence : float
            The confidence level of the intervals.

        Returns
        -------
        pandas.DataFrame
            A row for each policy or learner. `_low` and `_high` bound an interval for the mean.
        """
        return (bandit.summarize_policies if is_bandit(self.data) else learning.summarize_learners)(
            self.data, confidence
        )

    def primitive_monte_carlo(self) -> xr.DataArray:
        """Return primitive Monte Carlo's expected total reward with m pulls, for each m."""
        return bandit.compute_primitive_monte_carlo(
            self._require_bandit_data("primitive_monte_carlo")
        )

    def closed_form(self) -> xr.Dataset:
        """Return the exact `mean` and `std` of each arm's estimate under round-robin pulls."""
        return expectation.compute_closed_form(self._require_bandit_data("closed_form"))

    def values(self) -> pd.DataFrame:
        """Tabulate the mean final estimate and the exact value for each learner and state."""
        return learning.get_state_values(self._require_learning_data("values"))

    def action_values(self) -> pd.DataFrame:
        """Tabulate the action values, with the `share` of runs that would take each action."""
        return learning.get_action_values(self._require_learning_data("action_values"))

    def transcript(
        self, learner: str | int = 0, *, episodes: int = 3, steps: int = 20, lang: str = "en"
    ) -> str:
        """List the transitions of the first run's first and last episodes.

        Parameters
        ----------
        learner : str or int
            The learner's label, kind or index.
        episodes : int
            The number of episodes at each end of the run.
        steps : int
            The maximum number of steps shown for an episode.
        lang : {"en", "ja"}
            The language.

        Returns
        -------
        str
        """
        from tameshi.measures.transcript import format_transcript  # Rich is slow to import

        data = self._require_learning_data("transcript")
        row = resolve_row_indices(data, learner, "learner")[0]
        return format_transcript(data, row, episodes, max(steps, 0), get_translator(lang))

    def plot(
        self,
        name: str | None = None,
        *,
        policy: RowSelection = None,
        learner: RowSelection = None,
        run: int | None = None,
        lang: str = "en",
        ax: Axes | None = None,
    ) -> Figure:
        """Draw a figure.

        Parameters
        ----------
        name : str, optional
            A figure that `tameshi list` shows; the main figure by default.
        policy, learner : str, int or list, optional
            The rows to draw, by label, kind or index; all by default.
        run : int, optional
            The index of a single run to draw.
        lang : {"en", "ja"}
            The language.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on; a new figure by default.

        Returns
        -------
        matplotlib.figure.Figure
        """
        selection = learner if policy is None else policy
        return plot(self.data, name, policy=selection, run=run, lang=lang, ax=ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a netCDF file, from which `tameshi.load` reads an equal result.

        Parameters
        ----------
        path : path
            The file to write. An existing file is replaced only if it is a Tameshi result.
        """
        write_dataset(self.data, path)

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
        from tameshi.reporting.conclusions import describe_conclusions

        return list(describe_conclusions(self, get_translator(lang)))

    def report(self, path: str | os.PathLike[str], *, lang: str = "en") -> None:
        """Write one HTML file with the conclusions, the table, the figures and the experiment.

        Parameters
        ----------
        path : path
            The file to write. An existing file is replaced only if it is a Tameshi report.
        lang : {"en", "ja"}
            The language.
        """
        from tameshi.reporting import render_report

        check_replaceable(path, _REPORT_SIGNATURE.search, "report")
        write_text(path, render_report(self, lang))

    def show(self, lang: str = "en") -> Html:
        """Render the table and the main figure for a notebook.

        Parameters
        ----------
        lang : {"en", "ja"}
            The language.

        Returns
        -------
        Html
            An object that Jupyter displays.
        """
        from tameshi.reporting import render_result_preview

        return Html(render_result_preview(self, lang))

    def _repr_html_(self) -> str:
        return self.show().text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Result) and self.data.identical(other.data)

    def __repr__(self) -> str:
        columns = self.summary().filter(_REPR_COLUMNS).dropna(axis="columns", how="all")
        return f"{format_study_size(get_translator('en'), self.experiment)}\n{columns.to_string()}"

    def _require_bandit_data(self, method_name: str) -> xr.Dataset:
        if not is_bandit(self.data):
            raise InputError("is for bandits, and this result is of value learning", method_name)
        return self.data

    def _require_learning_data(self, method_name: str) -> xr.Dataset:
        if is_bandit(self.data):
            raise InputError("is for value learning, and this result is of bandits", method_name)
        return self.data


def plot(data: xr.Dataset, name: str | None, **options: Any) -> Figure:
    from matplotlib import pyplot  # it takes most of a second to import

    from tameshi.figures import draw_figure

    return draw_figure(data, name, new_figure=pyplot.figure, **options)


def to_json_text(value: Any) -> str:
    return json.dumps(value, default=_to_serializable, skipkeys=True)


def _to_serializable(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else repr(value)


def create_attributes(experiment: dict[str, Any], sources: dict[str, str]) -> dict[str, Any]:
    """Return a dataset's provenance. Users' source code is stored as text, and never executed."""
    return {
        "tameshi_format": np.int64(FORMAT),
        "tameshi_version": VERSION,
        "experiment": to_json_text(experiment),
        "policy_sources": json.dumps(sources),
    }


def load(path: str | os.PathLike[str]) -> Result:
    """Read a saved result.

    Parameters
    ----------
    path : path
        A file written by `Result.save` or `tameshi run --out`.

    Returns
    -------
    Result
    """
    return Result(read_dataset(path))
