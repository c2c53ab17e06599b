"""The public API for writing a policy: results, helper methods, error messages and integration."""

import json
import math
import random
import subprocess
import sys
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
from checks import assert_close, assert_frequencies, count_pulls_at, get_choices
from scipy import special

import tameshi as tm

PROBLEM = tm.Bernoulli([0.3, 0.5, 0.7])


class PerturbedHistory(tm.HighestScore):
    scale: float = 1.1
    first_tries = 1

    def score(self, arm, run):
        pseudo_count = math.ceil(self.scale * arm.pulls)
        pseudo_reward = tm.rng.binomial(run.rng, pseudo_count, 0.5)
        return (arm.total_reward + pseudo_reward) / (arm.pulls + pseudo_count)


class Maillard(tm.InProportion):
    first_tries = 1

    def weight(self, arm, run):
        return math.exp(-2 * arm.pulls * (run.top - arm.estimate) ** 2)


class StatefulThompson(tm.HighestScore):
    prior: float = 1.0

    class Arm(tm.ArmState):
        failures: float

    class Run(tm.RunState):
        reward_count: int = 5

    def on_reward(self, arm, run, reward):
        arm.failures += 1 - reward
        run.reward_count += 1

    def draw_mean(self, arm, rng):
        return tm.rng.beta(rng, self.prior + arm.total_reward, b=self.prior + arm.failures)

    def score(self, arm, run):
        return self.draw_mean(arm, run.rng)


def assert_regret(policy, expected, expected_error):
    regret = tm.simulate(PROBLEM, policy, steps=1000, runs=4000).data.run_regret.values
    assert_close(regret.mean(), expected, regret.std() / regret.size**0.5, expected_error)


def test_perturbed_history_has_the_reference_regret():
    assert_regret(PerturbedHistory(), 13.76, 0.08)


def test_maillard_sampling_has_the_regret_of_a_numpy_implementation():
    rng, means, runs = np.random.default_rng(0), np.array(PROBLEM.means), np.arange(2000)
    pulls, totals = np.ones((len(runs), 3)), 1.0 * (rng.random((len(runs), 3)) < means)
    for _ in range(997):
        estimates = totals / pulls
        gaps = estimates.max(axis=1, keepdims=True) - estimates
        cdf = special.softmax(-2 * pulls * gaps**2, axis=1).cumsum(axis=1)
        arms = (cdf[:, :-1] < rng.random((len(runs), 1))).sum(axis=1)
        pulls[runs, arms] += 1
        totals[runs, arms] += rng.random(len(runs)) < means[arms]
    regret = pulls @ (means.max() - means)
    assert_regret(Maillard(), regret.mean(), regret.std() / regret.size**0.5)
    first_pulls = get_choices(tm.simulate(PROBLEM, Maillard(), steps=3, runs=10))
    assert (np.sort(first_pulls) == [0, 1, 2]).all()


@pytest.mark.parametrize("policy", [PerturbedHistory, Maillard, StatefulThompson])
def test_a_subclass_passes_the_conformance_check(policy):
    assert "agrees with its twin" in tm.check_policy(policy, late=policy is Maillard)


@pytest.mark.parametrize("prior", [1, 0.4])
def test_speculative_sampling_changes_no_choice(prior):
    class Unvectorized(StatefulThompson):
        can_speculate = False

    assert StatefulThompson.can_speculate
    fast, slow = (
        get_choices(tm.simulate(PROBLEM, policy(prior), steps=200, runs=64, traces=64))
        for policy in (StatefulThompson, Unvectorized)
    )
    np.testing.assert_array_equal(fast, slow)


def test_a_score_with_a_side_effect_is_not_repeated():
    class Counting(StatefulThompson):
        def score(self, arm, run):
            run.reward_count += 1
            return super().score(arm, run)

    assert not Counting.can_speculate


def test_methods_constants_and_super_follow_pythons_rules():
    class Base(tm.UCB1):
        def get_sign(self):
            return -1

        def score(self, arm, run):
            return self.get_sign() * tm.UCB1.score(self, arm, run)

    class Derived(Base):
        FACTOR: ClassVar[int] = 4

        @staticmethod
        def _halve(value):
            return value / 2

        @property
        def doubled_alpha(self):
            return 2 * self.alpha

        def get_sign(self):
            return -super().get_sign()

        def score(self, arm, run):
            offset = self._halve(self.doubled_alpha) - self.alpha
            return self.FACTOR * super().score(arm, run=run) + offset

    result = tm.simulate(PROBLEM, [Derived(), tm.UCB1()], steps=100, runs=10)
    np.testing.assert_array_equal(get_choices(result, 0), get_choices(result, 1))
    ours, built_in = (tm.walk_through(PROBLEM, each, steps=20) for each in (Derived(), tm.UCB1()))
    assert [each.arm for each in ours] == [each.arm for each in built_in]


def test_an_overridden_thompson_score_sees_only_exact_draws():
    class Clipped(tm.Thompson):
        def score(self, arm, run):
            draw = super().score(arm, run)
            return draw if draw >= 0 else 9.0

    result = tm.simulate(tm.Bernoulli([0, 1]), Clipped(), steps=2, runs=100_000)
    assert_frequencies(count_pulls_at(result, 2), [1, 2])
    with pytest.raises(tm.InputError, match="would ignore your hooks"):
        tm.simulate(tm.Gaussian([0, 1]), Clipped(), steps=2)


def test_a_subclass_is_tuned_and_saved_as_a_live_agent(tmp_path):
    tuned = tm.tune(PROBLEM, PerturbedHistory(), search={"scale": [1.1, 50]}, steps=300, runs=128)
    assert tuned.best.scale == 1.1

    class Local(StatefulThompson):  # registered during this test
        pass

    agent = tm.LiveAgent(Local(), 3, seed=0)
    for _ in range(20):
        agent.update(arm := agent.choose(), int(arm == 2))
    agent.save(tmp_path / "agent.json")
    loaded = tm.LiveAgent.load(tmp_path / "agent.json")
    assert json.loads(loaded.to_json())["state"]["run.reward_count"] == [25]
    assert [loaded.choose() for _ in range(30)] == [agent.choose() for _ in range(30)]


PLUGIN = """
import tameshi as tm

class Bonus(tm.UCB1):
    c: float = 1.0

    class Arm(tm.UCB1.Arm):
        bonus: float = 1

    def get_bonus(self, arm: Arm, run: tm.RunState) -> float:
        return self.c * arm.bonus * tm.rng.gamma(run.rng, 2) / arm.pulls

    def score(self, arm: tm.UCB1.Arm, run: tm.UCB1.Run) -> float:
        return super().score(arm, run) + self.get_bonus(arm, run)
"""


def test_a_plugin_runs_on_the_command_line_and_on_dask_workers(tameshi):
    from distributed import Client, LocalCluster

    Path("mine.py").write_text(PLUGIN)
    command = "run --plugin mine.py --arms 3 --policy bonus:c=2 --steps 50 --runs 40 --json"
    (local,) = json.loads(tameshi(command))["policies"]
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        policy = {"kind": "bonus", "c": 2}
        remote = tm.simulate(tm.Bernoulli(arms=3), [policy], steps=50, runs=40, client=client)
    assert remote.summary().regret.item() == pytest.approx(local["regret"]["mean"])


def test_mypy_reports_a_misspelt_field(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import tameshi as tm\n"
        "class Mine(tm.HighestScore):\n"
        "    class Arm(tm.ArmState):\n"
        "        bonus: float\n"
        "    class Run(tm.RunState):\n"
        "        scale: float = tm.field(lifetime='step')\n"
        "    def score(self, arm: Arm, run: Run) -> float:\n"
        "        noise = tm.rng.normal(run.rng) * run.scale * arm.bonus / arm.pulls / self.arms\n"
        "        return noise + arm.bonsu + run.stpe\n"
    )
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "mine.py"]
    output = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert '"Arm" has no attribute "bonsu"' in output.stdout
    assert '"Run" has no attribute "stpe"' in output.stdout
    assert output.stdout.count("[attr-defined]") == 2


def misspell_field(self, arm, run):
    mean = arm.estimate
    return mean + 1 / arm.puls


def misspell_parameter(self, arm, run):
    return self.scael


def assign_undeclared(self, arm, run):
    arm.xyzzy = 1
    return 0.0


def assign_string(self, arm, run):
    arm.estimate = "high"
    return 0.0


def assign_parameter(self, arm, run):
    self.scale += 1
    return 0.0


def call_scipy(self, arm, run):
    return special.betaincinv(1, 1, 0.5)


def call_with_wrong_type(self, arm, run):
    return math.sqrt(arm)


def omit_rng(self, arm, run):
    return tm.rng.beta(1, 2)


def pass_run_as_rng(self, arm, run):
    return tm.rng.normal(run)


def call_unknown_sampler(self, arm, run):
    return tm.rng.poisson(run.rng, 1)


def use_undefined_name(self, arm, run):
    return sqrt(arm.pulls)  # noqa: F821


def use_unseeded_generator(self, arm, run):
    mean = arm.estimate
    return mean + random.random()


def return_tuple(self, arm, run):
    return arm.estimate, arm.pulls


def return_none(self, arm, run):
    if arm.pulls:
        return arm.estimate
    return None


def omit_argument(self, arm):
    return 0.0


def return_nan(self, arm, run):
    return arm.total_reward / arm.pulls


def raise_error(self, arm, run):
    if run.step > 2:
        raise ValueError("too late")
    return 0.0


@pytest.mark.parametrize(
    ("score", "cause", "line"),
    [
        (misspell_field, "no field 'puls'; did you mean 'pulls'", "arm.puls"),
        (misspell_parameter, "did you mean 'scale'", "self.scael"),
        (assign_undeclared, "no field 'xyzzy'; declare", "arm.xyzzy"),
        (assign_string, "expected a float64", '"high"'),
        (assign_parameter, "assigns self.scale", "self.scale += 1"),
        (call_scipy, "betaincinv", "special.betaincinv"),
        (call_with_wrong_type, "unsupported call sqrt(record)", "math.sqrt(arm)"),
        (omit_rng, "does not match the signature (rng, a, b)", "tm.rng.beta(1, 2)"),
        (pass_run_as_rng, "run.rng", "tm.rng.normal(run)"),
        (call_unknown_sampler, "poisson is undefined", "tm.rng.poisson"),
        (use_undefined_name, "'sqrt' is not defined", "sqrt(arm.pulls)"),
        (use_unseeded_generator, "use tm.rng", "random.random()"),
        (return_tuple, "should return one number", "return arm.estimate, arm.pulls"),
        (return_none, "should return one number, not None", "return None"),
        (omit_argument, "take the arguments (self, arm, run)", "def omit_argument"),
        (return_nan, "returned NaN", "def return_nan"),
        (raise_error, "too late", "raise ValueError"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_mistake_in_a_hook_gets_its_cause_and_line(score, cause, line, capfd):
    namespace = {"score": score, "first_tries": 0, "__module__": __name__}
    with pytest.raises(tm.InputError) as caught:
        tm.simulate(PROBLEM, type("Mine", (PerturbedHistory,), namespace), steps=5, runs=2)
    message, location = str(caught.value).splitlines()
    assert cause in message
    assert len(message) < 300
    assert location.startswith(f"  {__file__}, line ")
    assert line in location
    assert capfd.readouterr() == ("", "")


def test_invalid_weights_are_rejected():
    class Signed(tm.InProportion):
        offset: float = 0

        def weight(self, arm, run):
            return self.offset * (arm.true_mean - 0.4)

    for offset in (0, 1):
        with pytest.raises(tm.InputError, match=r"Signed\.weight should return finite weights"):
            tm.simulate(PROBLEM, Signed(offset), steps=5, runs=2)


def test_an_invalid_field_is_rejected_where_it_is_declared():
    with pytest.raises(tm.InputError, match=r"Arm\.history: should be annotated as float or int"):

        class Arm(tm.ArmState):
            history: list[float]
