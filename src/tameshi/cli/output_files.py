"""The files that each command writes under `--out`: results, tables, figures and the report."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from tameshi.core.errors import InputError
from tameshi.core.escaping import escape_cell
from tameshi.core.output_directory import OutputDirectory
from tameshi.experiments.checkpoint import describe_conflict
from tameshi.experiments.description import Experiment
from tameshi.experiments.result import VERSION, Result, load, to_json_text
from tameshi.measures.common import is_bandit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tameshi.analysis.solution import Solution
    from tameshi.experiments.analysis import Analysis

RESULT, SUMMARY, REPORT = "result.nc", "summary.csv", "report.html"
VALUES, TRANSCRIPT, EXACT_TABLE = "values.csv", "transcript.txt", "exact.csv"
CHECKPOINT = ".checkpoint"
MAX_TRANSCRIPTS = 20
FIGURE_SUFFIXES = (".png", ".svg", ".pdf")


def load_result(path: Path) -> Result:
    """Load a result file, or the result.nc in a directory."""
    return load(path / RESULT if path.is_dir() else path)


class ResultWriter:
    """Writes an experiment's result with the named `figures`, or else with all that apply.

    `extra_figures` maps a file's stem to the arguments of `draw_figure`. The report omits them.
    """

    def __init__(
        self,
        path: Path,
        experiment: Experiment,
        figures: list[str] | None,
        extra_figures: dict[str, dict[str, Any]] | None = None,
    ) -> None:
        from tameshi.figures import resolve_study_figure

        self.directory, self.experiment = OutputDirectory(path, "run"), experiment
        self.figures = [
            resolve_study_figure(name, experiment.algorithm_key) for name in figures or ()
        ]
        self.extra_figures = extra_figures or {}

    @contextmanager
    def reserve(self, overwrite: bool) -> Iterator[None]:
        """Check that no file would be lost, and lock the directory against other runs."""
        from tameshi.figures import list_figures

        algorithm_key, result_path = self.experiment.algorithm_key, self.directory.path / RESULT
        figures = *(self.figures or list_figures(algorithm_key)), *self.extra_figures
        tables = (SUMMARY, VALUES, TRANSCRIPT) if algorithm_key == "learner" else (SUMMARY,)
        self.directory.check_names([RESULT, *tables, REPORT, *(f"{name}.png" for name in figures)])
        with self.directory.reserve():
            if not overwrite and (conflict := self._describe_conflict(result_path)):
                raise InputError(
                    f"{self.directory.path} holds {conflict}; "
                    "choose another directory, or add --overwrite",
                    "--out",
                )
            yield

    def write(self, result: Result, lang: str) -> None:
        from tameshi.figures import draw_figure, list_applicable_figures
        from tameshi.reporting.pages import MAX_FIGURES, render_report, select_main_figures

        directory, data = self.directory, result.data
        with directory.lock():
            with directory.write(RESULT) as temporary:
                result.save(temporary)
            directory.remove_files(keep=RESULT)  # they describe an earlier result
            _write_table(directory, SUMMARY, result.summary())
            if not is_bandit(data):
                _write_table(directory, VALUES, result.values())
                indices = range(min(data.sizes["learner"], MAX_TRANSCRIPTS))
                transcripts = (result.transcript(index, lang=lang) for index in indices)
                directory.write_text(TRANSCRIPT, "\n\n".join(transcripts) + "\n")
            figures = {
                name: {"name": name} for name in self.figures or list_applicable_figures(data)
            }
            for stem, arguments in (figures | self.extra_figures).items():
                _write_figure(directory, f"{stem}.png", draw_figure(data, **arguments, lang=lang))
            report_figures = self.figures or select_main_figures(result)[:MAX_FIGURES]
            images = {
                name: (directory.path / f"{name}.png").read_bytes() for name in report_figures
            }
            directory.write_text(REPORT, render_report(result, lang, images))

    def _describe_conflict(self, path: Path) -> str:
        """Describe the result at `path`, or return "" if this experiment repeats or extends it."""
        if not path.exists():
            return ""
        try:
            saved = load(path)
        except InputError as error:
            return f"a {RESULT} that {error.problem.partition(';')[0]}"
        if (version := saved.data.attrs["tameshi_version"]) != VERSION:
            return f"a result from another version of Tameshi, {version}"
        requested = json.loads(to_json_text(self.experiment.describe()))
        conflict = describe_conflict(saved.experiment, requested)
        return conflict and f"the result of {conflict}"


class SolutionWriter:
    """Writes an exact solution. The constructor checks the directory, so call it before solving."""

    def __init__(self, path: Path) -> None:
        from tameshi.figures import list_figures

        self.directory = OutputDirectory(path, "solve")
        figures = (f"exact-{name}.png" for name in list_figures("solution"))
        self.directory.check_names([EXACT_TABLE, *figures])

    def write(self, solution: Solution, lang: str) -> None:
        from tameshi.figures import draw_figure, list_applicable_figures

        with self.directory.lock():
            self.directory.remove_files()
            _write_table(self.directory, EXACT_TABLE, solution.table())
            for name in list_applicable_figures(solution.data):
                figure = draw_figure(solution.data, name, lang=lang)
                _write_figure(self.directory, f"exact-{name}.png", figure)


class AnalysisWriter:
    """Writes an analysis's table and figures. The constructor checks the directory."""

    def __init__(self, path: Path, analysis_class: type[Analysis]) -> None:
        self.directory = OutputDirectory(path, analysis_class.name)
        self.table = f"{analysis_class.name}-table.csv"
        self.figures = analysis_class.figures or (analysis_class.name,)
        self.directory.check_names([self.table, *(f"{name}.png" for name in self.figures)])

    def write(self, analysis: Analysis, lang: str) -> None:
        from tameshi.figures.analyses import draw_figure

        with self.directory.lock():
            _write_table(self.directory, self.table, analysis.summary())
            for name in self.figures:
                _write_figure(self.directory, f"{name}.png", draw_figure(analysis, name, lang=lang))


def write_plot(path: Path, result: Result, name: str, **options: Any) -> None:
    from tameshi.figures import draw_figure

    if path.suffix.lower() not in FIGURE_SUFFIXES:
        raise InputError(f"should end in {', '.join(FIGURE_SUFFIXES)} (got {path.name!r})", "--out")
    directory = OutputDirectory(path.parent, "plot")
    directory.check_names([path.name])
    figure = draw_figure(result.data, name, **options)
    with directory.lock():
        _write_figure(directory, path.name, figure)


def write_report(path: Path, result: Result, lang: str) -> None:
    from tameshi.reporting import render_report

    directory = OutputDirectory(path.parent, "report")
    directory.check_names([path.name])
    html = render_report(result, lang)
    with directory.lock():
        directory.write_text(path.name, html)


def _write_table(directory: OutputDirectory, name: str, table: pd.DataFrame) -> None:
    table = table.reset_index()
    for column in table.select_dtypes(exclude=["number", "bool"]):
        table[column] = table[column].map(str).map(escape_cell)
    with directory.write(name) as temporary:
        table.to_csv(temporary, index=False, encoding="utf-8-sig")  # Excel needs it for Japanese


def _write_figure(directory: OutputDirectory, name: str, figure: Figure) -> None:
    from tameshi.figures.style import DPI

    with directory.write(name) as temporary:
        figure.savefig(temporary, dpi=DPI)
