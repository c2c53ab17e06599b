"""Off-policy evaluation on a log: replay for policies that learn, and weighting for fixed ones."""

import math
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tameshi.analysis import tables
from tameshi.analysis.final_states import simulate_outcomes
from tameshi.bandits.agents import PythonAgent
from tameshi.bandits.batch import Batch
from tameshi.bandits.log_replay import ReplayProblem
from tameshi.bandits.policy import Policy
from tameshi.bandits.state import Setup
from tameshi.core.errors import InputError, prefix_errors
from tameshi.core.translation import Translate, format_names
from tameshi.engine.execution.checkpoint import CheckpointPath, open_checkpoint
from tameshi.engine.execution.progress import track_progress
from tameshi.engine.execution.runner import Runner
from tameshi.experiments.analysis import Analysis, to_json_records
from tameshi.experiments.description import parse_bandit_experiment
from tameshi.logs.inference.analysis import prepare_log
from tameshi.logs.inference.estimator import Estimates
from tameshi.logs.inference.logging_policy import (
    check_arrival_order,
    infer_propensities,
    shuffle_ties,
)
from tameshi.logs.inference.off_policy import PolicyEvaluator
from tameshi.logs.inference.options import split_options
from tameshi.measures.common import check_confidence, compute_margin_of_error
from tameshi.reporting.log_notes import describe_log_reading

MIN_EFFECTIVE_SAMPLE_SIZE = 100
_MIN_RUNS = 32  # fewer cost the same, and estimate the variance poorly
_COLUMNS = ["value", "low", "high", "matched", "effective_sample_size"]
_WEIGHTING_COLUMNS = ["ips", "ips_low", "ips_high", "snips"]


def replay(
    log: Any,
    policies: Any,
    *,
    steps: int | None = None,
    runs: int = 64,
    seed: int = 0,
    batch: int | None = None,
    delay: Any = None,
    confidence: float = 0.95,
    workers: int | None = None,
    client: Any = None,
    checkpoint: CheckpointPath = None,
    **options: Any,
) -> Replay:
    """Estimate each policy's reward per pull from a log of events.

    Parameters
    ----------
    log : path or DataFrame
        A row for each event, in time order. Without a column of propensities, the traffic split
        must be steady.
    policies : policy, str, dict or list
        The policies to evaluate.
    steps : int, optional
        Stop a learning policy after this many matched rows.
    runs : int
        The number of replays of each learning policy.
    seed : int
        The random seed.
    batch : int, optional
        The number of matched rows between a policy's updates.
    delay : int or dict, optional
        The number of matched rows until a reward is observed, or its distribution.
    confidence : float
        The confidence level of the intervals.
    workers, client, checkpoint : optional
        As in `run`.
    **options
        The options of `fit` for reading the log, and `exclude` and `minimize`.

    Returns
    -------
    Replay
    """
    check_confidence(confidence)
    read_options, fit_options = split_options(options)
    for name in sorted({"control", "split", "sequential", "segment"} & options.keys()):
        if options[name]:
            raise InputError("is an option of fit, and not of replay; leave it out", name)
    events = prepare_log(log, read_options, fit_options)
    if events.shape != "events":
        raise InputError("should have a row an event, in order of time; for totals use fit", "log")
    events = infer_propensities(shuffle_ties(events, seed=0))
    evaluator, rewarded_log = PolicyEvaluator(events), events
    if "minimize" in events.reading:  # policies maximise their reward
        rewarded_log = replace(events, reward=events.invert_reward(events.reward))
    problem = ReplayProblem(log=rewarded_log, names=events.names)
    sizes = {"runs": runs, "seed": seed, "batch": batch, "delay": delay}
    length = len(events.arm) if steps is None else steps
    experiment = parse_bandit_experiment(
        {"problem": problem, "policy": policies, "steps": length} | sizes
    )
    if experiment.batch or experiment.delay:  # a policy cannot match more rows than there are
        experiment = experiment.model_copy(update={"steps": min(experiment.steps, len(events.arm))})
    evaluations, run_range = {}, range(2 * max(experiment.runs, _MIN_RUNS))  # half are resampled
    inputs = [experiment.batch, experiment.delay]  # the fingerprint covers the log's rows
    with (
        Runner(workers, client, open_checkpoint(checkpoint, "replay")) as runner,
        track_progress(0, " pulls") as report,
    ):
        for setting in experiment.expand_settings():
            setup = experiment.create_setup()
            if steps is None and setting.declaration.requires_horizon():
                setup = setup._replace(steps=math.ceil(problem.compute_expected_matches()))
            policy = _prepare_policy(setup, setting.declaration, setting.entry)
            if policy.learns:
                check_arrival_order(events)
                (outcomes,) = simulate_outcomes(
                    runner, setup, [setting], run_range, _count_matches, inputs, report
                )
                evaluations[setting.label] = _evaluate_by_replay(evaluator, outcomes)
            else:
                evaluations[setting.label] = _evaluate_by_weighting(evaluator, policy, confidence)
    return Replay(evaluator, evaluations, steps, confidence)


def _prepare_policy(setup: Setup, policy: Policy, entry: int) -> Policy:
    with prefix_errors(f"policy[{entry}]"):
        if policy.uses_true_means:
            raise InputError(f"{policy.kind} needs the true means, which no log has; use fixed")
        if isinstance(policy, PythonAgent):
            raise InputError("a Python agent cannot be replayed; simulate it on the log's fit")
        return setup.specialize_policy(policy)


def _count_matches(batch: Batch) -> Generator[int, None, Any]:
    state, steps = batch.create_state(), batch.setup.steps
    for step_range in batch.advance_unrecorded(state, range(0, steps, max(steps // 500, 100))):
        yield len(step_range) * len(batch.runs)
        if state.runs["is_exhausted"].all():
            break
    return np.stack(
        [batch.read_by_run(state.runs[name]) for name in ("matched", "matched_reward")], 1
    )


class _Evaluation(NamedTuple):
    estimates: Estimates | None  # None if no row matched
    columns: dict[str, float]


def _evaluate_by_replay(evaluator: PolicyEvaluator, outcomes: Any) -> _Evaluation:
    (matched, reward), resampled = outcomes[::2].mean(axis=0), outcomes[1::2][outcomes[1::2, 0] > 0]
    if not matched:
        return _Evaluation(None, {"matched": 0, "effective_sample_size": 0})
    variance = (resampled[:, 1] / resampled[:, 0]).var(ddof=1) if len(resampled) > 1 else np.nan
    log, value = evaluator.log, reward / matched
    value = log.invert_reward(value) if "minimize" in log.reading else value
    columns = {"matched": round(matched), "effective_sample_size": matched}
    return _Evaluation(evaluator.estimate_replayed(value, variance, matched), columns)


def _evaluate_by_weighting(
    evaluator: PolicyEvaluator, policy: Policy, confidence: float
) -> _Evaluation:
    """Weight each row by the policy's probability of its arm over the logging propensity."""
    log = evaluator.log
    shares = np.array(getattr(policy, "weights", None) or np.ones(len(log.names)))
    probability, row_count = (shares / shares.sum())[log.arm], len(log.arm)
    weight = probability / log.extras.get("propensity", (log.pulls / row_count)[log.arm])
    estimates, terms = evaluator.estimate_weighted(weight), weight * log.reward
    ips = terms.mean()
    ips_margin = (
        compute_margin_of_error(terms.std(ddof=1), row_count, confidence) if row_count > 1 else 0
    )
    # IPS is the self-normalised estimate times the mean weight, so it is at least as uncertain.
    low, high = weight.mean() * np.array(evaluator.compute_interval(estimates, 1 - confidence))
    floor = 0 if log.reward.min() >= 0 else -np.inf
    return _Evaluation(
        estimates,
        {
            "matched": int(np.count_nonzero(probability)),
            "effective_sample_size": estimates.size.item(),
        }
        | {"ips": ips, "snips": estimates.mean.item()}
        | {
            "ips_low": max(np.fmin(ips - ips_margin, low), floor),
            "ips_high": np.fmax(ips + ips_margin, high),
        },
    )


class Replay(Analysis):
    """A row for each policy. `value` is its reward per pull, and `logged` is the log's own."""

    name = "replay"
    create_tables = tables.tabulate_replay
    starts_with_decision = True

    def __init__(
        self,
        evaluator: PolicyEvaluator,
        evaluations: dict[str, _Evaluation],
        steps: int | None,
        confidence: float,
    ) -> None:
        log, alpha = evaluator.log, 1 - confidence
        self.reading, self.steps, self.confidence = log.reading, steps, confidence
        self.logged, self.is_binary = float(log.reward.mean()), log.is_binary
        self.size = len(log.arm), len(log.names)
        self.better: list[str] = []
        """The policies that beat the log, with Bonferroni's correction for their number."""
        rows, sign = [], -1 if "minimize" in log.reading else 1
        for label, (estimates, columns) in evaluations.items():
            if estimates:
                low, high = evaluator.compute_interval(estimates, alpha)
                columns = columns | {"value": estimates.mean.item(), "low": low, "high": high}
                if evaluator.is_better_than(self.logged, estimates, alpha / len(evaluations), sign):
                    self.better.append(label)
            rows.append(columns)
        names = _COLUMNS + _WEIGHTING_COLUMNS * ("propensity" in log.extras)
        self.rows = pd.DataFrame(rows, pd.Index(evaluations, name="label"), names)

    def format_heading(self, translate: Translate) -> str:
        return translate("{pulls:,} pulls of {arms:,} arms", pulls=self.size[0], arms=self.size[1])

    def iterate_conclusions(self, translate: Translate) -> Iterator[str]:
        rows, policies = self.rows, format_names(translate, self.better)
        match bool(self.better), "minimize" in self.reading:
            case True, True:
                yield translate(
                    "Clearly better (lower) than the log's own reward: {policies}.",
                    policies=policies,
                )
            case True, False:
                yield translate(
                    "Clearly above the log's own reward: {policies}.", policies=policies
                )
            case False, True:
                yield translate("No policy is clearly better (lower) than the log's own reward.")
            case _:
                yield translate("No policy is clearly above the log's own reward.")
        for label, matched in rows.matched[rows.matched < (self.steps or 0)].head(5).items():
            yield translate(
                "The log ran out for {policy}: {matched:,} rows matched, of {steps:,} steps asked.",
                policy=label,
                matched=matched,
                steps=self.steps,
            )
        if len(unreliable := rows.index[rows.effective_sample_size < MIN_EFFECTIVE_SAMPLE_SIZE]):
            yield translate(
                "The effective sample size is too small to evaluate {policies}.",
                policies=format_names(translate, unreliable),
            )
        if "constant_split" in self.reading:
            yield translate(
                "The split is uneven but constant, so each arm's share is its propensity."
            )
        if "drifting_split" in self.reading:
            yield translate("The split drifts, so an arm's share in each period is its propensity.")
        yield from describe_log_reading(self.reading, translate)

    def describe(self) -> dict[str, Any]:
        metadata = {"logged": self.logged, "better": self.better, "reading": self.reading}
        return {"policies": to_json_records(self.rows)} | metadata
