"""The tables that each analysis shows."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tameshi.core.formatting import format_lift, format_with_margin
from tameshi.core.translation import Translate, mark_translatable
from tameshi.reporting.tables.bandit import create_policy_table
from tameshi.reporting.tables.learning import create_learner_table
from tameshi.reporting.tables.table import (
    MAX_ROWS,
    DisplayElements,
    create_table,
    describe_omitted_rows,
    format_interval_cells,
    format_margin_cells,
    format_percent,
    format_reward_cells,
    format_significant,
)

_MAX_SETTINGS, _MAX_ARMS = 5, 12
_SCORE_HEADINGS = {
    "bound": mark_translatable("Estimate + bonus"),
    "draw": mark_translatable("Draw from the posterior"),
    "rank": mark_translatable("Score"),
}


def tabulate_fit(analysis: Any, translate: Translate) -> DisplayElements:
    rows, is_rate, inference = analysis.rows, analysis.problem.is_binary(), analysis.analysis
    rows = rows.nsmallest(MAX_ROWS, "expected_loss") if len(rows) > MAX_ROWS else rows
    interval = translate("{percent:g}% interval", percent=100 * analysis.confidence)
    format_rewards = partial(format_reward_cells, is_rate, low=rows.low, high=rows.high)
    columns = {translate("Arm"): rows.index, translate("Pulls"): map("{:,}".format, rows.pulls)}
    if is_rate:
        columns[translate("Successes")] = map("{:,.0f}".format, rows.total)
    if inference.strata.by or "propensity" in inference.log.extras:
        columns[translate("As logged")] = format_rewards(rows["mean"])
    columns[translate("Rate") if is_rate else translate("Mean")] = format_rewards(rows.estimate)
    columns[interval] = format_interval_cells(is_rate, rows.low, rows.high)
    yield create_table(columns, optional=[translate("Successes")])
    if len(rows) > 1 and inference.is_assignment_valid:
        columns = {
            translate("Arm"): rows.index,
            **_create_lift_columns(rows, analysis, interval, translate),
            translate("Probability best"): map(_format_probability, rows.chance_best),
            translate("Expected loss"): format_rewards(rows.expected_loss),
            translate("Next share"): map("{:.0%}".format, rows.next_share),
        }
        yield create_table(columns, optional=[translate("Expected loss")])
        yield translate(
            "The last three columns use a prior that pools the arms, so they are cautious."
        )
    yield from describe_omitted_rows(analysis.rows, translate)
    if analysis.segments and inference.is_assignment_valid:
        yield from _tabulate_segments(analysis, interval, translate)


def _create_lift_columns(
    rows: Any, analysis: Any, interval: str, translate: Translate
) -> dict[str, Any]:
    """Lifts, or absolute differences if the control's mean is not positive."""
    format_cells: Any
    if analysis.rows.lift.notna().any():
        heading = translate("Lift over {control}", control=analysis.control)
        format_cells = partial(map, format_lift)
        values, low, high = rows.lift, rows.lift_low, rows.lift_high
    else:
        values, low, high = rows.difference, rows.difference_low, rows.difference_high
        heading = translate("Difference from {control}", control=analysis.control)
        is_rate = analysis.problem.is_binary()
        format_cells = partial(format_reward_cells, is_rate, low=low, high=high)
    bounds = zip(format_cells(low), format_cells(high), strict=True)
    cells = [a if a == "–" else translate("{low} to {high}", low=a, high=b) for a, b in bounds]
    return {heading: format_cells(values.where(low.notna())), interval: cells}


def _tabulate_segments(analysis: Any, interval: str, translate: Translate) -> DisplayElements:
    all_rows = pd.concat({name: segment.rows for name, segment in analysis.segments.items()})
    rows, is_rate = all_rows.head(MAX_ROWS), analysis.problem.is_binary()
    columns = {
        translate("Segment"): rows.index.get_level_values(0),
        translate("Arm"): rows.index.get_level_values(1),
        translate("Pulls"): map("{:,}".format, rows.pulls),
        translate("Estimate"): format_reward_cells(is_rate, rows.estimate, rows.low, rows.high),
        **_create_lift_columns(rows, analysis, interval, translate),
    }
    yield create_table(columns, text_column_count=2)
    yield from describe_omitted_rows(all_rows, translate)
    yield translate("These intervals are widened for the number of segments.")


def _format_probability(probability: float) -> str:
    """Never round to 0% or 100%."""
    return ">99%" if probability > 0.99 else "<1%" if probability < 0.01 else f"{probability:.0%}"


def tabulate_comparison(analysis: Any, translate: Translate) -> DisplayElements:
    if analysis.is_bandit:
        yield create_policy_table(analysis.result, translate)
        yield translate("Bad case is the 5th percentile of runs.")
    else:
        yield create_learner_table(analysis.result, translate)
    heading = translate("Policy") if analysis.is_bandit else translate("Learner")
    rows = analysis.rows.head(MAX_ROWS)
    margins = rows.high - rows.difference
    columns = {
        heading: rows.index.get_level_values(0),
        translate("Against"): rows.index.get_level_values(1),
        translate("Difference"): map(format_with_margin, rows.difference, margins, strict=True),
        translate("Ahead in"): map("{:.0%}".format, rows.ahead_in),
        translate("Verdict"): analysis.format_verdicts(translate)[:MAX_ROWS],
    }
    yield create_table(columns, text_column_count=2, optional=[translate("Ahead in")])
    yield from describe_omitted_rows(analysis.rows, translate)
    yield translate(
        "The intervals hold all together, at {percent:g}%.", percent=100 * analysis.confidence
    )


def tabulate_tuning(analysis: Any, translate: Translate) -> DisplayElements:
    rows = analysis.rows.head(_MAX_SETTINGS)
    columns = {name: rows.index.get_level_values(name) for name in rows.index.names}
    columns[translate("Runs")] = map("{:,}".format, rows.runs)
    columns[translate("Regret in the search")] = format_margin_cells(rows, "regret")
    yield create_table(columns, text_column_count=0)
    held_out = analysis.result.summary()
    columns = {
        translate("On fresh runs"): held_out.index,
        translate("Regret"): format_margin_cells(held_out, "regret"),
        translate("Total reward"): format_margin_cells(held_out, "total_reward"),
    }
    yield create_table(columns)


def tabulate_plan(analysis: Any, translate: Translate) -> DisplayElements:
    rows = analysis.rows
    total = translate("Conversions") if analysis.is_binary else translate("Total reward")
    columns = {
        translate("Policy"): [translate(rows.index[0]), *rows.index[1:]],
        total: map(format_significant, rows.conversions),
        translate("Gain"): format_margin_cells(rows, "gain"),
        translate("Bad case"): map("{:z,.1f}".format, rows.gain_p5),
        translate("If stopped"): map("{:z,.1f}".format, rows.gain_if_stopped),
        translate("Names the best"): map(format_percent, rows.names_best),
        translate("Decided"): map(format_percent, rows.decided),
        translate("Median days"): (
            f"{days:.0f}" if days > 0 else f"> {analysis.test.days}" for days in rows.median_days
        ),
        translate("False winner"): map(format_percent, rows.false_winner),
    }
    yield create_table(columns, optional=[total, translate("If stopped"), translate("Bad case")])
    yield translate("Gain is over an even split. If stopped, a winner gets all later visitors.")
    yield translate("False winner is the share of tests that name one when all arms are equal.")


def tabulate_replay(analysis: Any, translate: Translate) -> DisplayElements:
    rows, is_rate = analysis.rows, analysis.is_binary
    interval = translate("{percent:g}% interval", percent=100 * analysis.confidence)
    columns = {
        translate("Policy"): rows.index,
        translate("Reward per pull"): format_reward_cells(is_rate, rows.value, rows.low, rows.high),
        interval: format_interval_cells(is_rate, rows.low, rows.high),
    }
    if "ips" in rows:
        columns["IPS"] = format_reward_cells(is_rate, rows.ips, rows.low, rows.high)
    columns[translate("Matched")] = map("{:,}".format, rows.matched)
    columns[translate("Effective rows")] = map("{:,.0f}".format, rows.effective_sample_size)
    yield create_table(columns)
    (logged,) = format_reward_cells(is_rate, [analysis.logged], rows.low, rows.high)
    yield translate("The log itself") + f": {logged}"


def tabulate_live_agent(analysis: Any, translate: Translate) -> DisplayElements:
    rows = analysis.rows.head(MAX_ROWS)
    columns = {
        translate("Arm"): rows.index,
        translate("Pulls"): map("{:,}".format, rows.pulls),
        translate("Waiting"): map("{:,}".format, rows.waiting),
        translate("Estimate"): map(format_significant, rows.estimate),
    }
    yield create_table(columns)
    yield from describe_omitted_rows(analysis.rows, translate)


def tabulate_choice(analysis: Any, translate: Translate) -> DisplayElements:
    rows = analysis.rows.assign(is_pulled=np.arange(len(analysis.rows)) == analysis.arm)
    if len(rows) > _MAX_ARMS:
        rows = rows.sort_values(["is_pulled", "score", "chance"], ascending=False).head(_MAX_ARMS)
    columns: dict[str, Any] = {
        translate("Arm"): [f"{name}{' ←' * row.is_pulled}" for name, row in rows.iterrows()],
        translate("Pulls"): map("{:,}".format, rows.pulls),
    }
    if (rows.seen < rows.pulls).any():
        columns[translate("Waiting")] = rows.pulls - rows.seen
    columns[translate("Estimate")] = map(format_significant, rows.estimate)
    if analysis.score_is in _SCORE_HEADINGS and rows.score.notna().any():
        columns[translate(_SCORE_HEADINGS[analysis.score_is])] = map(format_significant, rows.score)
    if analysis.score_is != "draw":
        columns[translate("Probability")] = map(format_percent, rows.chance)
    yield create_table(columns | {translate("True mean"): map(format_significant, rows.true_mean)})
    if omitted_count := len(analysis.rows) - len(rows):
        yield translate("… and {count:,} more", count=omitted_count)


def tabulate_score(analysis: Any, translate: Translate) -> DisplayElements:
    rows = analysis.rows.set_axis([translate(analysis.rows.index[0]), *analysis.rows.index[1:]])
    rows = rows.sort_values("total_reward", ascending=False, kind="stable")
    columns = {
        translate("Player"): rows.index,
        translate("Total reward"): map(format_significant, rows.total_reward),
        translate("Regret"): map(format_significant, rows.regret),
        translate("Usual regret"): map(format_significant, rows.usual_regret),
        translate("Runs that you beat"): map(format_percent, rows.beaten),
    }
    yield create_table(columns)
    yield translate("The last two columns are over all of a policy's runs, and go by regret.")
