"""The commands that simulate, solve, plot and list. They import lazily, to keep `--help` fast."""

import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from tameshi.cli.app import (
    OUTPUT,
    ExperimentOption,
    ExperimentOverrides,
    Language,
    OutputOptions,
    Plugins,
    Scheduler,
    Workers,
    app,
)


@app.command(sort_key=0)
def demo(
    *,
    out: Annotated[Path, Parameter(group=OUTPUT, show_default=True)] = Path("tameshi-demo"),
    lang: Language = "en",
    workers: Workers = None,
    overwrite: Annotated[bool, Parameter(group=OUTPUT)] = False,
    json: Annotated[bool, Parameter(group=OUTPUT)] = False,
) -> None:
    """Run the classic experiments at full size, print their tables and write their figures.

    Parameters
    ----------
    out
        The output directory.
    overwrite
        Replace the results of other experiments in that directory.
    json
        Print one JSON object instead of the tables.
    """
    from tameshi.cli.demo import run_demo

    run_demo(out, lang, workers, overwrite, json)


@app.command(sort_key=1)
def run(
    file: Path | None = None,
    /,
    *,
    overrides: ExperimentOverrides | None = None,
    out: Annotated[Path | None, Parameter(group=OUTPUT)] = None,
    figure: Annotated[list[str] | None, Parameter(group=OUTPUT)] = None,
    transcript: Annotated[bool, Parameter(group=OUTPUT)] = False,
    overwrite: Annotated[bool, Parameter(group=OUTPUT)] = False,
    lang: Language = "en",
    json: Annotated[bool, Parameter(group=OUTPUT)] = False,
    plugin: Plugins = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Run an experiment from a TOML file, from options, or from both.

    For example: `tameshi run --arms 0.3,0.5,0.7 --policy ucb1 --policy thompson --steps 1000`

    Parameters
    ----------
    file
        The experiment file. `tameshi example` prints one to start from.
    out
        The directory for result.nc, summary.csv, the figures and report.html. Without it, no file
        is written.
    figure
        Write only this figure. May be repeated.
    transcript
        Also print each learner's first and last few episodes, step by step.
    overwrite
        Replace a different experiment's result or checkpoint in the output directory.
    json
        Print one JSON object instead of the table.
    """
    from tameshi.cli import json_output, options, output
    from tameshi.cli.analysis_output import output_outcome
    from tameshi.cli.output_files import CHECKPOINT, ResultWriter
    from tameshi.cli.plugins import use_plugins
    from tameshi.core.errors import InputError
    from tameshi.experiments import simulation
    from tameshi.experiments.description import parse_experiment
    from tameshi.experiments.result import Result

    def print_output(result: Result, lang: str) -> None:
        output.print_result(result, lang)
        for index in range(result.data.sizes["learner"] if transcript else 0):
            output.print_transcript(result, lang, learner=index)

    if figure and not out:
        raise InputError("requires --out, the directory to write the figure to", "--figure")
    with use_plugins(plugin):
        experiment = parse_experiment(
            options.build_experiment_table(file, overrides or ExperimentOverrides())
        )
    if transcript and (json or experiment.algorithm_key != "learner"):
        raise InputError("is for learners, and cannot be combined with --json", "--transcript")
    writer = ResultWriter(out, experiment, figure) if out else None
    with writer.reserve(overwrite) if writer else nullcontext():
        with redirect_stdout(sys.stderr):  # a user's agent or environment may print
            result = simulation.run(
                experiment,
                workers=workers,
                client=scheduler,
                checkpoint=out and out / CHECKPOINT,
                overwrite=overwrite,
            )
        output_options = OutputOptions(out=out, lang=lang, json=json)
        output_outcome(
            result,
            output_options,
            json_output.serialize_result,
            print_output,
            writer.write if writer else None,
        )


@app.command(sort_key=2)
def solve(
    file: Path | None = None,
    /,
    *,
    problem: ExperimentOption = None,
    policy: str | None = None,
    epsilon: float = 0,
    horizon: int | None = None,
    method: Literal["policy-iteration", "value-iteration"] = "policy-iteration",
    out: Annotated[Path | None, Parameter(group=OUTPUT)] = None,
    lang: Language = "en",
    json: Annotated[bool, Parameter(group=OUTPUT)] = False,
    plugin: Plugins = None,
) -> None:
    """Compute the exact values and optimal actions of a problem with states.

    For example: `tameshi solve --problem gambler:goal=10`

    Parameters
    ----------
    file
        An experiment file. Only its problem is used.
    problem
        The problem, such as gambler:heads=0.4 or gymnasium:id=FrozenLake-v1,options.map_name=8x8.
    policy
        Evaluate this policy instead of solving: uniform, optimal, or an action to take wherever
        it is available.
    epsilon
        The probability of a uniformly random action instead of the policy's.
    horizon
        Solve the finite-horizon problem with this many steps.
    method
        The algorithm. The default is policy-iteration.
    out
        The directory for exact.csv and the figures.
    json
        Print one JSON object instead of the table.
    """
    from tameshi.analysis.solution import solve
    from tameshi.cli import json_output, options, output
    from tameshi.cli.analysis_output import output_outcome
    from tameshi.cli.output_files import SolutionWriter
    from tameshi.cli.plugins import use_plugins
    from tameshi.core.errors import InputError

    if not (file or problem):
        raise InputError("give an experiment file, or --problem gambler")
    write = SolutionWriter(out).write if out else None
    with use_plugins(plugin):
        table = options.read_table_with_problem(file, problem)
        solution = solve(table, policy=policy, epsilon=epsilon, horizon=horizon, method=method)
    output_options = OutputOptions(out=out, lang=lang, json=json)
    output_outcome(
        solution, output_options, json_output.serialize_solution, output.print_solution, write
    )


@app.command(sort_key=20)
def plot(
    result: Path,
    figure: str,
    /,
    *,
    out: Annotated[Path, Parameter(group=OUTPUT)],
    policy: Annotated[list[str] | None, Parameter(json_list=False, alias="--learner")] = None,
    run: int | None = None,
    lang: Language = "en",
) -> None:
    """Draw one figure of a saved result.

    Parameters
    ----------
    result
        A result.nc file, or the directory that contains one.
    figure
        The figure's name. `tameshi list` shows them all.
    out
        The image file to write, ending in .png, .svg or .pdf.
    policy
        Show only the policy or learner with this label, kind or zero-based index. May be repeated.
    run
        Show only the run with this zero-based index.
    """
    from tameshi.cli.output_files import load_result, write_plot

    write_plot(out, load_result(result), figure, policy=policy, run=run, lang=lang)


@app.command(name="list", sort_key=21)
def list_(
    *,
    plugin: Plugins = None,
    markdown: Annotated[bool, Parameter(help="Print Markdown, with formulas and sources.")] = False,
) -> None:
    """Show every problem, policy, learner, figure and example, with its parameters."""
    from tameshi.cli import listing
    from tameshi.cli.plugins import load_plugins

    load_plugins(plugin or [])
    if markdown:
        print(listing.format_markdown())
    else:
        listing.print_catalogue()


@app.command(sort_key=22)
def example(name: str = "three-arms", /) -> None:
    """Print an example experiment file, to save and edit.

    Parameters
    ----------
    name
        The example's name. `tameshi list` shows them all.
    """
    from tameshi.experiments import examples

    sys.stdout.buffer.write(examples.get_path(name).read_bytes())
