"""The conformance check for any policy. Its expectations follow from the policy's traits."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tameshi.bandits.agents import PythonAgent
from tameshi.bandits.policy import Policy
from tameshi.bandits.problem import Problem
from tameshi.bandits.problems import Bernoulli, Discrete, Gaussian
from tameshi.bandits.reference_simulator import ReferenceSimulator
from tameshi.core.errors import InputError
from tameshi.experiments.description import parse_experiment
from tameshi.experiments.description.bandit import as_policy
from tameshi.experiments.result import Result
from tameshi.experiments.simulation import simulate

MAX_Z_SCORE = 4.5  # a correct policy fails a comparison about once in 150,000 seeds
_EXTREMES = (0, 1e-30, 1e-3, 0.995, 1 - 1e-12, 1, 1e6, 1e30, -1e30)


def check_policy(policy: Any, seed: int = 0, late: bool = True) -> list[str]:
    """Test a policy for the properties that every correct one has.

    Parameters
    ----------
    policy
        One setting of a policy, an index formula or a Python agent, or its class.
    seed : int
        The seed of the simulations.
    late : bool
        Whether to test batched and delayed rewards too, which compiles the policy a second time.

    Returns
    -------
    list of str
        The names of the checks that passed.

    Raises
    ------
    AssertionError
        If a check fails. The message describes each failure.
    """
    if isinstance(policy, type) and issubclass(policy, Policy):
        fields = policy.model_fields.items()
        policy = policy(**{name: field.examples[0] for name, field in fields if field.examples})
    policy = as_policy(policy)
    if policy.get_swept_parameters():
        raise InputError("should be one setting, and not a sweep", "policy")
    passed, failures = list[str](), list[str]()
    for name, check in _Checker(policy, seed).list_checks(late):
        try:
            messages = [f"{name}: {failure}" for failure in check()]
        except InputError as error:
            if not isinstance(policy, PythonAgent):
                raise
            failures.append(str(error))  # such as an agent that the seed does not control
            break
        passed, failures = passed + [name] * (not messages), failures + messages[:3]
    if failures:
        raise AssertionError("\n  ".join([f"{policy.kind} fails the conformance check", *failures]))
    return passed


class _Checker:
    def __init__(self, policy: Policy, seed: int) -> None:
        self.policy, self.seed = policy, seed
        self.means = [0.2, 0.8, 0.5, 0.35][: policy.arm_limit]
        self.steps = policy.step_limit or 1500
        self.runs = 64 if isinstance(policy, PythonAgent) else 640

    def list_checks(self, late: bool) -> Iterator[tuple[str, Callable[[], Iterator[str]]]]:
        if self.policy.aim != "nothing":
            yield "learns", self.check_learning
        if not self.policy.follows_arm_order and self.policy.constants().get("fair", True):
            yield "is indifferent to arm order", self.check_arm_symmetry
        yield "is reproducible", self.check_reproducibility
        yield "is finite at extremes", self.check_extremes
        yield "keeps to its assumptions", self.check_assumptions
        if not isinstance(self.policy, PythonAgent):  # an agent already runs in plain Python
            yield "agrees with its twin", self.check_reference
            if late:
                yield "does so when rewards are late", lambda: self.check_reference(7, 10)

    def create_problem(self, means: list[float], **options: Any) -> Problem:
        if self.policy.get_reward_assumption() == "continuous":
            return Gaussian(means=means, std=0.5, **options)
        return Bernoulli(means=means, **options)

    def simulate(self, problem: Problem, policy: Policy | None = None, **sizes: Any) -> Result:
        defaults: dict[str, Any] = {"steps": self.steps, "runs": self.runs, "seed": self.seed}
        return simulate(problem, [policy or self.policy], **defaults | sizes)

    def check_learning(self) -> Iterator[str]:
        data, random_regret = (
            self.simulate(self.create_problem(self.means)).data,
            0.8 - np.mean(self.means),
        )
        if self.policy.aim == "best-arm":
            if (share := data.best_found[0, -1].item()) < 0.9:
                yield f"it names a clearly best arm in only {share:.0%} of runs"
            return
        if self.policy.aim == "changing":
            swap = [{"step": 3000, "means": [self.means[1], self.means[0], *self.means[2:]]}]
            data = self.simulate(self.create_problem(self.means, changes=swap), steps=6000).data
        regret = data.regret.values[0]
        late_regret = (regret[-1] - regret[-len(regret) // 5]) / (len(regret) // 5)
        if late_regret > random_regret / 2:
            yield (
                f"late in a run it loses {late_regret:.3f} per step, and random play "
                f"{random_regret:.3f}"
            )

    def check_arm_symmetry(self) -> Iterator[str]:
        runs = min(4 * self.runs, 1000)
        forwards, backwards = (
            self.simulate(problem, steps=60, runs=runs, traces=runs).data.trace_arm.values[0]
            for problem in map(self.create_problem, (self.means, self.means[::-1]))
        )
        for arm in range(len(self.means)):
            for step_count in (1, 60):
                forward_pulls = (forwards[:, :step_count] == arm).sum(axis=1)
                backward_pulls = (backwards[:, :step_count] == len(self.means) - 1 - arm).sum(
                    axis=1
                )
                differences = (
                    forward_pulls - backward_pulls
                )  # paired, since both use common random numbers
                if (
                    abs(differences.mean())
                    > MAX_Z_SCORE * differences.std() / len(differences) ** 0.5
                ):
                    yield (
                        f"of the first {step_count} pulls an arm gets "
                        f"{forward_pulls.mean():.2f}, and {backward_pulls.mean():.2f} if the arms "
                        "are listed backwards; break ties at random"
                    )

    def check_reproducibility(self) -> Iterator[str]:
        problem = self.create_problem(self.means)
        first, second = (self.simulate(problem, steps=100, runs=40, workers=n) for n in (1, 3))
        if first != second:
            yield "one seed gave two results"
        extended = self.simulate(problem, steps=100, runs=70).data.run_regret.values[:, :40]
        if (extended != first.data.run_regret.values).any():
            yield "adding runs changed the earlier ones"

    def check_extremes(self) -> Iterator[str]:
        deterministic = self.create_problem([0.0, 1.0, 1.0, 0.0][: len(self.means)])
        for label, policy in self._iterate_extreme_settings():
            try:
                data = self.simulate(deterministic, policy, steps=100, runs=8, traces=8).data
            except InputError as error:
                if policy is self.policy:
                    yield str(error)
                continue
            statistics = data[["total_reward", "regret", "estimate", "pulls", "best_looking"]]
            if not all(np.isfinite(each).all() for each in statistics.data_vars.values()):
                yield f"with {label} its statistics are not finite"
            elif not np.allclose(data.pulls[0, -1].sum(), 100):
                yield f"with {label} it pulls an arm that does not exist"

    def _iterate_extreme_settings(self) -> Iterator[tuple[str, Policy]]:
        yield "its own parameters", self.policy
        parameters = {name: v for name, v in self.policy.describe().items() if name != "kind"}
        is_typed = not isinstance(self.policy, PythonAgent)  # an agent declares no limits
        for name in self.policy.get_parameter_names() if is_typed else ():
            for value in _EXTREMES if name != "label" else ():
                try:
                    yield f"{name} = {value:g}", self.policy.from_table(parameters | {name: value})
                except InputError:
                    continue

    def check_assumptions(self) -> Iterator[str]:
        """A policy that assumes anything of its rewards must reject 0s mixed with 2.5s."""
        assumption = self.policy.get_reward_assumption()
        low, high = (getattr(self.policy, *each) for each in (("low", 0), ("high", 1)))
        values = [low, low + 2.5 * (high - low)] if assumption == "bounded" else [0, 2.5]
        problem = Discrete(values=[values] * len(self.means))
        experiment = parse_experiment(
            {"problem": problem, "policy": self.policy, "steps": 100, "runs": 2}
        )
        try:
            experiment.create_simulation(experiment.expand_settings())
        except InputError as error:
            if assumption == "any":
                yield f"it declares that it takes any rewards, but: {error}"
        else:
            if assumption != "any":
                yield f"it assumes {assumption} rewards, but accepted {values[1]:g}"

    def check_reference(self, batch: int = 1, delay: int = 0) -> Iterator[str]:
        """Replay the kernel's runs in the reference simulator, and compare each choice."""
        problem, steps, runs = self.create_problem(self.means), 120, 12
        data = self.simulate(
            problem, steps=steps, runs=runs, traces=runs, batch=batch, delay=delay
        ).data
        differences = []
        for run in range(runs):
            reference, pending = (
                ReferenceSimulator(self.policy, problem, steps, self.means, self.seed + run),
                [],
            )
            for arm, reward in zip(
                data.trace_arm.values[0, run], data.trace_reward.values[0, run], strict=True
            ):
                probabilities = reference.compute_probabilities(tie_tolerance=2e-6)
                if reference.has_random_state and not probabilities[arm]:
                    break  # the kernel drew other numbers, so the states have diverged
                by_pulls = np.argsort([each.pulls for each in reference.arms])
                difference = np.eye(len(probabilities))[arm] - probabilities
                differences.append([*difference, *difference[by_pulls]])
                if reference.is_deterministic() and not probabilities[arm]:
                    yield (
                        f"in run {run} at step {reference.run.step} it pulls arm {arm}, but the "
                        f"reference simulator's probabilities are {probabilities}"
                    )
                pending.append((int(arm), float(reward), reference.pull(int(arm))))
                while reference.run.step % batch == 0 and len(pending) > delay:
                    reference.learn(*pending.pop(0))
        if (
            abs(np.sum(differences, axis=0))
            > MAX_Z_SCORE * np.sqrt(np.square(differences).sum(axis=0) + 1)
        ).any():
            yield "over many steps it favours other arms than its formulas say"
