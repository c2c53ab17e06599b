"""Search a policy's parameters by successive halving, and score the winner on held-out runs."""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from tameshi.analysis import tables
from tameshi.analysis.final_states import simulate_outcomes
from tameshi.analysis.search import Axis, create_axes
from tameshi.bandits.batch import Batch
from tameshi.bandits.policy import Policy
from tameshi.bandits.state import BLOCK_WIDTH
from tameshi.core.errors import InputError, prefix_errors
from tameshi.core.formatting import format_with_margin
from tameshi.core.sweeps import Setting
from tameshi.core.translation import Translate, format_study_size
from tameshi.engine.execution.checkpoint import CheckpointPath, open_checkpoint
from tameshi.engine.execution.progress import track_progress
from tameshi.engine.execution.runner import Runner
from tameshi.engine.execution.thread_pool import ProgressCallback
from tameshi.experiments.analysis import Analysis, to_json_records
from tameshi.experiments.checkpoint import omit_runs_and_title
from tameshi.experiments.description import parse_bandit_experiment
from tameshi.experiments.description.bandit import BanditExperiment
from tameshi.experiments.result import Result
from tameshi.experiments.simulation import execute_experiment
from tameshi.measures.common import compute_margin_of_error
from tameshi.measures.comparison import compute_paired_differences
from tameshi.reporting.conclusions import describe_differences
from tameshi.reporting.log_notes import describe_experiment_log

Point = tuple[Any, ...]
REDUCTION_FACTOR = 3  # each round keeps a third of the settings, and triples their runs
_ROUND_COUNT = 4
_FIRST_SEARCH_RUN = 2**40  # beyond any experiment's runs, so that those are held out


def tune(
    problem: Any,
    policy: Any,
    *,
    steps: int,
    search: Any = None,
    workers: int | None = None,
    client: Any = None,
    checkpoint: CheckpointPath = None,
    **options: Any,
) -> Tuning:
    """Find the parameters of a policy that give the least regret.

    Parameters
    ----------
    problem : problem, dict or fit
        The bandit.
    policy : policy, str or dict
        The policy, whose parameters are the starting point and the baseline.
    steps : int
        The number of pulls in each run.
    search : dict, list or str, optional
        For up to four parameters, a (low, high) range, a list of values, or None for the default
        range, as in ``{"epsilon": (0.01, 1), "decay": [0.99, 1]}``.
    workers, client, checkpoint : optional
        As in `run`.
    **options
        The other keys of an experiment, such as `runs`, `batch` and `delay`.

    Returns
    -------
    Tuning
    """
    experiment = parse_bandit_experiment(
        {"problem": problem, "policy": policy, "steps": steps} | options
    )
    if len(experiment.policy) > 1:
        raise InputError("should be one policy; tune each in turn", "policy")
    (policy,) = experiment.policy
    axes = create_axes(policy, search, experiment.steps)
    _, baseline = next(policy.expand_sweep())
    points = list(product(*(axis.values for axis in axes)))
    initial_runs = BLOCK_WIDTH * math.ceil(experiment.runs / (8 * BLOCK_WIDTH))
    total_work = experiment.steps * initial_runs * len(points) * (_ROUND_COUNT + 1)
    experiment.check_work(total_work)
    with Runner(workers, client, open_checkpoint(checkpoint, "tune")) as runner:
        with track_progress(total_work, " steps") as report:
            halving = _SuccessiveHalving(experiment, baseline, axes, runner, report)
            leader = halving.select_best(points, initial_runs, _ROUND_COUNT)
            finalists = [leader, *product(*map(Axis.list_neighbours, axes, leader, strict=True))]
            baseline_point = tuple(getattr(baseline, axis.name) for axis in axes)
            if all(map(Axis.contains, axes, baseline_point, strict=True)):
                finalists.append(baseline_point)
            final_runs = initial_runs * REDUCTION_FACTOR**2
            best_point = halving.select_best(finalists, final_runs, _ROUND_COUNT - 1)
        winner = halving.create_policy(best_point).model_copy(update={"label": None})
        held_out = parse_bandit_experiment(dict(experiment) | {"policy": [winner, baseline]})
        result = execute_experiment(held_out, runner)
    return Tuning(winner, axes, best_point, halving.tabulate_regrets(), result)


@dataclass
class _SuccessiveHalving:
    """All settings are evaluated on the same runs, with common random numbers."""

    experiment: BanditExperiment
    baseline: Policy
    axes: list[Axis]
    runner: Runner
    report: ProgressCallback
    regrets: dict[Point, Any] = field(default_factory=dict)

    def create_policy(self, point: Point) -> Policy:
        values = {axis.name: value for axis, value in zip(self.axes, point, strict=True)}
        return type(self.baseline)(**dict(self.baseline) | values)

    def select_best(self, points: list[Point], run_count: int, round_count: int) -> Point:
        points = list(dict.fromkeys(points))
        for _ in range(round_count):
            self._extend_regrets(points, run_count)
            ranking = sorted(points, key=lambda point: self.regrets[point][:run_count].mean())
            points = ranking[: math.ceil(len(points) / REDUCTION_FACTOR)]
            run_count *= REDUCTION_FACTOR
            if len(points) == 1:
                break
        return points[0]

    def _extend_regrets(self, points: list[Point], run_count: int) -> None:
        """Simulate the runs that each point lacks, up to `run_count`."""
        setup = self.experiment.create_setup()
        inputs = omit_runs_and_title(self.experiment.describe())
        finished_counts = {point: len(self.regrets.get(point, ())) for point in points}
        for start in {count for count in finished_counts.values() if count < run_count}:
            pending = [point for point in points if finished_counts[point] == start]
            with prefix_errors("search"):
                candidates = [Setting("", 0, self.create_policy(point)) for point in pending]
                for setting in candidates:  # validated here, so that an error names `search`
                    setup.specialize_policy(setting.declaration)
            runs = range(_FIRST_SEARCH_RUN + start, _FIRST_SEARCH_RUN + run_count)
            outcomes = simulate_outcomes(
                self.runner, setup, candidates, runs, _compute_final_regret, inputs, self.report
            )
            for point, regrets in zip(pending, outcomes, strict=True):
                self.regrets[point] = np.append(self.regrets.get(point, ()), regrets)

    def tabulate_regrets(self) -> pd.DataFrame:
        statistics = [(len(each), each.mean(), each.std(ddof=1)) for each in self.regrets.values()]
        run_count, mean, std = map(np.array, zip(*statistics, strict=True))
        half_width = compute_margin_of_error(std, run_count, 0.95)
        columns = {
            "runs": run_count,
            "regret": mean,
            "regret_low": mean - half_width,
            "regret_high": mean + half_width,
        }
        names = [axis.name for axis in self.axes]
        index = pd.MultiIndex.from_tuples(list(self.regrets), names=names)
        return pd.DataFrame(columns, index).sort_values(["runs", "regret"], ascending=[False, True])


def _compute_final_regret(batch: Batch) -> Generator[int, None, Any]:
    state = batch.create_state()
    for step_range in batch.advance_unrecorded(state):
        yield len(step_range) * len(batch.runs)
    return batch.read_by_run(state.runs["regret"])


class Tuning(Analysis):
    """`best` is the winning policy. `result` holds it and the given policy on held-out runs.

    The table has every setting tried. The winner's regret there is biased low by its selection.
    """

    name = "tune"
    create_tables = tables.tabulate_tuning

    def __init__(
        self, best: Policy, axes: list[Axis], point: Point, rows: pd.DataFrame, result: Result
    ) -> None:
        self.best, self.axes, self.point, self.rows, self.result = best, axes, point, rows, result

    def format_heading(self, translate: Translate) -> str:
        tried = translate("{count:,} settings of {kind}", count=len(self.rows), kind=self.best.kind)
        return f"{tried} · {format_study_size(translate, self.result.experiment)}"

    def iterate_conclusions(self, translate: Translate) -> Iterator[str]:
        yield from describe_experiment_log(self.result.experiment, translate)
        winner, pairs = self.result.summary().iloc[0], list(zip(self.axes, self.point, strict=True))
        yield translate(
            "The winner is {setting}. On fresh runs its regret is {regret}.",
            setting=", ".join(f"{axis.name}={value}" for axis, value in pairs),
            regret=format_with_margin(winner.regret, winner.regret_high - winner.regret),
        )
        differences = compute_paired_differences(self.result.data, against=1)
        yield from describe_differences(differences, translate)
        for axis, value in pairs:
            if axis.is_extendable_at(value, self.best):
                yield translate(
                    "{name} is at the end of its range; try a wider one.", name=axis.name
                )

    def describe(self) -> dict[str, Any]:
        winner, baseline = to_json_records(self.result.summary().rename_axis("label"))
        return {
            "best": self.best.describe(),
            "fresh": winner,
            "given": baseline,
            "settings": to_json_records(self.rows),
        }
