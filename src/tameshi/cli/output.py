"""Print results, analyses and solutions as text."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from tameshi.cli import terminal
from tameshi.cli.terminal import create_console
from tameshi.core.translation import format_study_size, get_translator
from tameshi.experiments.result import Result
from tameshi.reporting.conclusions import describe_conclusions
from tameshi.reporting.tables import exact, tabulate_result

if TYPE_CHECKING:
    from tameshi.analysis.solution import Solution
    from tameshi.experiments.analysis import Analysis


def print_result(result: Result, lang: str) -> None:
    translate, experiment = get_translator(lang), result.experiment
    heading = filter(None, [experiment.get("title"), format_study_size(translate, experiment)])
    terminal.print_section(
        " · ".join(heading),
        tabulate_result(result, translate),
        describe_conclusions(result, translate),
    )


def print_analysis(analysis: Analysis, lang: str) -> None:
    translate = get_translator(lang)
    sentences = analysis.iterate_conclusions(translate)
    if analysis.starts_with_decision:
        create_console().print(next(sentences), end="\n\n", style="bold", soft_wrap=True)
    terminal.print_section(
        analysis.format_heading(translate), analysis.create_tables(translate), sentences
    )


def print_transcript(result: Result, lang: str, **options: Any) -> None:
    create_console().print("", result.transcript(lang=lang, **options), sep="\n", soft_wrap=True)


def print_solution(solution: Solution, lang: str) -> None:
    translate = get_translator(lang)
    terminal.print_section(
        "",
        exact.tabulate_solution(solution, translate),
        exact.summarize_solution(solution, translate),
    )


def print_output_path(path: Path, lang: str) -> None:
    translate = get_translator(lang)
    create_console().print("\n" + translate("Written to {path}", path=path), soft_wrap=True)
