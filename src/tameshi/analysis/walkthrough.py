"""Step through one run: the policy's state at each step, and the reason for its choice."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tameshi.analysis import tables
from tameshi.bandits.agents import PythonAgent
from tameshi.bandits.counterfactual import Counterfactuals, compute_counterfactuals
from tameshi.bandits.highest import HighestScore
from tameshi.bandits.policies import Random
from tameshi.bandits.proportional import InProportion
from tameshi.bandits.reference_simulator import ReferenceSimulator
from tameshi.bandits.state import Setup, create_initial_state
from tameshi.bandits.study import fit_policies
from tameshi.bandits.traits import Bounded
from tameshi.core.errors import InputError
from tameshi.core.translation import Translate, mark_translatable
from tameshi.experiments.analysis import Analysis, to_json_records
from tameshi.experiments.description import parse_bandit_experiment

MAX_STEPS, MAX_ARMS = 300, 200
_EXPLANATIONS = {
    "estimate": mark_translatable("Its estimate, {score:.3g}, was the highest."),
    "bound": mark_translatable(
        "Its estimate plus the exploration bonus, {score:.3g}, was the highest."
    ),
    "draw": mark_translatable("Its draw from the posterior, {score:.3g}, was the highest."),
    "rank": mark_translatable("The policy's formula ranked it first."),
}


def sample_first_run(setup: Setup, steps: int) -> Counterfactuals:
    """The counterfactual rewards, means and delays of the first run, without the run axis."""
    if setup.problem.arm_count > MAX_ARMS:
        raise InputError(f"should have at most {MAX_ARMS} arms in an interactive run", "problem")
    arrays = compute_counterfactuals(
        setup, create_initial_state(Random(), setup, range(1)), range(steps)
    )
    return Counterfactuals(*(array[0] for array in arrays))


def walk_through(problem: Any, policy: Any, *, steps: int = 100, **options: Any) -> list[Choice]:
    """Step through one run, and explain each choice of arm.

    The policy's formulas run in plain Python, on the rewards of a simulation's first run.

    Parameters
    ----------
    problem : Problem
        A bandit problem with at most 200 arms.
    policy : Policy
        One built-in policy or formula. Sweeps and Python agents are not supported.
    steps : int
        The horizon. Only the first 300 steps are returned.
    **options
        Other fields of the experiment, such as `seed` or `delay`.

    Returns
    -------
    list of Choice
        One per step, each with `summary`, `findings` and `plot`.

    Examples
    --------
    >>> import tameshi as tm
    >>> walk_through(tm.Bernoulli([0, 1]), tm.Greedy(initial=1, ties="first"))[1].findings()
    ['It pulls arm 1, which pays 1.', 'Its estimate, 1, was the highest.']
    """
    experiment = parse_bandit_experiment(
        {"problem": problem, "policy": policy, "steps": steps} | options
    )
    setup, (setting, *others) = experiment.create_setup(), experiment.expand_settings()
    if others or isinstance(setting.declaration, PythonAgent):
        raise InputError("should be one setting of a built-in policy or a formula", "policy")
    fit_policies(setup, [setting])
    outcomes = sample_first_run(setup, min(setup.steps, MAX_STEPS))
    rng, names = np.random.default_rng([setup.seed, 1]), setup.problem.arm_names
    simulator = ReferenceSimulator(
        setting.declaration, setup.problem, setup.steps, outcomes.means[0], setup.seed
    )
    choices, pending = [], defaultdict[int, list[Any]](list)
    for step, (rewards, means, delay) in enumerate(zip(*outcomes, strict=True)):
        simulator.arms["true_mean"], simulator.run["best_mean"] = means, means.max()
        probabilities = simulator.compute_probabilities()
        is_exploring = rng.random() < simulator.exploration
        arm = int(
            rng.choice(
                len(probabilities), p=None if is_exploring else simulator.greedy_probabilities
            )
        )
        snapshot, reward = simulator.fork(), rewards[arm]
        choices.append(
            Choice(setting.label, names, snapshot, probabilities, is_exploring, arm, reward)
        )
        pending[step + delay].append((arm, reward, simulator.pull(arm)))
        for pull in pending.pop(step, ()):
            simulator.learn(*pull)
    return choices


class Choice(Analysis):
    """One step of a run, with a row per arm that holds its state before the pull.

    `score` is the value by which the policy ranked the arms. `chance` is the probability of
    pulling the arm, conditional on the scores if the policy samples them.
    """

    name = "choice"
    create_tables = tables.tabulate_choice

    def __init__(
        self,
        label: str,
        names: list[str],
        simulator: ReferenceSimulator,
        probabilities: Any,
        is_exploring: bool,
        arm: int,
        reward: float,
    ) -> None:
        self._names, self._simulator, self._probabilities = names, simulator, probabilities
        self.label, self.step, self.arm = label, simulator.run.step + 1, arm
        self.is_exploring, self.reward = is_exploring, float(reward)
        self.score_is = simulator.policy.score_is

    @cached_property
    def rows(self) -> pd.DataFrame:  # type: ignore[override]
        simulator, policy = self._simulator, self._simulator.policy
        columns = {
            name: [getattr(arm, name) for arm in simulator.arms]
            for name in ("true_mean", "pulls", "seen", "estimate")
        }
        score = np.array(simulator.scores or np.full(len(simulator.arms), np.nan), float)
        if isinstance(policy, Bounded) and self.score_is != "rank":
            score = policy.low + score * (policy.high - policy.low)
        rows = pd.DataFrame(columns, pd.Index(self._names, name="arm"), dtype=float)
        return rows.astype({"pulls": int, "seen": int}).assign(
            score=score, chance=self._probabilities
        )

    def get_posteriors(self) -> list[Any]:
        """Each arm's posterior as a SciPy distribution, or None if the policy has none."""
        return [self._simulator.policy.posterior(arm) for arm in self._simulator.arms]

    def format_heading(self, translate: Translate) -> str:
        return f"{self.label} · " + translate("Step {step:,}", step=self.step)

    def iterate_conclusions(self, translate: Translate) -> Iterator[str]:
        simulator, row = self._simulator, self.rows.iloc[self.arm]
        yield translate(
            "It pulls arm {arm}, which pays {reward:.4g}.", arm=row.name, reward=self.reward
        )
        if self.is_exploring:
            yield translate(
                "It explored: with probability {probability:.1%} it pulls a uniformly random arm.",
                probability=simulator.exploration,
            )
        elif isinstance(simulator.policy, InProportion):
            yield translate(
                "It sampled this arm, which had probability {probability:.1%}.",
                probability=row.chance,
            )
        elif not isinstance(simulator.policy, HighestScore):
            yield translate("It was this arm's turn.")
        elif not simulator.scores:
            yield translate("It tries every arm before it judges any.")
        elif not np.isclose(row.score, self.rows.score.max(), atol=0):
            yield translate("This arm is the leader's closest challenger.")
        else:
            yield translate(_EXPLANATIONS[self.score_is], score=row.score)
            count = np.isclose(self.rows.score, row.score, 1e-12, 0).sum()
            if simulator.constants.random_ties and count > 1:
                yield translate("{count:,} arms tied, and one was picked at random.", count=count)

    def describe(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "arm": self._names[self.arm],
            "reward": self.reward,
            "arms": to_json_records(self.rows),
        }
