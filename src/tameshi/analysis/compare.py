"""Compare policies or learners run by run, adding runs until a precision is reached."""

import math
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from tameshi.analysis import tables
from tameshi.core.declaration import FrozenModel
from tameshi.core.translation import Translate, format_study_size
from tameshi.core.values import Number
from tameshi.engine.execution.checkpoint import CheckpointPath, open_checkpoint
from tameshi.engine.execution.runner import Runner
from tameshi.experiments.analysis import Analysis, to_json_records
from tameshi.experiments.description import ExperimentSource, parse_experiment
from tameshi.experiments.description.base import Runs
from tameshi.experiments.result import Result
from tameshi.experiments.simulation import execute_experiment
from tameshi.measures.common import check_confidence, is_bandit
from tameshi.measures.comparison import compute_paired_differences
from tameshi.reporting.conclusions import describe_differences
from tameshi.reporting.log_notes import describe_experiment_log

_MIN_RUNS = 100  # with fewer, the standard deviation is too uncertain to stop on


class _StoppingRule(FrozenModel):
    precision: Annotated[Number, Field(gt=0)] | None = None
    most_runs: Runs

    def choose_run_count(self, run_count: int, max_margin: float) -> int | None:
        """Return the number of runs to try next, or None to stop."""
        if not self.precision or run_count >= self.most_runs:
            return None
        if run_count < _MIN_RUNS:
            return min(_MIN_RUNS, self.most_runs)
        if max_margin <= self.precision:
            return None
        ratio = min(max_margin / self.precision, 1e4)
        return min(math.ceil(1.1 * run_count * ratio**2), self.most_runs)


def compare(
    study: Result | ExperimentSource,
    *,
    against: str | int | None = None,
    confidence: float = 0.95,
    precision: float | None = None,
    most_runs: int = 1_000_000,
    workers: int | None = None,
    client: Any = None,
    checkpoint: CheckpointPath = None,
) -> Comparison:
    """Estimate the differences between policies or learners, paired by run.

    Parameters
    ----------
    study : Result, path or dict
        A result, or an experiment to run.
    against : str or int, optional
        The label, kind or index of a baseline for all the others. By default pairs are compared.
    confidence : float
        The probability that all the intervals hold simultaneously.
    precision : float, optional
        Add runs until no interval's half-width exceeds this.
    most_runs : int
        The maximum number of runs for reaching `precision`.
    workers, client, checkpoint : optional
        As in `run`.

    Returns
    -------
    Comparison
    """
    check_confidence(confidence)
    rule = _StoppingRule(precision=precision, most_runs=most_runs)
    with Runner(workers, client, open_checkpoint(checkpoint, "compare")) as runner:
        if isinstance(study, Result):
            result, description = study, study.experiment
        else:
            experiment = parse_experiment(study)
            result, description = execute_experiment(experiment, runner), dict(experiment)
        while True:
            comparison = Comparison(result, against, confidence, rule.precision)
            run_count = rule.choose_run_count(comparison.runs, comparison.differences.max_margin)
            if run_count is None:
                return comparison
            result = execute_experiment(parse_experiment(description | {"runs": run_count}), runner)


class Comparison(Analysis):
    """A row for each pair, with Bonferroni-corrected intervals. `result` is what was compared."""

    name = "compare"
    create_tables = tables.tabulate_comparison

    def __init__(
        self, result: Result, against: Any, confidence: float, precision: float | None
    ) -> None:
        self.result, self.confidence, self.precision = result, confidence, precision
        self.is_bandit = is_bandit(result.data)
        self.differences = compute_paired_differences(result.data, against, confidence)
        self.rows, self.leader, self.against, self.runs, _ = self.differences

    def format_heading(self, translate: Translate) -> str:
        return format_study_size(translate, self.result.experiment)

    def format_verdicts(self, translate: Translate) -> list[str]:
        return [
            (translate("better") if difference > 0 else translate("worse"))
            if is_clear
            else translate("cannot be told apart")
            for difference, is_clear in zip(self.rows.difference, self.rows.is_clear, strict=True)
        ]

    def iterate_conclusions(self, translate: Translate) -> Iterator[str]:
        yield from describe_experiment_log(self.result.experiment, translate)
        yield from describe_differences(self.differences, translate)
        if self.precision and not self.differences.max_margin <= self.precision:
            yield translate(
                "A precision of ± {precision:g} was not reached in {runs:,} runs; raise most-runs.",
                precision=self.precision,
                runs=self.runs,
            )

    def describe(self) -> dict[str, Any]:
        return {
            "runs": self.runs,
            "confidence": self.confidence,
            "leader": self.leader,
            "comparisons": to_json_records(self.rows),
        }
