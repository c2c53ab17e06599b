"""Everything that a log says about its arms, and whether one of them has won."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from tameshi.logs import Log, LogOptions, read_log
from tameshi.logs.inference.checks import Check, check_assignment, parse_split
from tameshi.logs.inference.direction import check_failures_name, find_common_text, should_minimize
from tameshi.logs.inference.estimator import Estimator, Floats
from tameshi.logs.inference.intervals import Contrasts, choose_intervals
from tameshi.logs.inference.options import AnalysisOptions
from tameshi.logs.inference.power import get_required_z, get_sequential_alpha
from tameshi.logs.inference.selection import exclude_arms, find_compared_arms
from tameshi.logs.inference.strata import find_strata

MIN_UNITS = MIN_EVENTS = 20
"""Below these, an interval's own assumptions cannot be trusted."""
_P_VALUE = 0.01
_MIN_EFFECTIVE_UNITS = 10  # heavy users and uneven weights leave fewer than were counted
# The intervals are approximate, so comparisons use only this share of the allowed error.
_SHARE_OF_ALPHA, _CLUSTERED_SHARE_OF_ALPHA = 0.9, 0.8


def prepare_log(source: Any, reading: LogOptions, options: AnalysisOptions) -> Log:
    """Read a log, leave out the excluded arms, and record in its `reading` which way is better."""
    log = exclude_arms(read_log(source, reading), options.exclude)
    failures = log.reading["columns"].get("failures", "")
    if options.minimize is None and "reward" not in log.reading["columns"]:
        check_failures_name(failures)
    metric = log.reading["metric"] or (
        find_common_text(log.names) if log.shape == "columns" else ""
    )
    if should_minimize(metric, options.minimize):
        log.reading["minimize"] = True
    return log


def analyze_log(
    source: Any, reading: LogOptions, options: AnalysisOptions, confidence: float = 0.95
) -> LogInference:
    log, alpha = prepare_log(source, reading, options), 1 - confidence
    if options.sequential:
        log.reading["sequential"] = True
        alpha = get_sequential_alpha(2 * alpha / max(len(log.names), 2), int(log.pulls.sum()))
    return LogInference(
        log, alpha, "minimize" in log.reading, parse_split(options.split, log.names)
    )


class LogInference:
    """Intervals have the two-sided level `alpha`. `split` is the intended share of each arm."""

    def __init__(self, log: Log, alpha: float, minimize: bool, split: Floats | None = None) -> None:
        self.log, self.alpha, self.split = log, alpha, split
        self.parent: LogInference | None = None
        self.sign = -1 if minimize else 1
        self.strata, self._intervals = find_strata(log), choose_intervals(log)
        self._estimator = Estimator(log, self.strata)
        estimates = self._estimator.estimate_arms()
        if len(self.strata.counts) > 1:  # a difference from another arm can overshoot
            bounds = (0, 1) if log.is_binary else (log.reward.min(), log.reward.max())
            estimates = estimates._replace(mean=estimates.mean.clip(*bounds))
        self.estimates = estimates
        with np.errstate(all="ignore"):  # an arm with no rows gives NaN throughout
            self.low, self.high = self._intervals.compute_mean_intervals(estimates, alpha)
        self.leader = int(np.argmax(np.nan_to_num(self.sign * estimates.mean, nan=-np.inf)))
        self.rivals = np.setdiff1d(find_compared_arms(log), self.leader)

    def restrict(self, rows: Log, family_size: int = 1) -> LogInference:
        """The same analysis of some of the rows, as one of `family_size` that must all hold."""
        part = LogInference(
            replace(rows, segment=None, covariates={}),
            self.alpha / family_size,
            self.sign < 0,
            self.split,
        )
        part.parent = self
        return part

    def compare_with(self, reference: int, alpha: float | None = None) -> Contrasts:
        share = _SHARE_OF_ALPHA if self.log.unit is None else _CLUSTERED_SHARE_OF_ALPHA
        with np.errstate(all="ignore"):
            pairs = self._estimator.pair_with(reference)
            return self._intervals.compute_pair_intervals(pairs, share * (alpha or self.alpha))

    def find_better_arms(self, reference: int) -> list[int]:
        """The arms that beat `reference`, with Bonferroni's correction for their number."""
        contrasts = self.compare_with(reference, self.alpha / max(len(self.rivals), 1))
        is_better = contrasts.difference_low > 0 if self.sign > 0 else contrasts.difference_high < 0
        is_better &= self._has_enough_data(reference)
        is_better[reference] = False
        return list(np.flatnonzero(is_better).tolist())

    @cached_property
    def checks(self) -> list[Check]:
        checks = self._assignment_checks.copy()
        if not len(self.rivals):
            return checks
        names, has_rows = np.array(self.log.names, object), self.log.pulls > 0
        has_no_overlap = np.isnan(self._leader_contrasts.difference) & has_rows
        is_small = ~self._has_enough_data(self.leader) & ~has_no_overlap
        is_small &= np.isin(np.arange(len(names)), self.rivals)
        is_small[self.leader] = self._estimator.unit_totals[self.leader] < MIN_UNITS
        if self.strata.by:
            checks.append(
                Check("overlap", not has_no_overlap.any(), {"arms": names[has_no_overlap].tolist()})
            )
        checks.append(Check("sample-size", not is_small.any(), {"arms": names[is_small].tolist()}))
        if self.is_leader_ahead() and (column := self._find_confounder()):
            checks.append(Check("confounding", False, {"column": column}))
        if self.is_leader_ahead() and self._is_lead_from_extra_rows():
            checks.append(Check("rows-per-unit", False))
        return checks

    def _is_lead_from_extra_rows(self) -> bool:
        """Whether the lead comes from more rows for each unit, as after a faulty join."""
        log = self.log
        if log.unit is None or log.trials is not None or "propensity" in log.extras:
            return False
        row_counts = np.bincount(log.unit)[log.unit]
        # With these weights, a unit counts once.
        by_unit = replace(log, extras={"propensity": row_counts / row_counts.max()}, covariates={})
        if not self._loses_lead_in(by_unit):
            return False
        sizes = replace(by_unit, reward=row_counts.astype(float))
        return any(LogInference(sizes, _P_VALUE, each).is_leader_ahead() for each in (False, True))

    def is_leader_ahead(self) -> bool:
        """Of every other arm, whatever the checks say."""
        return bool(len(self.rivals) and (self._margin_ratios > 1).all())

    def _loses_lead_in(self, adjusted_log: Log) -> bool:
        """Whether the leader no longer wins there, and keeps under half of its advantage."""
        adjusted = LogInference(adjusted_log, self.alpha, self.sign < 0)
        before, after = (each.compare_with(self.leader).difference for each in (self, adjusted))
        still_wins = adjusted.leader == self.leader and adjusted.is_leader_ahead()
        return not still_wins and bool((after[self.rivals] / before[self.rivals] < 0.5).any())

    def _find_confounder(self) -> str | None:
        """An unused column within whose values the leader loses its lead."""
        log = self.log
        for name, codes in log.covariates.items() if "propensity" not in log.extras else ():
            pulls, totals = np.bincount(codes, log.trials), np.bincount(codes, log.reward)
            if ((pulls >= 0.05 * pulls.sum()) & (totals == 0)).any():
                continue  # probably part of the outcome, such as the product bought
            if self._loses_lead_in(replace(log, segment=codes, covariates={})):
                return name
        return None

    @property
    def is_assignment_valid(self) -> bool:
        return all(check.passed for check in self._assignment_checks)

    @property
    def design_effect(self) -> float:
        """By what factor repeated units inflate a difference's variance."""
        correlation = self._estimator.pair_with(self.leader).correlation[self.rivals]
        return max(float(self._estimator.design_effect.mean() * (1 - correlation.mean())), 1)

    @cached_property
    def _assignment_checks(self) -> list[Check]:
        if self.parent and not self.parent.is_assignment_valid:
            return self.parent._assignment_checks
        return check_assignment(self.log, self.strata, self.split)

    @cached_property
    def winner(self) -> int | None:
        """The leader, if a two-sided test puts it ahead of every other arm.

        Having to beat all of them already allows for the data having chosen the leader.
        """
        is_valid = all(check.passed for check in self.checks)
        return self.leader if is_valid and self.is_leader_ahead() else None

    @cached_property
    def runner_up(self) -> int | None:
        """The arm that the leader is least clearly ahead of."""
        if not len(self.rivals):
            return None
        return int(self.rivals[np.argmin(np.nan_to_num(self._margin_ratios, nan=-np.inf))])

    def estimate_required_growth(self) -> float:
        """The factor by which the log must grow for 80% power at the observed effect sizes."""
        z = ndtri(1 - self.alpha / 2) * self._margin_ratios.min()
        return max(float(get_required_z(self.alpha) / z) ** 2, 1) if z > 0 else math.inf

    @cached_property
    def _leader_contrasts(self) -> Contrasts:
        return self.compare_with(self.leader)

    @cached_property
    def _margin_ratios(self) -> Floats:
        """The leader's advantage over each rival, in margins of error. Above 1 is significant."""
        difference, low, high, *_ = (each[self.rivals] for each in self._leader_contrasts)
        with np.errstate(all="ignore"):
            return np.asarray(-difference / ((high if self.sign > 0 else low) - difference))

    def _has_enough_data(self, reference: int) -> np.ndarray:
        """Whether each arm and `reference` have enough units each, and enough events together."""
        log, pairs = self.log, self._estimator.pair_with(reference)
        events = np.bincount(
            log.arm, log.reward if log.is_binary else log.reward != 0, len(log.names)
        )
        events = events + events[reference]
        if log.is_binary:
            events = np.minimum(events, log.pulls + log.pulls[reference] - events)
        effective_units = np.minimum(pairs.arms.unit_count, pairs.reference.unit_count)
        units = np.minimum(totals := self._estimator.unit_totals, totals[reference])
        return np.asarray(
            (units >= MIN_UNITS)
            & (effective_units >= _MIN_EFFECTIVE_UNITS)
            & (events >= MIN_EVENTS)
        )
