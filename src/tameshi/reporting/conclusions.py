"""The conclusions of a result, as a few sentences."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import xarray as xr

from tameshi.core.formatting import format_rounded, format_with_margin
from tameshi.core.translation import Translate, format_names
from tameshi.measures import bandit
from tameshi.measures.common import is_bandit, parse_settings
from tameshi.measures.comparison import (
    MAX_FULLY_PAIRED,
    PairedDifferences,
    compute_paired_differences,
)
from tameshi.measures.learning import get_prediction_mask
from tameshi.reporting.log_notes import describe_experiment_log

if TYPE_CHECKING:
    from tameshi.experiments.result import Result

_MAX_REPORTED_ERRORS = 3


def describe_conclusions(result: Result, translate: Translate) -> Iterator[str]:
    yield from describe_experiment_log(result.experiment, translate)
    if not is_bandit(result.data):
        yield from _describe_learners(result, translate)
    elif result.data.sizes["arm"] == 1:
        yield _describe_best_estimate(result.data, translate)
    else:
        yield from _describe_policies(result.data, translate)


def describe_differences(differences: PairedDifferences, translate: Translate) -> Iterator[str]:
    """Compare each policy with the baseline or, if there is none, the leader with the rest."""
    baseline = differences.baseline
    subject = baseline or differences.leader
    rows = differences.rows.xs(subject, level="second" if baseline else "first")
    for other, row in rows[rows.is_clear].head(MAX_FULLY_PAIRED if baseline else 1).iterrows():
        fields = {
            "first": other if baseline else subject,
            "second": subject if baseline else other,
            "gap": format_with_margin(abs(row.difference), row.high - row.difference),
        }
        if row.difference > 0:
            yield translate("{first} earns {gap} more than {second}.", **fields)
        else:
            yield translate("{first} earns {gap} less than {second}.", **fields)
    if len(indistinguishable := rows.index[~rows.is_clear]):
        yield translate(
            "{first} cannot be told apart from {others} at {runs:,} runs.",
            first=subject,
            others=format_names(translate, indistinguishable),
            runs=differences.run_count,
        )


def _describe_policies(data: xr.Dataset, translate: Translate) -> Iterator[str]:
    """The oracle is the reference for regret, so it is not ranked."""
    kinds = [each["kind"] for each in parse_settings(data)]
    ranked_rows = [row for row, kind in enumerate(kinds) if kind != "oracle"] or [0]
    if len(ranked_rows) < len(kinds):  # selecting copies every array
        data = data.isel(policy=ranked_rows)
    rows = bandit.summarize_policies(data, 0.95)
    label, best = next(rows.nsmallest(1, "regret").iterrows())
    regret = format_with_margin(best.regret, best.regret_high - best.regret)
    if len(rows) > 1:
        yield translate("{policy} has the least regret: {regret}.", policy=label, regret=regret)
    else:
        yield translate("{policy} has a regret of {regret}.", policy=label, regret=regret)
    if "oracle_share" in rows:
        yield translate(
            "It earns {share:.1%} of what always pulling the best arm would.",
            share=best.oracle_share,
        )
    if data.sizes["run"] > 1:
        yield translate(
            "At the last step, {share:.1%} of its runs pull a best arm.", share=best.best_arm_share
        )
    if len(rows) > 1:
        yield from describe_differences(compute_paired_differences(data), translate)


def _describe_best_estimate(data: xr.Dataset, translate: Translate) -> str:
    final = data.isel(arm=0, arm_step=-1)
    bias, std = final.estimate - final.true_mean, final.estimate_std.fillna(0)
    best = final.isel(policy=(bias**2 + std**2).values.argmin())
    return translate(
        "{policy} ends closest to the true mean of {truth:.6g}, at {estimate}.",
        policy=best.policy.item(),
        truth=best.true_mean.item(),
        estimate=format_rounded(best.estimate.item(), best.estimate_std.item() / 10),
    )


def _describe_learners(result: Result, translate: Translate) -> Iterator[str]:
    rows = result.summary()
    control_rows = rows[~get_prediction_mask(result.data)]
    for label, best in control_rows.nlargest(1, "final_return").iterrows():
        fields = {
            "learner": label,
            "earned": format_with_margin(
                best.final_return, best.final_return_high - best.final_return
            ),
        }
        if len(control_rows) > 1:
            yield translate("{learner} earns the most in the end: {earned} an episode.", **fields)
        else:
            yield translate("In the end {learner} earns {earned} an episode.", **fields)
        if math.isfinite(best.optimal_return):
            yield translate(
                "Perfect play, with no exploring, would earn {optimum:z.4g}.",
                optimum=best.optimal_return,
            )
    if len(control_rows) > 1:
        data = result.data.sel(learner=list(control_rows.index))
        yield from describe_differences(compute_paired_differences(data), translate)
    most_accurate = rows.dropna(subset="error").nsmallest(_MAX_REPORTED_ERRORS, "error")
    for label, row in most_accurate.iterrows():
        yield translate(
            "The values of {learner} end {error:.3g} from the exact ones (root mean square).",
            learner=label,
            error=row.error,
        )
