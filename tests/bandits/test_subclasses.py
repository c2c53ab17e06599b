"""Users' subclasses: their own namespace, their hooks' names, and their kinds."""

import numpy as np
import pytest

import tameshi as tm

PROBLEM = tm.Bernoulli([0.3, 0.7])


def test_fields_with_the_kernels_or_the_problems_names_are_separate():
    class Coins(tm.Problem):
        arm_terms = ("std", "low", "tied")

        def get_arm_terms(self):
            return {"std": 0.5, "low": [0.3, 0.7], "tied": 1}

        def fixed_means(self):
            return [0.3, 0.7]

        @staticmethod
        def reward(arm, variate, lookup_table):
            return arm.tied if variate < arm.low else 0.0

    class Colliding(tm.HighestScore):
        """Greedy with `initial=1`, if and only if none of its fields is shared."""

        arm_terms = ("low", "earned")
        run_terms = ("total",)

        class Run(tm.RunState):
            top: float
            choice: int
            paid: float = tm.field(lifetime="pull")

        def start(self, runs, arms):
            arms["low"], runs["top"] = 1, 7

        def on_pull(self, arm, run):
            run.paid = 5

        def on_reward(self, arm, run, reward):
            run.total += reward
            run.choice += 1
            arm.earned += reward
            arm.low = arm.earned / arm.seen

        def score(self, arm, run):
            return arm.low if run.top == 7 and run.total <= run.choice else -arm.low

    sizes = {"steps": 60, "runs": 40, "delay": 3}
    actual = tm.simulate(Coins(), Colliding(), **sizes).data
    expected = tm.simulate(PROBLEM, tm.Greedy(initial=1), **sizes).data
    for name in ("trace_arm", "run_total_reward", "run_regret", "arm_reward"):
        np.testing.assert_array_equal(actual[name], expected[name], err_msg=name)


def test_a_live_agent_with_a_subclass_loads_with_its_own_fields():
    class Counting(tm.UCB1):
        run_terms = ("total",)

        def on_reward(self, arm, run, reward):
            run.total += 2 * reward

    agent = tm.LiveAgent(Counting(alpha=0.5), 3, seed=0)
    for _ in range(5):
        agent.update(agent.choose(), 1)
    loaded = tm.LiveAgent.from_json(agent.to_json())
    assert isinstance(loaded.policy, Counting)
    assert '"run.total":[10.0]' in loaded.to_json()
    assert [loaded.choose() for _ in range(9)] == [agent.choose() for _ in range(9)]


def test_a_subclass_runs_again_by_kind_and_never_shadows_a_built_in_one():
    class Greedy(tm.EpsilonGreedy):
        pass

    class Loaded(tm.Bernoulli):
        pass

    result = tm.simulate(Loaded([0.3, 0.7]), Greedy(), steps=5, runs=2)
    assert result.experiment["policy"][0]["kind"] == "my-greedy"
    assert "class Greedy(tm.EpsilonGreedy)" in result.data.attrs["policy_sources"]
    assert tm.run(result.experiment) == result


@pytest.mark.parametrize(
    ("base", "name", "method", "hint"),
    [
        (tm.HighestScore, "on_rewards", lambda self, arm, run, reward: None, "'on_reward'"),
        (tm.HighestScore, "update", lambda self, arm, run, reward: None, "'on_reward'"),
        (tm.HighestScore, "onReward", lambda self, a, r, x: None, "'on_reward'"),
        (tm.UCB1, "scores", lambda self, arm, run: 0, "'score'"),
        (tm.UCB1, "on_episode", lambda self: None, "on_step"),
        (tm.QLearning, "lern", lambda self, agent, step: None, "'learn'"),
        (tm.Bernoulli, "rewards", staticmethod(lambda arm, variate, lookup_table: 0), "'reward'"),
    ],
)
def test_a_misspelt_hook_is_rejected(base, name, method, hint):
    subclass = type("Mine", (base,), {name: method, "__module__": __name__})
    with pytest.raises(tm.InputError, match=rf"Mine\.{name}: is not a hook.*{hint}"):
        subclass()


def test_helpers_are_not_taken_for_misspelt_hooks():
    class WithHelpers(tm.HighestScore):
        def scores(self):
            return []

        def on_win(self, arm, run, reward):
            pass

        def on_pull(self, arm, run):
            WithHelpers.on_win(self, arm, run, 0)

    assert WithHelpers().scores() == []


class SharesPulls(tm.HighestScore):
    arm_terms = ("pulls",)


class LacksComma(tm.HighestScore):
    arm_terms = "index"


class SharesSteps(tm.HighestScore):
    steps: int = 3


class Undeclared(tm.HighestScore):
    def on_reward(self, arm, run, reward):
        run.total += reward


class ObsoleteDeclaration(tm.HighestScore):
    step_terms = ("scale",)


class ObsoleteHook(tm.HighestScore):
    def merit(self, arm):
        return arm.pulls


class LacksWeight(tm.InProportion):
    pass


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (SharesPulls, "Arm: 'pulls' is reserved"),
        (ObsoleteDeclaration, 'step_terms: is no longer used.*lifetime="step"'),
        (ObsoleteHook, "rename it to recommendation_score"),
        (LacksWeight, "LacksWeight.weight: is missing"),
        (LacksComma, "should be a tuple"),
        (SharesSteps, "SharesSteps.steps: this name is reserved"),
        (Undeclared, "sets 'total', which is not declared"),
    ],
)
def test_an_invalid_declaration_is_rejected(policy, message):
    with pytest.raises(tm.InputError, match=message):
        tm.simulate(PROBLEM, policy, steps=5)


def test_a_problem_without_a_reward_is_rejected():
    class Incomplete(tm.Problem):
        def fixed_means(self):
            return [0, 1]

    with pytest.raises(tm.InputError, match=r"Incomplete\.reward: is missing"):
        tm.simulate(Incomplete(), "ucb1", steps=5)


def test_annotations_may_name_types_that_are_not_imported():
    @tm.index_policy
    def annotated(mean: NotImported, c: int = 2) -> NotImported:  # noqa: F821
        return mean * c

    assert annotated().c == 2
