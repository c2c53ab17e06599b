"""Defining MDPs by tables, functions and maps, and the errors for invalid definitions."""

from typing import NamedTuple

import pandas as pd
import pytest
from games import create_table
from hypothesis import given
from hypothesis import strategies as st

import tameshi as tm
from tameshi.mdp.catalogue import LEARNERS

ROWS = [
    {"state": "a", "action": "go", "next": "a", "probability": 0.4, "reward": 5},
    {"state": "a", "action": "go", "next": "end", "probability": 0.6, "reward": -3, "done": True},
]
PROBLEM = {"kind": "table", "discount": 0.9, "start": "a", "transitions": ROWS}
VALID_EXPERIMENT = {
    "episodes": 5,
    "runs": 2,
    "problem": PROBLEM,
    "learner": [{"kind": "q-learning"}],
}


def override_row(**changes):
    return {"problem": PROBLEM | {"transitions": [ROWS[0] | changes, ROWS[1]]}}


def override_learner(kind, **parameters):
    return {"learner": [{"kind": kind, **parameters}]}


def override_problem(kind, **parameters):
    return {"problem": {"kind": kind, **parameters}}


def test_equivalent_table_formats_give_the_same_solution():
    capitalized = [{key.title(): value for key, value in row.items()} for row in ROWS]
    capitalized[0]["Probability"] = "2 / 5"
    frame = pd.DataFrame([ROWS[0] | {"done": False}, ROWS[1]])
    for rows in (ROWS, ROWS[::-1], capitalized, frame):
        assert tm.solve(PROBLEM | {"transitions": rows}).values.to_dict() == pytest.approx(
            {"a": 0.2 / 0.64}
        )


def test_state_dependent_actions_and_a_start_distribution():
    problem = create_table(
        ("high", "search", "low", 1, 3),
        ("low", "recharge", "high"),
        ("low", "wait", "low", 1, 1),
        discount=0.5,
        start={"high": "1/4", "low": 0.75},
        max_steps=10,
    )
    solution = tm.solve(problem)
    assert solution.best_actions == {"high": ["search"], "low": ["recharge", "wait"]}
    assert solution.start_value == pytest.approx(2.5)
    assert len(tm.simulate(problem, tm.Sarsa(), episodes=9).action_values()) == 3


def test_an_outcome_function_becomes_a_kind_with_parameters():
    class Turn(NamedTuple):
        throws: int
        face: int

    @tm.game(start=Turn(2, 0))
    def best_of_two(turn, sides=6):
        yield tm.Outcome("keep", reward=turn.face, done=True)
        for face in range(1, sides + 1) if turn.throws else ():
            yield tm.Outcome("throw", Turn(turn.throws - 1, face), 1 / sides)

    solution = tm.solve(best_of_two)
    assert solution.start_value == pytest.approx(4.25)
    assert solution.best_actions["throws=1,face=4"] == ["keep"]
    result = tm.simulate(best_of_two(sides=2), tm.QLearning(), episodes=3)
    assert result.summary().optimal_return.item() == pytest.approx(1.75)
    assert tm.run(result.experiment) == result
    assert "def best_of_two" in result.data.attrs["policy_sources"]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (lambda n: [tm.Outcome("go", n + 1)], "over 1,000,000 states"),
        (lambda n: [tm.Outcome("go", 1)] * (n == 0), "state '1' has no outcomes"),
        (lambda n: [tm.Outcome("go", 1 / n)], r"in state '0'.*ZeroDivision.*\n.*line \d+"),
        (lambda n: [("go", 0)], r"should yield tm\.Outcome"),
        (lambda n: [tm.Outcome("go", [1])], "state '0' cannot be used .*unhashable"),
        (lambda n: [tm.Outcome("go", 0, reward=float("nan"))], "state '0', action 'go': reward"),
        (lambda n: [tm.Outcome("go", 0, p) for p in (2, -1)], "probability should be from 0 to 1"),
        (lambda n: [tm.Outcome("go", "0")], "have the label '0'"),
    ],
)
def test_an_invalid_outcome_names_its_state(rules, message):
    with pytest.raises(tm.InputError, match=message):
        tm.solve(tm.game(start=0)(rules)())


NON_TERMINATING = [{"state": "a", "action": "go", "next": "a", "reward": 1}]
REWARDING_CYCLE = [*NON_TERMINATING, {"state": "a", "action": "quit", "reward": -1, "done": True}]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (override_row(probability=0.3), "state 'a', action 'go': probabilities sum to 0.9;"),
        (override_row(probability=1.4), r"problem.transitions\[0\].probability: should be less"),
        (override_row(probability="1/0"), r"transitions\[0\].probability: should be a number"),
        (
            override_row(next="aa"),
            r"transitions\[0\].next: no row starts from state 'aa'.*mean 'a'",
        ),
        (override_row(reward=float("inf")), r"transitions\[0\].reward: should be a finite"),
        (override_row(rewrad=1), r"transitions\[0\].rewrad: unknown key; did you mean 'reward'"),
        ({"problem": PROBLEM | {"transitions": [{"state": "a"}]}}, r"\[0\].action: is missing"),
        ({"problem": PROBLEM | {"transitions": []}}, "problem.transitions: should be a list"),
        ({"problem": PROBLEM | {"discount": 1.5}}, "problem.discount: should be less"),
        ({"problem": PROBLEM | {"start": "b"}}, "problem.start: no row starts from state 'b'"),
        ({"problem": PROBLEM | {"start": {"a": 0.5}}}, "problem.start: should be probabilities"),
        (
            {"problem": PROBLEM | {"transitions": NON_TERMINATING}},
            "max_steps: .*'a' an episode never ends",
        ),
        (
            {"problem": PROBLEM | {"transitions": NON_TERMINATING, "discount": 1, "max_steps": 5}},
            "state 'a' is unbounded",
        ),
        (
            {"problem": PROBLEM | {"transitions": REWARDING_CYCLE}}
            | override_learner("sarsa", epsilon=0),
            "max_steps: .*had not ended after 1,000,000 steps, in state 'a'",
        ),
        (
            {"problem": PROBLEM | {"transitions": REWARDING_CYCLE}}
            | override_learner("td", policy="go"),
            "never ends under this policy",
        ),
        (override_learner("td", policy="og"), r"learner\[0\].policy: .*choose from uniform"),
        (override_learner("td", policy={"b": "go"}), "policy: there is no state 'b'"),
        (override_learner("td", policy={"a": "stop"}), "state 'a' has no action 'stop'"),
        (override_learner("td", policy={"a": {"go": 0.5}}), "probabilities that sum to 1"),
        (override_learner("td", step_size=0), r"learner\[0\].step_size: should be above 0"),
        (override_learner("td", step_size="1/n^2"), "step_size: should be above 0"),
        (override_learner("sarsa", epsilon=0.1, temperature=1), "either epsilon or temperature"),
        (override_learner("q-lerning"), "did you mean 'q-learning'"),
        ({"steps": 5}, "steps: table has states; give episodes instead"),
        (override_problem("bernoulli", arms=2), "episodes: bernoulli has no states; give steps"),
        (override_problem("grid-world", map="S..\n.G"), r"problem.map\[1\]: has 2 cells"),
        (override_problem("grid-world", map="S?G"), r"map\[0\]: '\?' is not a known letter"),
        (override_problem("grid-world", map="S#G"), "state '0,0' an episode never ends"),
        (override_problem("grid-world", map="#G"), "map: has no possible start cell"),
        (override_problem("grid-world", map="SA.G", jumps={"A": "B"}), "jumps: the map has no 'B'"),
        (override_problem("gambler", start=100), "start: should be below the goal"),
        (override_problem("higher-card", deck=[1]), "deck: is too short; give at least 2"),
        (override_problem("gymnasium", id="Taxi-v3"), "did you mean 'Taxi-v4'"),
        (override_problem("gymnasium", id="CartPole-v1"), "observations are a Box space"),
        (
            override_problem("gymnasium", id="Taxi-v4", options={"rain": 1}),
            "problem.options: .*rain",
        ),
    ],
)
def test_invalid_input_names_its_state_or_field(change, message):
    with pytest.raises(tm.InputError, match=message):
        tm.run(VALID_EXPERIMENT | change)


ARBITRARY_VALUES = st.recursive(
    st.sampled_from([None, True, -1, 0, 2, 0.5, float("nan"), 10**40, "", "a", "go", "1-3", "SG"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("aG"), inner),
    max_leaves=3,
)
VALID_PARAMETERS = {
    "table": PROBLEM,
    "grid-world": {"map": "S.G"},
    "gymnasium": {"id": "FrozenLake-v1"},
}


@pytest.mark.parametrize("kind", [tm.Table, tm.GridWorld, tm.TwoCardSum, tm.Gambler, tm.Gymnasium])
@given(st.data(), ARBITRARY_VALUES)
def test_an_arbitrary_problem_parameter_is_rejected_or_solved(kind, data, value):
    name = data.draw(st.sampled_from(kind.get_parameter_names()))
    try:
        solution = tm.solve({"kind": kind.kind, **VALID_PARAMETERS.get(kind.kind, {}), name: value})
    except tm.InputError as error:
        solution = error
    assert "problem" in str(solution) or solution.values.notna().all()


@given(st.data(), ARBITRARY_VALUES)
def test_an_arbitrary_learner_parameter_is_rejected_or_run(data, value):
    kind = data.draw(st.sampled_from(["td", "q-learning"]))
    name = data.draw(st.sampled_from(LEARNERS[kind].get_parameter_names()))
    try:
        result = tm.run(VALID_EXPERIMENT | override_learner(kind, **{name: value}))
    except tm.InputError as error:
        result = error
    assert "learner[0]" in str(result) or result.summary().error.notna().all()


def test_a_data_frame_may_have_missing_values():
    rows = pd.DataFrame(
        {"state": [1, 2], "action": "go", "next": [2, None], "reward": [None, 3], "done": [0, 1]}
    )
    assert tm.solve(tm.Table(transitions=rows, start="1")).start_value == 3
