"""Plan a test: what adaptive policies would gain over an even split, and when each would decide."""

import math
import os
from collections.abc import Generator, Iterator
from functools import partial
from numbers import Real
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field, WrapValidator

from tameshi.analysis import tables
from tameshi.analysis.final_states import simulate_outcomes
from tameshi.analysis.fit import Fit, fit
from tameshi.analysis.stopping import find_stopping_days
from tameshi.bandits.batch import Batch
from tameshi.bandits.delays import Delay, validate_delay
from tameshi.bandits.policies import Auto, EpsilonGreedy, Random, Thompson, TopTwoThompson
from tameshi.bandits.problem import Problem
from tameshi.bandits.problems import Bernoulli, FittedMeans, FittedRates, Gaussian
from tameshi.bandits.traits import NonNegative, OpenProbability
from tameshi.core.declaration import FrozenModel
from tameshi.core.errors import InputError
from tameshi.core.formatting import format_with_margin
from tameshi.core.labels import is_frame
from tameshi.core.translation import Translate, format_delay, format_names, mark_translatable
from tameshi.core.values import Integer
from tameshi.engine.execution.checkpoint import CheckpointPath, open_checkpoint
from tameshi.engine.execution.progress import track_progress
from tameshi.engine.execution.runner import Runner
from tameshi.experiments.analysis import Analysis, to_json_records
from tameshi.experiments.checkpoint import omit_runs_and_title
from tameshi.experiments.description import as_problem, parse_bandit_experiment
from tameshi.experiments.description.bandit import BanditExperiment
from tameshi.logs.inference.power import compute_required_pulls
from tameshi.measures.common import (
    compute_margin_of_error,
    compute_proportion_interval,
    compute_sample_std,
)
from tameshi.reporting.log_notes import describe_experiment_log

EVEN_SPLIT = mark_translatable("even split")
MAX_ARMS = 1000
_OUTCOME = np.dtype(
    [
        (name, float)
        for name in ("conversions", "regret", "regret_if_stopped", "names_best", "day", "is_right")
    ]
)


class _TestDesign(FrozenModel):
    visitors: Annotated[Integer, Field(ge=1, le=10**9)] = Field(description="visitors a day")
    days: Annotated[Integer, Field(ge=1, le=1000)] = Field(description="how long the test may last")
    delay: Annotated[NonNegative, WrapValidator(validate_delay)] = 0
    risk: OpenProbability = 0.05


def plan(
    rates: Any,
    *,
    visitors: int,
    days: int,
    delay: Any = 0,
    std: Any = None,
    policies: Any = None,
    risk: float = 0.05,
    runs: int = 1000,
    seed: int = 0,
    workers: int | None = None,
    client: Any = None,
    checkpoint: CheckpointPath = None,
) -> Plan:
    """Simulate an A/B test with an even split, and with policies that learn once a day.

    Parameters
    ----------
    rates : list, Series, dict, path, DataFrame, fit or problem
        The arms' conversion rates, or a log, a fit or a problem that gives them.
    visitors : int
        The number of visitors a day, over all arms.
    days : int
        The maximum duration of the test.
    delay : float or dict
        The number of days until a visitor's outcome is known, or its distribution.
    std : float or list, optional
        One visitor's standard deviation, if `rates` are means of an amount such as revenue.
    policies : policy or list, optional
        By default Thompson sampling, top-two Thompson sampling, auto and ε-greedy.
    risk : float
        The maximum probability of declaring a wrong winner.
    runs : int
        The number of simulated tests.
    seed : int
        The random seed.
    workers, client, checkpoint : optional
        As in `run`.

    Returns
    -------
    Plan
    """
    test = _TestDesign(visitors=visitors, days=days, delay=delay, risk=risk)
    source = fit(rates) if _is_log(rates) else rates
    problem = _create_problem(source, std)
    if policies is None:
        policies = [Thompson(), TopTwoThompson(), Auto(), EpsilonGreedy()]
    delay_days: Any = test.delay
    experiment = parse_bandit_experiment(
        {
            "problem": problem,
            "policy": [
                Random(label=EVEN_SPLIT),
                *(policies if isinstance(policies, list | tuple) else [policies]),
            ],
            "steps": test.visitors * test.days,
            "batch": test.visitors,
            "delay": delay_days.scale_durations(test.visitors)
            if isinstance(delay_days, Delay)
            else round(delay_days * test.visitors),
            "runs": runs,
            "seed": seed,
        }
    )
    drawn_means = problem.get_true_means(0, np.arange(100))
    rate, noise = float(drawn_means.mean()), None
    if problem.is_binary():
        rate = float(np.clip(rate, 1e-9, 1 - 1e-9))
        equal_arms: Problem = Bernoulli(means=[rate] * problem.arm_count, names=problem.names)
    else:
        noise = np.maximum(problem.compute_reward_std(drawn_means).mean(axis=0), 1e-30).tolist()
        equal_arms = Gaussian(means=[rate] * problem.arm_count, std=noise, names=problem.names)
    setup, policy_settings = experiment.create_setup(), experiment.expand_settings()
    compute_outcomes = partial(_compute_outcomes, test, rate, noise)
    inputs = [omit_runs_and_title(experiment.describe()), test.risk, rate, noise]
    with (
        Runner(workers, client, open_checkpoint(checkpoint, "plan")) as runner,
        track_progress(2 * experiment.total_work, " visitors") as report,
    ):

        def simulate_tests(arms: Problem) -> Any:
            outcomes = simulate_outcomes(
                runner,
                setup._replace(problem=arms),
                policy_settings,
                range(experiment.runs),
                compute_outcomes,
                [*inputs, arms is problem],
                report,
            )
            return np.array(outcomes)

        actual, null = simulate_tests(problem), simulate_tests(equal_arms)
    return Plan(test, experiment, rate, actual, null, _compute_required_days(test, problem))


def _compute_required_days(test: _TestDesign, problem: Problem) -> int | None:
    """The duration of a fixed-horizon even split with 80% power between the best two arms."""
    if isinstance(problem, FittedRates):
        means = np.divide([problem.successes], np.maximum(problem.trials, 1e-12))
    elif isinstance(problem, FittedMeans):
        means = np.array([problem.means])
    else:
        means = problem.get_true_means(0, np.arange(101))
    design_effect = (getattr(problem, "reading", None) or {}).get("design_effect", 1)
    pulls = design_effect * compute_required_pulls(
        means, problem.compute_reward_std(means), test.risk
    )
    delay = (
        test.delay.invert_cdf(np.array([0.5])).item()
        if isinstance(test.delay, Delay)
        else test.delay
    )
    return math.ceil(pulls / test.visitors + delay) if pulls < 1e18 else None


def _is_log(source: Any) -> bool:
    if isinstance(source, list) and source:
        return all(isinstance(each, str | os.PathLike) and os.path.isfile(each) for each in source)
    return isinstance(source, str | os.PathLike) or is_frame(source)


def _create_problem(source: Any, std: Any) -> Problem:
    is_declaration = isinstance(source, dict) and not all(
        isinstance(value, Real) for value in source.values()
    )
    is_list = not (is_declaration or isinstance(source, FrozenModel | Fit))
    if std is not None and not is_list:
        raise InputError("is for a list of means; a log or a problem has its own", "std")
    try:
        if is_list:
            problem: Any = (
                Bernoulli(means=source) if std is None else Gaussian(means=source, std=std)
            )
        else:
            problem = as_problem(source)
    except InputError as error:
        hint = "; for amounts, also give std" if is_list and std is None else ""
        raise InputError(error.problem + hint, error.field.replace("means", "rates")) from None
    if not isinstance(problem, Problem) or problem.dynamics.is_nonstationary:
        raise InputError(
            "should be arms whose means do not change; for others use compare", "rates"
        )
    if not 2 <= problem.arm_count <= MAX_ARMS:
        raise InputError(
            f"should be of 2 to {MAX_ARMS:,} arms (got {problem.arm_count:,})", "rates"
        )
    return problem


def _compute_outcomes(
    test: _TestDesign, rate: float, std: Any, batch: Batch
) -> Generator[int, None, Any]:
    state, day_ends = (
        batch.create_state(),
        range(test.visitors, batch.setup.steps + 1, test.visitors),
    )
    fields = state.arms["seen"], state.arms["total_reward"], state.runs["regret"]
    daily_values = []
    for step_range in batch.advance_unrecorded(state, day_ends):
        if step_range.stop in day_ends:
            daily_values.append([batch.read_by_run(field) for field in fields])
        yield len(step_range) * len(batch.runs)
    trials, totals, regret = (np.stack(each, axis=1) for each in zip(*daily_values, strict=True))
    day, winner = find_stopping_days(
        np.diff(trials, axis=1, prepend=0), np.diff(totals, axis=1, prepend=0), rate, test.risk, std
    )

    means, run_index = batch.read_by_run(state.arms["true_mean"]), np.arange(len(day))
    gaps = means.max(axis=1, keepdims=True) - means
    observed_means = np.where(
        trials[:, -1], totals[:, -1] / np.maximum(trials[:, -1], 1), 0 if std is None else -np.inf
    )
    is_leader = observed_means == observed_means.max(axis=1, keepdims=True)
    outcomes, winner_gap = np.zeros(len(day), _OUTCOME), gaps[run_index, winner]
    outcomes["day"], outcomes["is_right"] = day, (day > 0) & (winner_gap == 0)
    outcomes["conversions"], outcomes["regret"] = (
        batch.read_by_run(state.runs["total"]),
        regret[:, -1],
    )
    rollout_regret = (day > 0) * (test.days - day) * test.visitors * winner_gap
    # With no winner, `day` is 0, which indexes the last day.
    outcomes["regret_if_stopped"] = regret[run_index, day - 1] + rollout_regret
    outcomes["names_best"] = (is_leader & (gaps == 0)).sum(axis=1) / is_leader.sum(axis=1)
    return outcomes


class Plan(Analysis):
    """A row for each policy. `decided_by_day` is the cumulative share of runs with a winner."""

    name = "plan"
    create_tables = tables.tabulate_plan
    starts_with_decision = True

    def __init__(
        self,
        test: _TestDesign,
        experiment: BanditExperiment,
        rate: float,
        actual: Any,
        null: Any,
        required_days: int | None,
    ) -> None:
        self.required_days, self.is_binary = required_days, experiment.problem.is_binary()
        self.test, self.experiment, self.rate = test, experiment.describe(), rate
        labels = pd.Index([setting.label for setting in experiment.expand_settings()], name="label")
        self.runs = runs = experiment.runs
        gains, decided = actual["regret"][0] - actual["regret"], actual["day"] > 0
        std = compute_sample_std(gains)
        gain, half_width = (
            gains.mean(axis=1),
            compute_margin_of_error(std, runs, 1 - 0.05 / max(len(labels) - 1, 1)),
        )
        days = np.quantile(np.where(decided, actual["day"], np.inf), 0.5, axis=1, method="lower")
        columns = {
            "conversions": actual["conversions"].mean(axis=1),
            "conversions_p5": np.percentile(actual["conversions"], 5, axis=1),
            "gain": gain,
            "gain_low": gain - half_width,
            "gain_high": gain + half_width,
            "gain_p5": np.percentile(gains, 5, axis=1),
            "gain_if_stopped": (actual["regret"][0] - actual["regret_if_stopped"]).mean(axis=1),
            "names_best": actual["names_best"].mean(axis=1),
            "decided": decided.mean(axis=1),
            "median_days": np.where(np.isfinite(days), days, np.nan),
            "wrong_winner": (decided & (actual["is_right"] == 0)).mean(axis=1),
            "false_winner": (false_rate := (null["day"] > 0).mean(axis=1)),
            "false_winner_high": compute_proportion_interval(false_rate, runs, 0.95)[1],
        }
        self.rows = pd.DataFrame(columns, labels)
        counts = [
            np.bincount(each.astype(int), minlength=test.days + 1)[1:] for each in actual["day"]
        ]
        by_day = np.cumsum(counts, axis=1).T / runs
        self.decided_by_day = pd.DataFrame(
            by_day, pd.RangeIndex(1, test.days + 1, name="day"), labels
        )

    def format_heading(self, translate: Translate) -> str:
        text = translate(
            "{visitors:,} visitors a day for {days:,} days · {runs:,} runs",
            visitors=self.test.visitors,
            days=self.test.days,
            runs=self.runs,
        )
        if delay := self.test.delay:
            text += " · " + translate("delay in days: {delay}", delay=format_delay(delay))
        return text

    def iterate_conclusions(self, translate: Translate) -> Iterator[str]:
        rows, best_label = self.rows, str(self.rows.gain.idxmax())
        best: Any = rows.loc[best_label]
        if best.gain_low > 0:
            fields = {
                "policy": best_label,
                "gain": format_with_margin(best.gain, best.gain_high - best.gain),
                "share": best.gain / (abs(rows.conversions.iloc[0]) or 1),
            }
            if self.is_binary:
                yield translate(
                    "{policy} gains the most: {gain} conversions over an even split, "
                    "or {share:.1%}.",
                    **fields,
                )
            else:
                yield translate(
                    "{policy} gains the most: {gain} over an even split, or {share:.1%}.", **fields
                )
            yield translate(
                "In one test of twenty it gains {gain:z,.0f} or less.", gain=best.gain_p5
            )
        else:
            yield translate("No policy clearly gains over an even split.")
        rows = rows.rename({EVEN_SPLIT: translate(EVEN_SPLIT)})
        if rows.median_days.notna().any():
            days = rows.median_days.min()
            fastest_policies = format_names(translate, rows.index[rows.median_days == days])
            yield translate(
                "Half of all tests name a winner by day {days:.0f}, with {policies}.",
                days=days,
                policies=fastest_policies,
            )
        elif (share := rows.decided.max()) > 0.005:
            yield translate(
                "Most tests have no winner in {days:,} days: at best {share:.0%} ({policy}).",
                days=self.test.days,
                share=share,
                policy=rows.decided.idxmax(),
            )
        else:
            yield translate("Hardly any test has a winner in {days:,} days.", days=self.test.days)
        if self.required_days is not None:
            yield translate(
                "An even split that is tested once, at the end, needs {days:,} days to tell the "
                "best two arms apart (80% power).",
                days=self.required_days,
            )
        yield from describe_experiment_log(self.experiment, translate)

    def describe(self) -> dict[str, Any]:
        curves = self.decided_by_day.to_dict("list")
        policies = [
            row | {"decided_by_day": curves[row["label"]]} for row in to_json_records(self.rows)
        ]
        metadata = {"experiment": self.experiment, "risk": self.test.risk, "usual_rate": self.rate}
        return metadata | {"required_days": self.required_days, "policies": policies}
