"""What a log says about its arms: the winner if there is one, and what to do next."""

import math
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tameshi.analysis import tables
from tameshi.analysis.fit_conclusions import list_conclusions
from tameshi.core.errors import InputError
from tameshi.core.translation import Translate
from tameshi.experiments.analysis import Analysis, to_json_records
from tameshi.experiments.description.log_problem import create_problem
from tameshi.logs.inference.analysis import MIN_UNITS, LogInference, analyze_log
from tameshi.logs.inference.options import split_options
from tameshi.logs.inference.selection import find_control, select_rows
from tameshi.logs.inference.strata import find_period_ends
from tameshi.measures.common import check_confidence

MAX_SEGMENTS = 100
_MAX_DRAWS, _MIN_DRAWS, _DRAWN_MEANS = 20_000, 100, 1_000_000
_EVEN_SHARE = 0.1  # of tomorrow's traffic, so that every arm can still be compared
_MAX_TIME_POINTS, _MAX_ROWS_OVER_TIME = 60, 30_000_000


def fit(log: Any, *, confidence: float = 0.95, **options: Any) -> Fit:
    """Estimate each arm's reward from a log, and name the winner if the evidence is valid.

    Parameters
    ----------
    log
        A CSV, TSV, xlsx or Parquet file, a list of them, or a pandas or Polars frame.
    confidence
        The confidence level of the intervals and of the winner.
    **options
        Columns that are not inferred, such as `arm`, `reward`, `time`, `unit` and `segment`;
        and `control`, `exclude`, `split`, `minimize` and `sequential`.

    Returns
    -------
    Fit
        One row for each arm, with the winner and the checks.

    Examples
    --------
    >>> counts = pd.DataFrame({"ad": ["A", "B"], "views": [4000, 5000], "clicks": [80, 200]})
    >>> fit(counts).winner, fit(counts).summary()["lift"].tolist()
    ('B', [0.0, 1.0])
    """
    check_confidence(confidence)
    reading, settings = split_options(options)
    analysis = analyze_log(log, reading, settings, confidence)
    if len(analysis.log.segment_names) > MAX_SEGMENTS:
        count = len(analysis.log.segment_names)
        raise InputError(f"has {count:,} values; use at most {MAX_SEGMENTS}", "segment")
    return Fit(analysis, find_control(analysis.log, settings.control), confidence)


class Fit(Analysis):
    """A row an arm. `winner` is a name or None. `problem` is for `simulate`, `tune` and `plan`."""

    name = "fit"
    create_tables = tables.tabulate_fit
    starts_with_decision = True
    unprinted_columns = (
        *("total", "difference", "difference_low", "difference_high"),
        *("pooled", "pooled_low", "pooled_high"),
    )

    def __init__(self, analysis: LogInference, control_index: int, confidence: float) -> None:
        log = analysis.log
        self.analysis, self.control_index, self.confidence = analysis, control_index, confidence
        self.problem, self.reading = create_problem(analysis), log.reading
        self.control = log.names[control_index]
        self.winner = None if analysis.winner is None else log.names[analysis.winner]
        self.checks = {check.name: check.passed for check in analysis.checks}
        with np.errstate(all="ignore"):
            columns = {"pulls": log.pulls, "total": log.totals, "mean": log.totals / log.pulls}
        columns |= {"estimate": analysis.estimates.mean, "low": analysis.low, "high": analysis.high}
        columns |= compute_lifts(analysis, control_index) | self._summarize_posterior()
        self.rows = pd.DataFrame(columns, pd.Index(log.names, name="name"))

    @cached_property
    def segments(self) -> dict[str, Fit]:
        """Each segment's own fit. Their intervals hold all together (Bonferroni)."""
        log = self.analysis.log
        if log.segment is None:
            return {}
        masks = {name: log.segment == index for index, name in enumerate(log.segment_names)}
        logs = {name: select_rows(log, mask) for name, mask in masks.items() if mask.any()}
        return {
            name: Fit(self.analysis.restrict(each, len(logs)), self.control_index, self.confidence)
            for name, each in logs.items()
            if each.pulls.any()
        }

    @cached_property
    def more_pulls(self) -> int | None:
        """The further pulls needed for 80% power at the observed effect sizes."""
        analysis = self.analysis
        if self.winner is not None:
            return 0
        if not (analysis.is_assignment_valid and len(analysis.rivals)):
            return None
        growth = analysis.estimate_required_growth()
        if not self.checks["sample-size"]:  # the test itself needs a minimum
            growth = max(growth, 2, MIN_UNITS / max(analysis.log.pulls.min(), 1))
        return math.ceil((growth - 1) * analysis.log.pulls.sum()) if 1 < growth < 1e6 else None

    @cached_property
    def more_days(self) -> int | None:
        """`more_pulls` at the log's own traffic. None if the log has no dates or days."""
        log = self.analysis.log
        is_daily = re.fullmatch(
            r"days?|日|日目|日数", self.reading["columns"].get("time", ""), re.I
        )
        if self.more_pulls is None or log.time is None or not (log.has_dates or is_daily):
            return None
        span, gaps = log.time[-1] - log.time[0], np.diff(log.time)
        last_period = np.median(gaps[gaps > 0]) if span else 1
        return int(np.ceil(self.more_pulls * (span + last_period) / log.pulls.sum()))

    def lift_over_time(self) -> pd.DataFrame:
        """Each arm's lift and difference against the control, from the rows up to each time."""
        log = self.analysis.log
        if log.time is None:
            raise InputError("is missing; name the log's column of dates or periods", "time")
        ends = find_period_ends(log)
        count = min(len(ends), _MAX_TIME_POINTS, max(_MAX_ROWS_OVER_TIME // len(log.arm), 8))
        tables = {}
        for end in ends[np.linspace(len(ends) - 1, 0, count).round().astype(int)[::-1]]:
            if (rows := select_rows(log, slice(end))).pulls.any():
                lifts = compute_lifts(self.analysis.restrict(rows), self.control_index)
                time = (
                    pd.Timestamp(log.time[end - 1], unit="D")
                    if log.has_dates
                    else log.time[end - 1]
                )
                tables[time] = pd.DataFrame(lifts, self.rows.index)
        return pd.DataFrame(pd.concat(tables, names=["time"]))

    def format_heading(self, translate: Translate) -> str:
        return translate(
            "{pulls:,} pulls of {arms:,} arms", pulls=self.rows.pulls.sum(), arms=len(self.rows)
        )

    def iterate_conclusions(self, translate: Translate) -> Iterator[str]:
        return list_conclusions(self, translate)

    def describe(self) -> dict[str, Any]:
        described = self._describe_decision() | {
            "control": self.control,
            "minimize": self.analysis.sign < 0,
            "stratified_by": list(self.analysis.strata.by),
            "more_pulls": self.more_pulls,
            "more_days": self.more_days,
        }
        if self.segments:
            segments = {name: each._describe_decision() for name, each in self.segments.items()}
            described["segments"] = segments
        return described | {"reading": self.reading, "problem": self.problem.describe()}

    def _describe_decision(self) -> dict[str, Any]:
        checks = [
            {"name": check.name, "passed": check.passed} | check.details
            for check in self.analysis.checks
        ]
        return {"arms": to_json_records(self.rows), "winner": self.winner, "checks": checks}

    def _summarize_posterior(self) -> dict[str, Any]:
        analysis, arm_count = self.analysis, self.problem.arm_count
        draws = self.problem.sample_posterior_means(
            np.clip(_DRAWN_MEANS // arm_count, _MIN_DRAWS, _MAX_DRAWS)
        )
        best = draws.max(axis=1, keepdims=True)
        chance_best = ((draws == best) / (draws == best).sum(axis=1, keepdims=True)).mean(axis=0)
        expected_loss = (best - draws).mean(axis=0)
        if analysis.sign < 0:
            draws = analysis.log.invert_reward(draws)
        low, high = np.quantile(
            draws, [(1 - self.confidence) / 2, (1 + self.confidence) / 2], axis=0
        )
        next_share = (1 - _EVEN_SHARE) * chance_best + _EVEN_SHARE / arm_count
        if not analysis.is_assignment_valid:  # the log is no basis for moving traffic
            planned = np.ones(arm_count) if analysis.split is None else analysis.split
            next_share = planned / planned.sum()
        return {"pooled": draws.mean(axis=0), "pooled_low": low, "pooled_high": high} | {
            "chance_best": chance_best,
            "expected_loss": expected_loss,
            "next_share": next_share,
        }


def compute_lifts(analysis: LogInference, control_index: int) -> dict[str, Any]:
    """The relative and the absolute difference of each arm from the control, with intervals."""
    contrasts = analysis.compare_with(control_index)._asdict()
    is_control, columns = np.arange(len(analysis.log.names)) == control_index, {}
    for name, source, origin in (("difference", "difference", 0), ("lift", "ratio", 1)):
        columns[name] = contrasts[source] - origin
        for end in ("_low", "_high"):
            columns[name + end] = np.where(is_control, np.nan, contrasts[source + end] - origin)
    return columns
