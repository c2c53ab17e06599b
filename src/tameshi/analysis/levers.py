"""A person plays a bandit, and is ranked against policies on common random numbers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from tameshi.analysis import tables
from tameshi.analysis.walkthrough import MAX_STEPS, sample_first_run
from tameshi.bandits.study import fit_policies
from tameshi.core.errors import InputError
from tameshi.core.translation import Translate, format_names, mark_translatable
from tameshi.experiments.analysis import Analysis, to_json_records
from tameshi.experiments.description import parse_bandit_experiment
from tameshi.experiments.simulation import run

HUMAN_LABEL = mark_translatable("You")


class Levers:
    """Play a bandit by hand, and then compare the result with policies.

    The arms are shuffled, so that knowing the problem does not reveal the best lever.

    Parameters
    ----------
    problem : Problem
        A bandit problem with at most 200 arms.
    policies : Policy or list of Policy
        The policies to compare with.
    steps : int
        The number of pulls, at most 300.
    **options
        Other fields of the experiment, such as `runs`, or `seed`, which also sets the shuffle.

    Examples
    --------
    >>> import tameshi as tm
    >>> levers = Levers(tm.Bernoulli([1, 1]), [tm.Random()], steps=2)
    >>> levers.pull(0), levers.pull(1), levers.left
    (1.0, 1.0, 0)
    """

    def __init__(self, problem: Any, policies: Any, *, steps: int = 50, **options: Any) -> None:
        fields = {"problem": problem, "policy": policies, "steps": steps} | options
        overrides = {"batch": None, "delay": None, "snapshots": None}
        self._experiment = parse_bandit_experiment(fields | overrides)
        setup = self._experiment.create_setup()
        if setup.steps > MAX_STEPS:
            raise InputError(f"should be at most {MAX_STEPS} in an interactive run", "steps")
        fit_policies(
            setup, self._experiment.expand_settings()
        )  # reject invalid policies before play starts
        order = np.random.default_rng(setup.seed).permutation(setup.problem.arm_count)
        outcomes = sample_first_run(setup, setup.steps)
        self._reward_table, self._means = outcomes.rewards[:, order], outcomes.means[:, order]
        self.lever_count, self.pulled_levers, self.rewards = len(order), list[int](), list[float]()

    @property
    def left(self) -> int:
        """The number of pulls that remain."""
        return len(self._reward_table) - len(self.pulled_levers)

    def pull(self, lever: int) -> float:
        """Pull a lever.

        Parameters
        ----------
        lever : int
            The lever's index, from 0.

        Returns
        -------
        float
            The reward.
        """
        if not self.left:
            raise InputError("no pulls remain; call score()", "lever")
        if not (isinstance(lever, int | np.integer) and 0 <= lever < self.lever_count):
            raise InputError(f"should be from 0 to {self.lever_count - 1} (got {lever!r})", "lever")
        self.rewards.append(float(self._reward_table[len(self.pulled_levers), lever]))
        self.pulled_levers.append(lever)
        return self.rewards[-1]

    def summary(self) -> pd.DataFrame:
        """Return a row per lever, with its `pulls` and its `total` and `mean` reward so far."""
        levers = np.array(self.pulled_levers, int)
        pulls = np.bincount(levers, minlength=self.lever_count)
        total = np.bincount(levers, self.rewards, self.lever_count)
        mean = total / np.where(pulls, pulls, np.nan)
        return pd.DataFrame({"pulls": pulls, "total": total, "mean": mean})

    def score(self) -> Score:
        """After the last pull, simulate the policies and return the ranking."""
        if self.left:
            raise InputError(f"{self.left} pulls remain; make them first", "levers")
        data = run(self._experiment).data
        totals, regrets = data.run_total_reward.values[:, -1], data.run_regret.values
        pulled_means = self._means[range(len(self._means)), self.pulled_levers]
        regret = (self._means.max(axis=1) - pulled_means).sum()
        rows = pd.DataFrame(
            {
                "total_reward": [sum(self.rewards), *totals[:, 0]],
                "regret": [regret, *regrets[:, 0]],
                "usual_regret": [np.nan, *regrets.mean(axis=1)],
                "beaten": [np.nan, *(regret < regrets - 1e-9).mean(axis=1)],
            },
            pd.Index([HUMAN_LABEL, *data.policy.values], name="player"),
        )
        return Score(rows, self.summary().assign(true_mean=self._means.mean(axis=0)))


class Score(Analysis):
    """The person's row comes first. `beaten` is the share of a policy's runs with more regret."""

    name = "score"
    create_tables = tables.tabulate_score

    def __init__(self, rows: pd.DataFrame, levers: pd.DataFrame) -> None:
        self.rows, self.levers = rows, levers

    def format_heading(self, translate: Translate) -> str:
        return translate(
            "{pulls:,} pulls of {arms:,} arms", pulls=self.levers.pulls.sum(), arms=len(self.levers)
        )

    def iterate_conclusions(self, translate: Translate) -> Iterator[str]:
        totals, true_means = self.rows.total_reward, self.levers.true_mean
        rank = 1 + (totals > totals.iloc[0] + 1e-9).sum()
        yield translate(
            "You earned {total:.4g}: place {place} of {count}, on the same random numbers.",
            total=totals.iloc[0],
            place=rank,
            count=len(totals),
        )
        is_best = true_means == true_means.max()
        yield translate(
            "The best lever was {lever}, with a mean of {mean:.3g}. You pulled it {pulls:,} times.",
            lever=format_names(translate, true_means.index[is_best] + 1),
            mean=true_means.max(),
            pulls=self.levers.pulls[is_best].sum(),
        )

    def describe(self) -> dict[str, Any]:
        return {"players": to_json_records(self.rows), "levers": to_json_records(self.levers)}
