"""The sentences of a fit: the decision first, then what follows, then the method."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from tameshi.core.formatting import format_lift, format_rounded
from tameshi.core.translation import Translate, format_names, mark_translatable
from tameshi.logs.inference.analysis import MIN_EVENTS, MIN_UNITS, LogInference
from tameshi.logs.inference.checks import Check
from tameshi.logs.vocabulary import classify_heading, is_ad_log
from tameshi.reporting.log_notes import describe_log_reading

if TYPE_CHECKING:
    from tameshi.analysis.fit import Fit

_MAX_USEFUL_GROWTH = 50
_STRATA = {
    "time": mark_translatable("The split changed over time, so arms are compared within periods."),
    "row order": (
        mark_translatable(
            "The split changes down the file, so its rows are taken to be in order of time, "
            "and arms are compared within periods."
        )
    ),
    "segment": mark_translatable(
        "The split differs between segments, so arms are compared within them."
    ),
}


def list_conclusions(fit: Fit, translate: Translate) -> Iterator[str]:
    analysis = fit.analysis
    failed = [check for check in analysis.checks if not check.passed]
    yield (
        _describe_failure(analysis, failed[0], translate)
        if failed
        else _describe_decision(fit, translate)
    )
    if analysis.is_assignment_valid and len(analysis.rivals):
        yield from _describe_next_steps(fit, translate)
        yield from _describe_segments(fit, translate)
    yield from _describe_method(analysis, translate)
    yield from describe_log_reading(fit.reading, translate)


def _describe_decision(fit: Fit, translate: Translate) -> str:
    analysis, names = fit.analysis, fit.analysis.log.names
    if analysis.runner_up is None:
        return translate("There is only one arm, so there is nothing to compare.")
    leader, is_won = analysis.leader, analysis.winner is not None
    reference_arm = (
        fit.control_index if is_won and leader != fit.control_index else analysis.runner_up
    )
    difference, low, high, *ratios = (each[leader] for each in analysis.compare_with(reference_arm))
    if all(map(math.isfinite, ratios)):
        change, low, high = (format_lift(ratio - 1) for ratio in ratios)
    elif analysis.log.is_binary:
        change, low, high = (
            translate("{points:+.2g} points", points=100 * each) for each in (difference, low, high)
        )
    else:
        margin = (high - low) / 2
        change, low, high = (
            "+" * bool(each > 0) + format_rounded(each, margin) for each in (difference, low, high)
        )
    comparison = translate(
        "{metric} {change} against {rival} ({percent:g}% interval {low} to {high})",
        metric=_name_metric(analysis, translate),
        rival=names[reference_arm],
        percent=100 * fit.confidence,
        change=change,
        low=low,
        high=high,
    )
    phrase = (
        mark_translatable("{arm} wins: {comparison}.")
        if is_won
        else mark_translatable("No winner yet: {arm} leads, with {comparison}.")
    )
    return translate(phrase, arm=names[leader], comparison=comparison)


def _name_metric(analysis: LogInference, translate: Translate) -> str:
    log = analysis.log
    if metric := log.reading.get("metric"):
        phrase = (
            mark_translatable("{metric} rate")
            if log.is_binary
            else mark_translatable("mean {metric}")
        )
        return translate(phrase, metric=repr(metric))
    return translate("rate") if log.is_binary else translate("mean")


def _describe_failure(analysis: LogInference, check: Check, translate: Translate) -> str:
    details = check.details
    if check.name == "sample-ratio":
        observed, expected = (
            format_names(
                translate,
                (
                    f"{name} {share:.1%}"
                    for name, share in zip(analysis.log.names, details[key], strict=True)
                ),
            )
            for key in ("observed", "expected")
        )
        return translate(
            "No winner: sample ratio mismatch, with {observed} where {expected} was expected "
            "(p = {p_value:.0e}); check assignment and logging, or give the planned --split.",
            observed=observed,
            expected=expected,
            p_value=max(details["p_value"], 1e-300),
        )
    if check.name == "multiple-exposures":
        return translate(
            "No winner: {share:.1%} of units saw more than one arm, though most kept to one; "
            "check assignment, or remove those units.",
            share=details["share"],
        )
    if check.name == "propensity":
        return translate(
            "No winner: {column!r} does not match how often each arm appears; give the probability "
            "of each row's own arm, or pass --propensity ''.",
            **details,
        )
    if check.name == "confounding":
        return translate(
            "No winner: the split differs by {column!r}, and so does the result; compare within it "
            "with --segment, or pass --segment '' if the arm itself affects it.",
            **details,
        )
    if check.name == "rows-per-unit":
        return translate(
            "No winner: the lead comes from how many rows each unit has, which differs between "
            "arms; remove duplicate rows, or give one row for each unit."
        )
    if check.name == "overlap":
        return translate(
            "No winner: {arms} never ran at the same time as {leader}, so they cannot be compared; "
            "--exclude one of them.",
            arms=format_names(translate, details["arms"]),
            leader=analysis.log.names[analysis.leader],
        )
    return translate(
        "No winner yet: too little data on {arms}, where a comparison needs {units} independent "
        "observations of each arm and {events} each of successes and failures in all.",
        arms=format_names(translate, details["arms"]),
        units=MIN_UNITS,
        events=MIN_EVENTS,
    )


def _describe_next_steps(fit: Fit, translate: Translate) -> Iterator[str]:
    analysis, rows = fit.analysis, fit.rows
    if len(rows) > 2 and (better := analysis.find_better_arms(fit.control_index)):
        phrase = mark_translatable(
            "Clearly better than {control}, allowing for the number of arms: {arms}."
        )
        yield translate(
            phrase, control=fit.control, arms=format_names(translate, rows.index[better])
        )
    if fit.winner is not None or not all(fit.checks.values()):
        return
    if fit.more_pulls is None or fit.more_pulls > _MAX_USEFUL_GROWTH * rows.pulls.sum():
        yield translate(
            "The leading arms are so close that more data is unlikely to separate them."
        )
    elif fit.more_days is None:
        phrase = mark_translatable(
            "If the gap is real, about {pulls:,} further pulls would show it (80% power)."
        )
        yield translate(phrase, pulls=int(float(f"{fit.more_pulls:.2g}")))
    else:
        phrase = mark_translatable(
            "If the gap is real, about {days:,} days more would show it (80% power)."
        )
        yield translate(phrase, days=fit.more_days)


def _describe_segments(fit: Fit, translate: Translate) -> Iterator[str]:
    if not fit.segments:
        return
    winners = [
        translate("{arm} in {segment}", arm=each.winner, segment=name)
        for name, each in fit.segments.items()
        if each.winner is not None
    ]
    if winners:
        phrase = mark_translatable(
            "Winners by segment, allowing for {count:,} segments: {winners}."
        )
        yield translate(phrase, count=len(fit.segments), winners=format_names(translate, winners))
    else:
        yield translate(
            "No segment has a winner, allowing for {count:,} segments.", count=len(fit.segments)
        )


def _describe_method(analysis: LogInference, translate: Translate) -> Iterator[str]:
    log = analysis.log
    if 1 < np.count_nonzero(log.pulls) < len(log.names):
        idle = [name for name, pulls in zip(log.names, log.pulls, strict=True) if not pulls]
        yield translate(
            "Not compared, for lack of traffic: {arms}.", arms=format_names(translate, idle)
        )
    is_designed = is_ad_log(log.reading) or analysis.strata.by or "propensity" in log.extras
    is_checked = any(check.name == "sample-ratio" for check in analysis.checks)
    if analysis.winner is not None and not (is_designed or is_checked):
        yield translate("The split is uneven, and was taken to be intended; --split checks it.")
    metric = log.reading.get("metric")
    if metric and analysis.sign > 0 and classify_heading(metric).role not in ("reward", "amount"):
        yield translate(
            "A higher {metric!r} was taken to be better; if not, add --minimize.", metric=metric
        )
    yield from (translate(_STRATA[factor]) for factor in analysis.strata.by)
    if "propensity" in log.extras:
        yield translate("Rows are weighted by 1 / propensity.")
    if log.unit is not None:
        phrase = mark_translatable(
            "Rows of one {unit!r} are not independent, so uncertainty is clustered by it."
        )
        yield translate(phrase, unit=log.reading["columns"].get("unit", "unit"))
    if log.reading.get("sequential"):
        yield translate("Intervals are sequential: they stay valid however often you look.")
