"""The commands fit, compare, tune, plan and replay. Imports are late, for a fast `--help`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from tameshi.cli.app import (
    ExperimentOverrides,
    LogFormatOptions,
    OutputOptions,
    Plugins,
    Scheduler,
    Workers,
    app,
)
from tameshi.core.errors import InputError

RepeatedOption = Annotated[list[str] | None, Parameter(json_list=False)]


@Parameter(name="*", group=Group("Goal", sort_key=0))
@dataclass(kw_only=True)
class GoalOptions:
    """
    Parameters
    ----------
    exclude
        An arm to leave out. May be repeated.
    minimize
        A lower reward is better, as for a cost; --maximize says that a higher one is. By default
        the reward's name decides.
    """

    exclude: RepeatedOption = None
    minimize: Annotated[bool | None, Parameter(negative="--maximize")] = None


def _collect_options(reading: LogFormatOptions | None, goal: GoalOptions | None) -> dict[str, Any]:
    goal = goal or GoalOptions()
    goals = {"exclude": goal.exclude or [], "minimize": goal.minimize}
    return (reading or LogFormatOptions()).to_dict() | goals


def _get_source(logs: Sequence[Path]) -> Any:
    return logs[0] if len(logs) == 1 else list(logs)


@app.command(sort_key=3)
def fit(
    log: Annotated[list[Path], Parameter(json_list=False)],
    /,
    *,
    control: str | None = None,
    split: str | None = None,
    sequential: bool = False,
    confidence: float = 0.95,
    goal: GoalOptions | None = None,
    reading: LogFormatOptions | None = None,
    destination: OutputOptions | None = None,
) -> None:
    """Read a log, and say which arm wins, by how much, or why none does yet.

    Parameters
    ----------
    log
        A CSV, TSV, xlsx or Parquet file; or several, such as one for each arm.
    control
        The arm that lift is measured against; by default one that is named so, or else the first.
    split
        The planned traffic split, as 50,50 or A=90,B=10, to check the log against.
    sequential
        Widen the intervals so that they stay valid however often you run this during a test.
    confidence
        The confidence level of the intervals and the winner; 0.95 by default.
    """
    from tameshi.analysis.fit import Fit, fit
    from tameshi.cli.analysis_output import run_analysis
    from tameshi.cli.options import parse_split

    arguments = _collect_options(reading, goal) | {"control": control, "sequential": sequential}
    arguments["split"] = None if split is None else parse_split(split)
    run_analysis(
        Fit, lambda: fit(_get_source(log), confidence=confidence, **arguments), destination
    )


@app.command(sort_key=4)
def compare(
    file: Path | None = None,
    /,
    *,
    against: str | None = None,
    precision: float | None = None,
    most_runs: int = 1_000_000,
    confidence: float = 0.95,
    overrides: ExperimentOverrides | None = None,
    destination: OutputOptions | None = None,
    plugin: Plugins = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Say which policies differ, and by how much.

    For example: `tameshi compare --log ads.csv --policy random --policy thompson --steps 28000`

    Parameters
    ----------
    file
        An experiment, a result.nc, or the directory that holds one.
    against
        Compare each policy with this baseline: its label, its kind or its index from 0.
    precision
        Add runs until no interval's half-width exceeds this.
    most_runs
        The maximum number of runs for --precision; 1,000,000 by default.
    confidence
        The probability that all the intervals hold simultaneously; 0.95 by default.
    """
    from tameshi.analysis.compare import Comparison, compare
    from tameshi.cli import options
    from tameshi.cli.analysis_output import get_runner_arguments, run_analysis
    from tameshi.cli.output_files import load_result

    def load_source() -> Any:
        if not (file and (file.is_dir() or file.suffix.lower() == ".nc")):
            return options.build_experiment_table(file, overrides or ExperimentOverrides())
        if overrides and overrides != ExperimentOverrides():
            raise InputError("is a result, whose experiment cannot be changed", str(file))
        return load_result(file)

    arguments = get_runner_arguments(workers, scheduler, destination)
    arguments |= {"confidence": confidence, "precision": precision, "most_runs": most_runs}
    run_analysis(
        Comparison,
        lambda: compare(load_source(), against=against, **arguments),
        destination,
        plugin,
    )


@app.command(sort_key=5)
def tune(
    file: Path | None = None,
    /,
    *,
    search: RepeatedOption = None,
    overrides: ExperimentOverrides | None = None,
    destination: OutputOptions | None = None,
    plugin: Plugins = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Search a policy's parameters for the least regret.

    For example: `tameshi tune --arms 10 --steps 1000 --policy epsilon-greedy`

    Parameters
    ----------
    file
        An experiment. If it has several policies, give the one to tune with --policy.
    search
        A parameter, as epsilon, epsilon=0.01..1 or epsilon=0.01,0.1. May be repeated. By default,
        the parameters that the policy declares for tuning.
    """
    from tameshi.analysis.tune import Tuning, tune
    from tameshi.cli import options
    from tameshi.cli.analysis_output import get_runner_arguments, run_analysis

    def run_tuning() -> Any:
        table = options.build_experiment_table(file, overrides or ExperimentOverrides())
        for key in ("problem", "policy", "steps"):
            if key not in table:
                raise InputError(f"is missing; add it to the file, or give --{key}", key)
        table |= {"search": options.parse_search(search or [])}
        return tune(**table | get_runner_arguments(workers, scheduler, destination))

    run_analysis(Tuning, run_tuning, destination, plugin)


@app.command(sort_key=6)
def plan(
    log: Annotated[list[Path] | None, Parameter(json_list=False)] = None,
    /,
    *,
    rates: Annotated[str | None, Parameter(alias="--arms")] = None,
    std: float | None = None,
    visitors: int,
    days: int,
    delay: str = "0",
    policy: RepeatedOption = None,
    risk: float = 0.05,
    runs: int = 1000,
    seed: int = 0,
    goal: GoalOptions | None = None,
    reading: LogFormatOptions | None = None,
    destination: OutputOptions | None = None,
    plugin: Plugins = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Plan a test: an even split against policies that learn once a day.

    For example: `tameshi plan --rates 1%,2%,3% --visitors 2000 --days 14 --delay 2`

    Parameters
    ----------
    log
        An earlier log, from which each run draws its true rates.
    rates
        In place of a log, each arm's rate, as 0.01,0.02 or 1%,2%.
    std
        For an amount such as revenue, one visitor's standard deviation; --rates are then means.
    visitors
        The number of visitors a day, over all arms.
    days
        The maximum duration of the test.
    delay
        The days until a visitor's outcome is known; or at random, as exponential:mean=2.
    policy
        A policy. May be repeated. By default thompson, top-two-thompson, auto and epsilon-greedy.
    risk
        The maximum probability of declaring a wrong winner; 0.05 by default.
    runs
        The number of simulated tests; 1,000 by default.
    seed
        The random seed; 0 by default.
    """
    from tameshi.analysis.fit import fit
    from tameshi.analysis.plan import Plan, plan
    from tameshi.cli import options
    from tameshi.cli.analysis_output import get_runner_arguments, run_analysis

    if (log is None) == (rates is None):
        raise InputError("give either a log or --rates 0.01,0.02, and not both")
    run_analysis(
        Plan,
        lambda: plan(
            fit(_get_source(log), **_collect_options(reading, goal))
            if log
            else options.parse_rates(rates or ""),
            visitors=visitors,
            days=days,
            std=std,
            delay=options.parse_delay(delay),
            policies=policy and [options.parse_kind(text, "--policy") for text in policy],
            risk=risk,
            runs=runs,
            seed=seed,
            **get_runner_arguments(workers, scheduler, destination),
        ),
        destination,
        plugin,
    )


@app.command(sort_key=7)
def replay(
    log: Path,
    /,
    *,
    policy: Annotated[list[str], Parameter(json_list=False)],
    steps: int | None = None,
    batch: int | None = None,
    delay: str = "0",
    runs: int = 64,
    seed: int = 0,
    confidence: float = 0.95,
    goal: GoalOptions | None = None,
    reading: LogFormatOptions | None = None,
    destination: OutputOptions | None = None,
    plugin: Plugins = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Estimate what policies would have earned, from a log of events.

    For example: `tameshi replay ads.csv --policy thompson --policy fixed:arm=B`

    Parameters
    ----------
    log
        A log with a row for each event, in time order.
    policy
        A policy, as thompson or fixed:arm=B. May be repeated.
    steps
        Stop a learning policy after this many matched rows.
    batch
        The number of matched rows between a policy's updates.
    delay
        The number of matched rows until a reward is observed; or random, as exponential:mean=100.
    runs
        The number of replays of each learning policy; 64 by default.
    seed
        The random seed; 0 by default.
    confidence
        The confidence level of the intervals; 0.95 by default.
    """
    from tameshi.analysis.replay import Replay, replay
    from tameshi.cli import options
    from tameshi.cli.analysis_output import get_runner_arguments, run_analysis

    policies = [options.parse_kind(text, "--policy") for text in policy]
    arguments = get_runner_arguments(workers, scheduler, destination) | _collect_options(
        reading, goal
    )
    arguments |= {"steps": steps, "batch": batch, "delay": options.parse_delay(delay)}
    arguments |= {"runs": runs, "seed": seed, "confidence": confidence}
    run_analysis(
        Replay,
        lambda: replay(log, policies, **arguments),
        destination,
        plugin,
    )
