import pytest

import tameshi as tm


def get_fields(policy, target):
    return {each.record_name: each for each in policy.get_state_fields() if each.target == target}


def test_a_users_scratch_field_is_separate_from_the_argmaxs():
    class Scratch(tm.HighestScore):
        class Run(tm.RunState):
            top: float = tm.field(lifetime="choice")

    assert {"top", "policy.top"} <= get_fields(Scratch, "run").keys()


def test_a_redeclared_field_can_start_at_zero():
    class Zeroed(tm.BayesUCB):
        class Arm(tm.ArmState):
            a: float = 0.0
            b: float

    assert [get_fields(Zeroed, "arm")[name].initial for name in "ab"] == [0, 1]


def test_a_default_that_would_be_ignored_is_rejected():
    with pytest.raises(tm.InputError, match="annotate it"):
        type("Arm", (tm.BayesUCB.Arm,), {"a": 5.0})
    with pytest.raises(tm.InputError, match=r"cannot start at 0\.5"):
        type("Arm", (tm.ArmState,), {"__annotations__": {"count": int}, "count": 0.5})


def test_a_classmethod_helper_is_reported():
    class WithClassmethod(tm.HighestScore):
        @classmethod
        def get_bonus(cls):
            return 1.0

        def score(self, arm, run):
            return self.get_bonus()

    with pytest.raises(tm.InputError, match="get_bonus: is a classmethod"):
        tm.simulate(tm.Bernoulli([0, 1]), [WithClassmethod()], steps=2, runs=1)


def test_a_field_may_have_the_name_of_a_distribution():
    class NamedBeta(tm.HighestScore):
        class Arm(tm.ArmState):
            beta: float = 1.0

        def get_shapes(self, arm):
            return 1.0 + arm.total_reward, arm.beta + arm.seen - arm.total_reward

        def score(self, arm, run):
            return tm.rng.beta(run.rng, *self.get_shapes(arm))

    result = tm.simulate(tm.Bernoulli([0, 1]), [NamedBeta()], steps=200, runs=32)
    assert result.summary().regret.item() < 5  # random play loses 100


class Stateful(tm.HighestScore):
    class Run(tm.RunState):
        count: float
        scale: float = tm.field(lifetime="step")


def count_in_on_step(self, run):
    run.count += 1


def draw_in_on_step(self, run):
    run.scale = tm.rng.normal(run.rng)


def set_scale(self, arm, run):
    run.scale = arm.estimate


def set_pulls(self, arm, run):
    arm.pulls = 0


@pytest.mark.parametrize(
    ("hooks", "message"),
    [
        ({"on_step": count_in_on_step}, "sets 'count', but on_step is called once"),
        ({"on_step": draw_in_on_step}, "uses 'rng', but on_step is called once"),
        ({"on_pull": set_scale}, "only on_step may set it"),
        ({"on_pull": set_pulls}, "which the kernel maintains"),
        ({"score": lambda self, arm, run: run.top}, "only InProportion provides"),
        ({"weight": lambda self, arm, run: 1.0}, "weight: is never called"),
        ({"score": lambda self, run, arm: 1.0}, "in the order"),
    ],
)
def test_a_hook_that_would_give_a_wrong_result_is_rejected(hooks, message):
    policy = type("Mistaken", (Stateful,), hooks | {"__module__": __name__})
    with pytest.raises(tm.InputError, match=message):
        tm.simulate(tm.Bernoulli([0, 1]), [policy()], steps=2, runs=1)


def test_a_constructor_that_sets_parameters_is_rejected():
    with pytest.raises(tm.InputError, match="annotated attributes"):

        class WithConstructor(tm.HighestScore):
            def __init__(self, c=2.0):
                self.c = c
