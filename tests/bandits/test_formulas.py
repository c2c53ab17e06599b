"""Index formulas: their results, the compile cache, error messages and sqrt hoisting."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest
from checks import assert_frequencies, count_pulls_at, get_choices
from hypothesis import given
from hypothesis import strategies as st

import tameshi as tm
from tameshi.bandits.sqrt_hoisting import INVERSE_SQRT, hoist_square_roots

PROBLEM = tm.Gaussian(
    [0, 0.2, 0.4, 0.6, 0.8], std=[1e-4, 1, 1, 1, 1]
)  # compared in double precision
SIGN = 1


def simulate_policies(*policies, steps=300, **options):
    return tm.simulate(PROBLEM, list(policies), steps=steps, runs=40, **options)


def test_a_ucb_formula_makes_the_built_ins_choices_however_it_is_written():
    def bonus(alpha, step, pulls):
        return math.sqrt(alpha * math.log(step) / pulls)

    @tm.index_policy
    def my_ucb(mean, pulls, step, alpha=2.0):
        return mean + math.sqrt(alpha * math.log(step) / pulls)

    @tm.index_policy
    def with_helper(step, pulls, mean, *, alpha):
        return mean + bonus(alpha, step, pulls)

    result = simulate_policies(
        tm.UCB1(0.5), my_ucb(alpha=[0.5, 2]), with_helper(alpha=0.5), steps=150
    )
    labels = ["my-ucb (alpha=0.5)", "my-ucb (alpha=2)", "with-helper (alpha=0.5)"]
    assert result.summary().index[1:].tolist() == labels
    assert (get_choices(result, 1) == get_choices(result, 0)).all()
    assert (get_choices(result, 3) == get_choices(result, 0)).all()
    assert (get_choices(result, 2) != get_choices(result, 0)).any()
    assert "alpha * math.log(step)" in result.data.attrs["policy_sources"]


def test_a_formula_receives_the_step_the_pulls_the_arms_and_the_horizon():
    @tm.index_policy
    def switches(pulls, step, arms, steps):
        return pulls if step >= steps - arms else -pulls

    arms = get_choices(simulate_policies(switches, steps=25))
    assert (np.sort(arms[:, :20].reshape(-1, 5)) == np.arange(5)).all()
    assert (arms[:, 20:] == arms[:, 20:21]).all()


def test_every_arm_is_tried_first_even_if_the_index_is_infinite():
    result = simulate_policies(tm.index_policy(lambda mean: math.inf), steps=7)
    assert (np.sort(get_choices(result)[:, :5]) == np.arange(5)).all()


def test_a_formula_may_use_seeded_noise():
    policy = tm.index_policy(lambda normal, uniform: normal + uniform)
    serial, parallel = (
        tm.simulate(PROBLEM, [policy], steps=6, runs=20_000, workers=n) for n in (1, 2)
    )
    assert serial == parallel
    assert_frequencies(count_pulls_at(serial, 6), np.ones(5))


def test_a_changed_constant_takes_effect_in_the_same_process(monkeypatch):
    policy = tm.index_policy(lambda mean: SIGN * mean)
    before = simulate_policies(policy).summary().regret.item()
    monkeypatch.setattr(sys.modules[__name__], "SIGN", -1)
    assert simulate_policies(policy).summary().regret.item() > 2 * before


def test_edits_to_a_helpers_file_take_effect_and_unchanged_code_is_not_compiled_again(tmp_path):
    (tmp_path / "main.py").write_text(
        "import helper, tameshi as tm\n"
        "from numba.core import event\n"
        "policy = tm.index_policy(lambda mean: helper.value(mean))\n"
        "with event.install_recorder('numba:compile') as compiled:\n"
        "    result = tm.simulate(tm.Bernoulli([0, 1]), [policy], steps=10, runs=1)\n"
        "print(result.summary().regret.item(), bool(compiled.buffer))\n"
    )

    def run_script(sign, body):
        (tmp_path / "helper.py").write_text(f"SIGN = {sign}\ndef value(x):\n    return {body}\n")
        command = [sys.executable, "-B", "main.py"]
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).strip()

    assert run_script(1, "SIGN * x") == "1.0 True"
    assert run_script(1, "SIGN * x") == "1.0 False"
    assert run_script(-1, "SIGN * x") == "9.0 True"
    assert run_script(-1, "SIGN * -x") == "1.0 True"


TABLE = {"a": 1}


def uses_a_dict(mean):
    total = mean
    return total + TABLE["a"]


def broken_helper(x):
    return x.imaginary


def calls_broken_helper(mean):
    return broken_helper(mean)


def returns_text(mean):
    return "high"


def returns_nan(mean, step):
    return math.sqrt(mean - 100)


def unseeded(mean):
    return mean + np.random.rand()


def raises(mean):
    if mean > 0:
        raise ValueError("too high")
    return mean


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (uses_a_dict, r"cannot be compiled.*'TABLE'.*\n.*line \d+: return total \+ TABLE"),
        (calls_broken_helper, r"imaginary.*\n.*line \d+: return x.imaginary"),
        (returns_text, "should return one number"),
        (returns_nan, r"returned NaN for mean=.*, pulls=1, step=5"),
        (unseeded, "argument named normal or uniform"),
        (raises, "raised ValueError.*too high"),
    ],
)
def test_a_broken_formula_gets_one_message_that_points_at_it(formula, message, capfd):
    with pytest.raises(tm.InputError, match=message):
        simulate_policies(tm.index_policy(formula))
    assert capfd.readouterr() == ("", "")


def test_a_badly_declared_formula_is_rejected():
    with pytest.raises(tm.InputError, match="did you mean 'mean'"):
        tm.index_policy(lambda meen: meen)
    with pytest.raises(tm.InputError, match="label: this name is reserved"):
        tm.index_policy(lambda mean, label=1: mean)
    with pytest.raises(tm.InputError, match=r"put @tm\.index_policy above it"):
        simulate_policies(returns_text)


def test_a_formula_cannot_shadow_a_built_in():
    @tm.index_policy
    def greedy(mean):
        return -mean

    assert greedy().describe()["kind"] == "my-greedy"


def standard_ucb(mean, pulls, step):
    return mean + math.sqrt(2 * math.log(step) / pulls)


def halved(mean, pulls, step):
    return mean + np.sqrt(math.log(step) / (2 * pulls)) - (step / pulls * 3) ** 0.5


def repeated_division(mean, pulls, step):
    return math.sqrt(pulls / (step / pulls) / pulls) + math.sqrt((1 + mean**2) / pulls / pulls)


def reassigned(mean, pulls, step):
    pulls += 1
    return math.sqrt(step / pulls)


def not_a_factor(mean, pulls, step):
    return math.sqrt(step / (pulls + 1)) + math.sqrt(1 + step / pulls) + math.sqrt(step * pulls)


@pytest.mark.parametrize("formula", [standard_ucb, halved, repeated_division])
@given(st.floats(-9, 9), st.integers(1, 10**9), st.integers(1, 10**9))
def test_hoisting_a_root_keeps_its_value(formula, mean, pulls, step):
    hoisted = hoist_square_roots(formula)(mean, pulls, step, **{INVERSE_SQRT: pulls**-0.5})
    assert hoisted == pytest.approx(formula(mean, pulls, step), rel=1e-12, abs=1e-12)


@pytest.mark.parametrize("formula", [reassigned, not_a_factor])
def test_other_roots_are_not_hoisted(formula):
    assert hoist_square_roots(formula) is formula
