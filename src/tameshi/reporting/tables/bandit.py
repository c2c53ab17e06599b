"""The tables of a bandit result."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from tameshi.bandits.catalogue import POLICIES
from tameshi.core.errors import InputError
from tameshi.core.formatting import format_rounded
from tameshi.core.translation import Translate
from tameshi.reporting.tables.table import (
    DisplayElements,
    Table,
    create_table,
    format_margin_cells,
    format_percent,
    format_significant,
)

if TYPE_CHECKING:
    from tameshi.experiments.result import Result

MAX_ARM_ROWS = 12
_RUN_LENGTHS = (1, 2, 3, 4, 5, 10, 100, 1000, 10_000)


def tabulate_bandit_result(result: Result, translate: Translate) -> DisplayElements:
    data = result.data
    if data.sizes["arm"] > 1 or data.reward_std.isnull().any():  # one arm has no regret
        yield create_policy_table(result, translate)
        if data.sizes["run"] > 1:
            yield translate("± is the 95% interval for the mean; Std is over runs.")
            yield translate("Bad case is the 5th percentile of runs.")
        if "oracle_reward" in data:
            yield translate("Regret is against each step's best arm.")
    has_few_rows = (
        data.sizes["policy"] * data.sizes["arm"] <= MAX_ARM_ROWS or data.sizes["arm"] == 1
    )
    if has_few_rows and data.reward_std.notnull().all():
        yield _create_arm_table(result, translate)
    with suppress(InputError):
        yield _create_monte_carlo_table(result, translate)


def create_policy_table(result: Result, translate: Translate) -> Table:
    rows = result.summary()
    per_step, margins = rows.reward_per_step, rows.reward_per_step_high - rows.reward_per_step
    p5, std = rows.total_reward_p5, rows.total_reward_std
    columns: dict[str, Any] = {
        translate("Policy"): rows.index,
        translate("Total reward"): format_margin_cells(rows, "total_reward"),
        translate("Bad case"): map(format_rounded, p5, std, strict=True),
        translate("Std"): map(format_significant, std),
        translate("Per step"): map(format_rounded, per_step, margins, strict=True),
        translate("Regret"): format_margin_cells(rows, "regret"),
        translate("Best arm"): map(format_percent, rows.best_arm_share),
    }
    if "oracle_share" in rows:
        columns[translate("Of oracle")] = map(format_percent, rows.oracle_share)
    if "fixed_regret" in rows:
        columns[translate("To best fixed")] = format_margin_cells(rows, "fixed_regret")
    if "discounted_reward" in rows:
        columns[translate("Discounted")] = format_margin_cells(rows, "discounted_reward")
    kinds = (POLICIES.get(policy["kind"]) for policy in result.experiment["policy"])
    if any(kind and kind.aim == "best-arm" for kind in kinds):
        columns[translate("Names the best")] = map(format_percent, rows.best_found)
    return create_table(
        columns, optional=map(translate, ["Per step", "Std", "Best arm", "Bad case"])
    )


def _create_arm_table(result: Result, translate: Translate) -> Table:
    last = result.data.isel(arm_step=-1)
    policy_count, arm_count = last.pulls.shape
    true_means = np.tile(last.true_mean.values, policy_count)
    estimates, stds = last.estimate.values.ravel(), last.estimate_std.values.ravel()
    columns = {
        translate("Policy"): (
            "" if arm else name for name in last.policy.values for arm in range(arm_count)
        ),
        translate("Arm"): np.tile(last.arm.values, policy_count),
        translate("True mean"): (f"{mean:.12g}" for mean in true_means),
        translate("Pulls"): (f"{pulls:,.1f}" for pulls in last.pulls.values.ravel()),
        translate("Estimate"): map(format_rounded, estimates, stds / 10, strict=True),
        translate("Std"): map(format_significant, stds),
    }
    with suppress(InputError):
        exact = result.closed_form().isel(arm_step=-1)
        if exact.sizes["policy"] == policy_count:
            pairs = zip(exact["mean"].values.flat, exact["std"].values.flat, strict=True)
            columns[translate("Closed form")] = (
                f"{format_rounded(mean, std / 10)} ({format_significant(std)})"
                for mean, std in pairs
            )
    return create_table(columns, text_column_count=2, optional=[translate("Pulls")])


def _create_monte_carlo_table(result: Result, translate: Translate) -> Table:
    totals = result.primitive_monte_carlo()
    totals = totals[totals.m.isin([*_RUN_LENGTHS, totals.m.values[-1]])]
    columns = {
        translate("Primitive Monte Carlo"): (f"m = {m:,}" for m in totals.m.values),
        translate("Total reward"): (f"{total:,.2f}" for total in totals.values),
        translate("Reward per step"): (f"{mean:.3f}" for mean in (totals / totals.m).values),
    }
    return create_table(columns)
