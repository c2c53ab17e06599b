"""Print a command's outcome, and write its files under any `--out`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tameshi.cli import json_output, output
from tameshi.cli.app import OutputOptions
from tameshi.cli.output_files import CHECKPOINT, AnalysisWriter
from tameshi.cli.plugins import use_plugins
from tameshi.experiments.analysis import Analysis


def output_outcome[T](
    outcome: T,
    destination: OutputOptions,
    describe: Callable[[T], Any],
    show: Callable[[T, str], None],
    write: Callable[[T, str], None] | None,
) -> None:
    try:
        if destination.json:
            json_output.print_json(describe(outcome))
        else:
            show(outcome, destination.lang)
    finally:  # a closed pipe must not lose the files
        if write:
            write(outcome, destination.lang)
    if destination.out and not destination.json:
        output.print_output_path(destination.out, destination.lang)


def run_analysis(
    analysis_type: type[Analysis],
    compute: Callable[[], Analysis],
    destination: OutputOptions | None,
    plugins: list[Path] | None = None,
) -> None:
    """Check the output directory, then compute the analysis, print it and write its files."""
    destination = destination or OutputOptions()
    write = AnalysisWriter(destination.out, analysis_type).write if destination.out else None
    with use_plugins(plugins):
        outcome = compute()

    def describe(computed: Analysis) -> Any:
        return computed.describe() | {"findings": computed.findings(destination.lang)}

    output_outcome(outcome, destination, describe, output.print_analysis, write)


def get_runner_arguments(
    workers: int | None, scheduler: str | None, destination: OutputOptions | None
) -> dict[str, Any]:
    """Translate `--workers`, `--scheduler` and `--out` into an analysis's keyword arguments."""
    checkpoint = destination.out / CHECKPOINT if destination and destination.out else None
    return {"workers": workers, "client": scheduler, "checkpoint": checkpoint}
