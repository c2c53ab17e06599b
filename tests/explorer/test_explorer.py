"""Test the explorer's form, and the analyses that it renders."""

import json
import math
import re

import numpy as np
import pytest
from checks import assert_close
from hypothesis import given
from hypothesis import strategies as st

import tameshi as tm
from tameshi.analysis.reruns import IncrementalRunner
from tameshi.bandits import problems as bandit_problems
from tameshi.bandits.catalogue import BUILT_IN_POLICIES
from tameshi.core.translation import load_catalogue
from tameshi.experiments import examples
from tameshi.experiments.description import parse_experiment
from tameshi.explorer import views
from tameshi.explorer.form import Form
from tameshi.explorer.widgets import format_value, get_widgets
from tameshi.mdp import learners
from tameshi.mdp import problems as mdp_problems
from tameshi.mdp.catalogue import LEARNERS

PROBLEM = tm.Bernoulli([0.3, 0.5, 0.7])
BUILT_IN_PROBLEMS = {each.kind: each for each in (*bandit_problems.ALL, *mdp_problems.ALL)}
KINDS = BUILT_IN_PROBLEMS | BUILT_IN_POLICIES | {each.kind: each for each in learners.ALL}


def get_example_arguments(declared):
    fields = declared.model_fields.items()
    return {name: field.examples[0] for name, field in fields if field.examples}


@pytest.mark.parametrize("name", examples.NAMES)
def test_example_round_trips_through_the_form(name):
    expected = parse_experiment(examples.get_path(name)).describe()
    actual = parse_experiment(Form.from_example(name, "en").to_table()).describe()
    actual_json, expected_json = (
        json.dumps(each, default=str).replace("\\n", "") for each in (actual, expected)
    )
    assert actual_json == expected_json
    assert expected["title"] in load_catalogue("ja")


@pytest.mark.parametrize("kind", BUILT_IN_PROBLEMS)
def test_every_problem_kind_has_valid_initial_values(kind):
    form = Form({"problem.kind": kind})
    form.apply_action("reset", "problem")
    assert parse_experiment(form.to_table()).problem.kind == kind


def test_every_slider_tick_is_valid():
    sliders = [
        (declared, key, widget)
        for declared in (BUILT_IN_POLICIES | LEARNERS).values()
        for key, widget in get_widgets(declared).items()
        if widget.ticks
    ]
    assert len(sliders) > 30
    for declared, key, widget in sliders:
        for tick in widget.ticks:
            arguments = get_example_arguments(declared) | {key: widget.parse_value(str(tick))}
            assert getattr(declared(**arguments), key) == tick, (declared.kind, key)


def test_kinds_parameters_and_captions_are_translated():
    assert KINDS.keys() == load_catalogue("ja", "kind").keys()
    experiment_classes = [
        Form({"problem.kind": kind}).experiment_class for kind in ("bernoulli", "gambler")
    ]
    descriptions = {
        each.description
        for kind in (*KINDS.values(), *experiment_classes)
        for each in get_widgets(kind).values()
    }
    assert descriptions <= load_catalogue("ja").keys()


@given(st.lists(st.integers(-(10**6), 10**6).map(lambda each: each / 1000), min_size=1))
def test_numbers_round_trip_through_text(values):
    assert get_widgets(tm.Gaussian)["means"].parse_value(format_value("means", values)) == values


@given(
    st.sampled_from(["steps", "delay", "problem.means", "problem.changes", "policy[0].alpha"]),
    st.text('01.,e-[]{}="an、２ ', max_size=9),
)
def test_any_text_is_accepted_or_its_field_is_reported(name, text):
    fields = {
        "problem.kind": "bernoulli",
        "problem.means": "0.1, 0.2",
        "policy[0].kind": "ucb1",
        "steps": "9",
    }
    assert "ucb1" in views.render_view(views.ViewRequest(view="experiment", fields=fields))
    try:
        toml = views.render_view(views.ViewRequest(view="experiment", fields=fields | {name: text}))
    except tm.InputError as error:
        assert error.field.startswith(name)  # noqa: PT017
    else:
        assert 'kind = "bernoulli"' in toml


def test_the_form_cannot_name_a_file():
    with pytest.raises(tm.InputError, match="not a kind that the explorer knows"):
        Form({"problem.kind": "log", "problem.path": "ads.csv"})


def test_a_users_formula_gets_a_slider():
    @tm.index_policy
    def bonus(mean, pulls, c=0.4):
        return mean + c / pulls

    fields = {"problem.kind": "bernoulli", "policy[0].kind": "bonus"}
    html = views.render_view(views.ViewRequest(view="form", fields=fields))
    assert "0.4" in re.search(r'data-ticks="([^"]*)" aria-label="c"', html)[1].split()


def test_cached_result_equals_an_uncached_run():
    cache, table = IncrementalRunner(), {"problem": tm.Bernoulli(arms=4), "steps": 300, "runs": 40}
    for policies in (
        [tm.UCB1(), tm.EpsilonGreedy([0.1, 0.2])],
        [tm.EpsilonGreedy([0.1, 0.2]), tm.UCB1(1), tm.UCB1(1)],
        [tm.UCB1(1), tm.PrimitiveMonteCarlo()],
    ):
        assert cache.run(table | {"policy": policies}) == tm.run(table | {"policy": policies})


def test_walk_through_matches_the_first_simulated_run():
    options = {"steps": 120, "seed": 4, "batch": 5, "delay": 3}
    policy = tm.UCB1(ties="first")
    data = tm.simulate(PROBLEM, policy, runs=1, **options).data
    choices = tm.walk_through(PROBLEM, policy, **options)
    assert [each.arm for each in choices] == data.trace_arm.values[0, 0].tolist()
    assert [each.reward for each in choices] == data.trace_reward.values[0, 0].tolist()
    rows = choices[50].summary()
    np.testing.assert_allclose(rows.score, rows.estimate + np.sqrt(2 * math.log(50) / rows.pulls))


def test_walk_through_explanations_match_the_policy():
    choices = tm.walk_through(PROBLEM, tm.EpsilonGreedy(0.3), steps=300)
    explored = ["It explored" in each.findings()[1] for each in choices]
    assert_close(np.mean(explored), 0.3, math.sqrt(0.21 / 300))
    for choice in np.array(choices)[~np.array(explored)]:
        assert choice.rows.estimate.iloc[choice.arm] == choice.rows.estimate.max()
    last = tm.walk_through(PROBLEM, tm.Thompson(a=2))[-1]
    means = (2 + last.rows.estimate * last.rows.pulls) / (3 + last.rows.pulls)
    assert [posterior.mean() for posterior in last.get_posteriors()] == pytest.approx(
        means.tolist()
    )


@pytest.mark.parametrize("declared", BUILT_IN_POLICIES.values(), ids=BUILT_IN_POLICIES)
def test_every_policy_can_be_stepped_through(declared):
    policy = declared(**get_example_arguments(declared))
    problem = (
        tm.Gaussian([0, 1])
        if policy.get_reward_assumption() == "continuous"
        else tm.Bernoulli([0.3, 0.7])
    )
    choices = tm.walk_through(problem, policy, steps=30)
    assert choices[-1].summary().pulls.sum() == 29
    assert all(
        each.rows.chance.iloc[each.arm] > 0 and len(each.findings("ja")) > 1
        for each in choices[::7]
    )


def test_levers_are_shuffled_and_use_common_random_numbers():
    first_lever_means = set()
    for seed in range(12):
        levers = tm.Levers(PROBLEM, [tm.Oracle(), tm.Fixed(0)], steps=40, runs=10, seed=seed)
        for _ in range(40):
            levers.pull(0)
        score = levers.score()
        first_lever_means.add(mean := round(score.levers.true_mean[0], 9))
        human, oracle, worst = score.summary().itertuples()
        assert human.regret == pytest.approx(40 * (0.7 - mean))
        assert human.total_reward == {0.7: oracle, 0.3: worst}.get(mean, human).total_reward
        assert (oracle.beaten, worst.beaten) == (0, mean > 0.3)
    assert first_lever_means == {0.3, 0.5, 0.7}


def test_missing_extra_prints_the_install_command(tameshi, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda _name: None)
    assert 'install --python 3.14 ".[explore]"' in tameshi("explore", status=2)


def test_full_width_numbers_are_normalized_but_quoted_text_is_not():
    rows = '[{ state = "①、", action = "go", done = true }]'
    assert get_widgets(tm.Table)["transitions"].parse_value(rows)[0]["state"] == "①、"
    assert get_widgets(tm.Bernoulli)["means"].parse_value("０.３、０.５") == [0.3, 0.5]


def test_blank_steps_does_not_reset_the_form():
    form = Form({"problem.kind": "bernoulli", "runs": "7", "policy[0].kind": "ucb1"})
    form.apply_action("reset", "policy[0]")
    assert (form.to_table()["runs"], len(form.players)) == (7, 1)
