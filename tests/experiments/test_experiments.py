import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tameshi as tm
from tameshi.bandits.catalogue import BUILT_IN_POLICIES
from tameshi.experiments.description import parse_experiment, read_experiment_file
from tameshi.experiments.description.bandit import BanditExperiment

VALID = {
    "steps": 10,
    "runs": 4,
    "problem": {"kind": "bernoulli", "means": [0.3, 0.7]},
    "policy": [{"kind": "ucb1"}],
}


def override_problem(**keys):
    return {"problem": VALID["problem"] | keys}


def override_policy(kind, **keys):
    return {"policy": [{"kind": "random"}, {"kind": kind, **keys}]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (override_problem(means=[0.3, 1.2]), r"problem.means\[1\]: .* equal to 1 \(got 1.2\)"),
        (override_problem(means=[float("nan")]), r"problem.means\[0\]: should be a finite number"),
        (override_problem(means=[]), "problem.means: is too short"),
        (override_problem(means=None), "problem.means: is missing"),
        (override_problem(means="0.5 0.7"), "problem.means: should be a list"),
        (override_problem(arms=3), "problem.means: has 2 entries; give one for each of the 3 arms"),
        (override_problem(means=None, arms=10**9), "problem.arms: should be less than"),
        (override_problem(names=["A"]), "problem.names: has 1 entries"),
        (override_problem(names=["A", "A"]), "problem.names: 'A' names 2 arms"),
        (override_problem(kind="bernouli"), "problem.kind: .* did you mean 'bernoulli'"),
        (override_problem(kind="gaussian", std=-1), r"problem.std\S*: should be greater"),
        (
            override_problem(kind="gaussian", means=[1e200]),
            r"problem.means\[0\]: should lie within",
        ),
        ({"problem": {"knd": "bernoulli"}}, "problem.knd: .* did you mean 'kind'"),
        ({"problem": 3}, "problem: should be a table"),
        (
            override_policy("epsilon-greedy", epsilon=-0.1),
            r"policy\[1\].epsilon: should be greater",
        ),
        (override_policy("epsilon-greedy", epsilon=[0.1, 2]), r"policy\[1\].epsilon: .*got 2"),
        (
            override_policy("epsilon-greedy", epsilon=[]),
            r"policy\[1\].epsilon: a sweep should have",
        ),
        (override_policy("epsilon-greedy", epsilon=True), "not true or false"),
        (
            override_policy("epsilon-greedy", epsilom=0.1),
            "epsilom: unknown key; did you mean 'epsilon'",
        ),
        (override_policy("tompson"), r"policy\[1\].kind: .* did you mean 'thompson'"),
        (override_policy("explore-then-commit"), r"policy\[1\].explore: is missing"),
        (override_policy("fixed"), "give either arm"),
        (override_policy("fixed", arm=2), r"policy\[1\].arm: should be from 0 to 1"),
        (override_policy("fixed", weights=[1]), r"policy\[1\].weights: has 1 entries"),
        (override_policy("fixed", weights=[0, 0]), r"policy\[1\].weights: are all 0"),
        (override_policy("random", label="a\x1b[2Jb"), "label: should be one line"),
        (
            override_policy("softmax", temperature=range(200), initial=range(200)),
            "sweeps make 40,001",
        ),
        ({"policy": []}, "policy: is empty"),
        ({"policy": [3]}, r"policy\[0\]: should be a policy"),
        ({"steps": 0}, "steps: should be greater than or equal to 1"),
        ({"steps": 1.5}, "steps: should be a whole number"),
        ({"seed": -1}, "seed: should be greater"),
        ({"step": 5}, "step: unknown key; did you mean 'steps'"),
        ({"snapshots": [11]}, "snapshots: should not go past"),
        ({"steps": 10**10, "runs": 10**8}, "steps × runs × settings: make 1.0e"),
        (
            {"runs": 10**8} | override_policy("ucb1", alpha=range(9)),
            "runs.*: the result would take",
        ),
    ],
)
def test_bad_input_names_its_field(change, message):
    with pytest.raises(tm.InputError, match=message):
        tm.run(VALID | change)


ARBITRARY_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=2)
    ),
    max_leaves=5,
)
MUTATIONS = [
    *[lambda value, key=key: {key: value} for key in BanditExperiment.get_parameter_names()],
    *[
        lambda value, key=key: override_problem(kind="gaussian", **{key: value})
        for key in tm.Gaussian.get_parameter_names()
    ],
    *[
        lambda value, kind=kind, key=key: override_policy(kind, **{key: value})
        for kind, declared in BUILT_IN_POLICIES.items()
        for key in declared.get_parameter_names()
    ],
]


@settings(max_examples=1500)
@given(st.sampled_from(MUTATIONS), ARBITRARY_VALUES)
def test_any_value_is_rejected_or_round_trips_through_describe(mutate, value):
    assert parse_experiment(VALID).expand_settings()  # so only `value` can cause an error
    try:
        experiment = parse_experiment(VALID | mutate(value))
        experiment.expand_settings()
    except tm.InputError as error:
        assert error.field  # noqa: PT017
    else:
        assert parse_experiment(experiment.describe()).describe() == experiment.describe()


def test_python_and_files_take_the_same_kinds_and_parameters():
    assert BUILT_IN_POLICIES
    for kind, declared in BUILT_IN_POLICIES.items():
        assert getattr(tm, declared.__name__) is declared
        assert kind.replace("-", "") == declared.__name__.lower()
    from_python = tm.simulate(
        tm.Bernoulli(np.array([0.3, 0.7])), [tm.UCB1], steps=10, runs=np.int64(4)
    )
    assert from_python == tm.run(VALID)


def test_sweeps_form_a_grid_with_unique_labels():
    policies = [
        tm.EpsilonGreedy(np.array([0.1, 0.2]), step_size=[None, 0.5]),
        tm.UCB1([1, 1.0000001], label="mine"),
        tm.Fixed(weights=[[1, 0], [1, 3]]),
        *[tm.Random()] * 3,
    ]
    labels = [
        each.label for each in parse_experiment(VALID | {"policy": policies}).expand_settings()
    ]
    assert labels == [
        *[f"epsilon-greedy (epsilon={e}, step_size={s})" for e in (0.1, 0.2) for s in (None, 0.5)],
        *[
            "mine (alpha=1)",
            "mine (alpha=1) #2",
            "fixed (weights=[1, 0])",
            "fixed (weights=[1, 3])",
        ],
        *["random", "random #2", "random #3"],
    ]


FILE = """
Title = "広告のテスト"  # 三つの広告を比べます
STEPS = 1e2
[Problem]
Kind = "Bernoulli"
means = [0.3, 0.7]
names = ["広告A", "広告B"]
[[policy]]
kind = "Epsilon_Greedy"
step-size = 0.5
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932"])
def test_a_file_parses_in_any_encoding_and_letter_case(tmp_path, encoding, newline):
    (tmp_path / "e.toml").write_text(FILE, encoding, newline=newline)
    read = parse_experiment(read_experiment_file(tmp_path / "e.toml"))
    assert (read.title, read.steps, read.problem.names) == ("広告のテスト", 100, ["広告A", "広告B"])
    assert read.policy == [tm.EpsilonGreedy(step_size=0.5)]


@pytest.mark.parametrize("label", ["ε", "é", "広", "αβ", "Ä ±"])
def test_a_single_non_ascii_character_is_decoded_as_utf8(tmp_path, label):
    (tmp_path / "e.toml").write_text(f'title = "{label}"\n', "utf-8")
    assert read_experiment_file(tmp_path / "e.toml") == {"title": label}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"steps = \n", "not valid TOML.*line 1"),
        (b"\x89HDF\r\n\x1a\n\0\0\xff", "not text"),
        (None, "cannot be read"),
    ],
)
def test_an_unreadable_file_reports_the_cause(tmp_path, content, message):
    if content:
        (tmp_path / "e.toml").write_bytes(content)
    with pytest.raises(tm.InputError, match=f"e.toml: .*{message}"):
        tm.run(tmp_path / "e.toml")
