"""Labels name the arms, and labeled parameters are aligned by label, never by position."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

import tameshi as tm
from tameshi.analysis.plan import _OUTCOME
from tameshi.bandits.problems import FittedMeans, FittedRates
from tameshi.experiments.description import as_problem
from tameshi.logs import LogOptions, read_log

NAMES = ["B", "A", "C"]
PARAMETERS = [
    (tm.Bernoulli, {"means": [0.1, 0.2, 0.3]}),
    (tm.Poisson, {"means": [1, 2, 3]}),
    (tm.Exponential, {"means": [1, 2, 3]}),
    (tm.Gaussian, {"means": [1, 2, 3], "std": [4, 5, 6]}),
    (tm.Uniform, {"low": [1, 2, 3], "high": [4, 5, 6]}),
    (tm.Beta, {"a": [1, 2, 3], "b": [4, 5, 6]}),
    (tm.Cards, {"boxes": ["1-3", [4, 5], [6]]}),
    (tm.Resampled, {"data": [[1, 2], [3], [4, 5, 6]]}),
    (tm.Discrete, {"values": [[1, 2], [3, 4], [5, 6]], "weights": [[1, 2], [1, 3], [1, 4]]}),
    (FittedRates, {"trials": [10, 20, 30], "successes": [1, 2, 3]}),
    (FittedMeans, {"means": [1, 2, 3], "trials": [10, 20, 30], "std": [4, 5, 6]}),
    (tm.Mixed, {"arms": [tm.Bernoulli(0.5), tm.Poisson(2), tm.Beta(1, 2)]}),
]
CONTAINERS = {
    "series": lambda series: series,
    "dict": pd.Series.to_dict,
    "xarray": lambda series: xr.DataArray(series.rename_axis("ad")),
}
COLUMNS = {"B": [1, 0, 5], "A": [2, 3, 0]}
FRAMES = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "dict": dict,
    "xarray": lambda columns: xr.DataArray(pd.DataFrame(columns), dims=["step", "ad"]),
    "transposed": lambda columns: xr.DataArray(pd.DataFrame(columns), dims=["step", "arm"]).T,
}
TRANSITIONS = [
    {"state": "a", "action": "go", "next": "b", "reward": 2},
    {"state": "b", "action": "go", "done": True},
]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(("kind", "parameters"), PARAMETERS)
def test_labels_name_and_align_every_parameter(kind, parameters, container):
    expected = kind(**parameters, names=NAMES).describe()
    series = {name: pd.Series(values, NAMES) for name, values in parameters.items()}
    reordered = {name: CONTAINERS[container](each.sort_index()) for name, each in series.items()}
    first = next(iter(series))
    assert kind(**reordered | {first: CONTAINERS[container](series[first])}).describe() == expected
    assert kind(**reordered, names=NAMES).describe() == expected
    assert as_problem(expected).describe() == expected


def test_other_names_replace_the_labels():
    problem = tm.Uniform({"B": 1, "A": 2}, {"A": 4, "B": 3}, names=["x", "y"])
    assert (problem.names, problem.low, problem.high) == (["x", "y"], [1, 2], [3, 4])


@pytest.mark.parametrize("create", [pd.Series, pl.Series, xr.DataArray])
def test_a_default_index_names_nothing(create):
    assert tm.Bernoulli(create([0.1, 0.2])) == tm.Bernoulli([0.1, 0.2])


def test_integer_keys_are_labels():
    assert tm.Bernoulli({0: 0.1, 1: 0.2}, names=[1, 0]).means == [0.2, 0.1]


def test_sorted_columns_of_one_frame_stay_paired():
    frame = pd.DataFrame({"ad": ["x", "y"], "mean": [2, 1], "sd": [3, 4]})
    expected = tm.Gaussian([2, 1], [3, 4], names=["x", "y"])
    assert tm.Gaussian(frame["mean"].sort_values(), frame.sd, names=frame.ad) == expected
    assert tm.Gaussian(frame["mean"].sort_values(), frame.sd) == tm.Gaussian([2, 1], [3, 4])
    assert tm.Gaussian(frame["mean"], names=frame.ad[::-1]).means == [1, 2]


def test_changes_are_aligned():
    changes = [{"step": 5, "means": pd.Series({"A": 3, "B": 4})}]
    problem = tm.Gaussian({"B": 1, "A": 2}, std={"A": 5, "B": 6}, changes=changes)
    assert (problem.std, problem.changes) == ([6, 5], [{"step": 5, "means": [4, 3]}])


def test_the_index_of_one_arms_observations_names_no_arm():
    assert tm.Resampled(pd.Series([1.0, 2.0], ["x", "y"])).names is None
    problem = tm.Discrete(pd.Series({"win": 9, "lose": 0}), pd.Series({"lose": 2, "win": 1}))
    assert (problem.names, problem.fixed_means()) == (None, [3])


@pytest.mark.parametrize("container", FRAMES)
def test_columns_are_arms(container):
    frame = FRAMES[container](COLUMNS)
    table, resampled = tm.RewardTable(frame), tm.Resampled(frame)
    assert (table.names, table.rewards) == (["B", "A"], [[1, 2], [0, 3], [5, 0]])
    assert (resampled.names, resampled.data) == (["B", "A"], list(COLUMNS.values()))
    assert tm.RewardTable(frame, names=["A", "B"]).rewards == [[2, 1], [3, 0], [0, 5]]


def test_labeled_rows_are_aligned():
    table = tm.RewardTable([{"B": 1, "A": 2}, pd.Series({"A": 3, "B": 4})])
    assert (table.names, table.rewards) == (["B", "A"], [[1, 2], [4, 3]])


@pytest.mark.parametrize("create", [pd.DataFrame, pl.DataFrame])
def test_missing_values_pad_resampled_columns(create):
    assert tm.Resampled(create({"A": [1.0, None, np.nan], "B": [2, 3, 4]})).data == [[1], [2, 3, 4]]


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda: tm.Beta({"A": 1, "B": 2}, {"A": 1, "C": 2}), r"b: has labels \['A', 'C'\], but a"),
        (lambda: tm.Beta(pd.Series([1, 2]), {"A": 1, "B": 2}), "b: has labels"),
        (lambda: tm.Bernoulli(pd.Series([0, 1], ["A", "A"])), "means: has the label 'A' 2 times"),
        (lambda: tm.Bernoulli({"A": 0.5}, names={"B": "x"}), "means: has labels"),
        (lambda: tm.Bernoulli({}), "means: is too short"),
        (
            lambda: FittedMeans([1, 2], {"A": 1, "B": 2}, {"B": 1, "A": 2}),
            "means: has no labels",
        ),
        (lambda: tm.RewardTable({"A": [1], "B": [1, 2]}), "rewards.B: has 2 entries"),
        (lambda: tm.RewardTable({"A": 1}), "rewards.A: should be a list"),
        (lambda: tm.Mixed([tm.Poisson({"A": 1}), tm.Bernoulli({"A": 1})]), "'A' names 2 arms"),
        (lambda: tm.Mixed([tm.Poisson({"A": 1, "B": 2})], names=["B", "A"]), "another order"),
        (lambda: tm.fit(pl.LazyFrame({"a": [1]}).select("b")), "log: cannot be evaluated"),
        (lambda: tm.first_winner({"A": [9], "B": [9]}, {"A": [1], "C": [1]}, 0.1), "has labels"),
        (lambda: tm.first_winner([["x", 1]], [[1, 1]], 0.1), "trials: should be numbers"),
        (lambda: tm.Table(TRANSITIONS, pd.Series({"a": 0.5, "z": 0.5})), "from state 'z'"),
    ],
)
def test_inconsistent_labels_are_refused(create, message):
    with pytest.raises(tm.InputError, match=message):
        create()


@pytest.mark.parametrize("container", FRAMES)
def test_first_winner_aligns_successes_with_trials(container):
    trials = FRAMES[container]({"old": [1000] * 3, "new": [1000] * 3})
    successes = FRAMES[container]({"new": [25, 22, 24], "old": [12, 9, 11]})
    day, arm = tm.first_winner(trials, successes, rate=0.02)
    assert (day, arm, arm.name) == (3, 1, "new")


def test_first_winner_aligns_days():
    trials = pd.DataFrame({"old": [10, 9000], "new": [10, 9000]}, ["Mon", "Tue"])
    successes = pd.DataFrame({"old": [100, 0], "new": [300, 0]}, ["Tue", "Mon"])
    assert tm.first_winner(trials, successes, rate=0.02) == (2, 1)


@pytest.mark.parametrize(
    "rates",
    [
        pd.Series({"B": 0.1, "A": 0.2}),
        {"B": 0.1, "A": 0.2},
        pl.LazyFrame({"ad": ["B", "A"], "views": [50, 50], "clicks": [5, 10]}),
    ],
)
def test_a_plan_keeps_the_labels(rates, monkeypatch):
    outcomes = np.zeros((2, 3), _OUTCOME)
    monkeypatch.setattr(
        sys.modules["tameshi.analysis.plan"], "simulate_outcomes", lambda *_: outcomes
    )  # avoids compiling
    plan = tm.plan(rates, visitors=10, days=2, runs=3, policies=tm.Thompson())
    assert plan.experiment["problem"]["names"] == ["B", "A"]


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        (pd.Series({"b": 0.75, "a": 0.25}), {"a": 0.25, "b": 0.75}),
        (pd.Series({"b": "1/4", "a": "3/4"}), {"a": 0.75, "b": 0.25}),
        (pd.Series(["a", "b"], [7, 3]), {"a": 0.5, "b": 0.5}),
        (pl.Series(["b"]), {"b": 1}),
    ],
)
def test_a_series_as_a_tables_start(start, expected):
    assert tm.Table(TRANSITIONS, start).starts() == expected


def test_a_series_as_the_start_of_numbered_states():
    rows = [{"state": state, "action": "go", "done": True} for state in (0, 1)]
    assert tm.Table(rows, pd.Series([0.25, 0.75])).starts() == {"0": 0.25, "1": 0.75}
    assert tm.Table(rows, pd.Series([1])).starts() == {"1": 1}
    with pytest.raises(tm.InputError, match="start: may be states or probabilities"):
        tm.Table(rows, pd.Series({1: 1, 0: 0}))


@pytest.mark.parametrize("create", [pl.DataFrame, pl.LazyFrame])
def test_polars_frames_as_transitions_and_logs(create):
    assert tm.Table(create(TRANSITIONS)).transitions == tm.Table(TRANSITIONS).transitions
    events = {"ad": ["B", "A", "B", "A"], "click": [True, False, True, True]}
    assert tm.fit(create(events)).describe() == tm.fit(pd.DataFrame(events)).describe()


def test_long_identifiers_beside_nulls_stay_distinct():
    frame = pl.DataFrame({"arm": [10**17, 10**17 + 1, None], "reward": [1, 0, None]})
    assert read_log(frame, LogOptions()).names == [str(10**17), str(10**17 + 1)]


def test_polars_is_not_imported_for_other_inputs():
    program = (
        "import sys, pandas as pd, tameshi as tm; tm.Resampled({'A': [1]}); "
        "tm.fit(pd.DataFrame({'ad': ['A', 'B'], 'click': [0, 1]})); "
        "sys.exit('polars' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_fixed_weights_are_aligned_with_the_problems_arms():
    problem = tm.Bernoulli({"A": 0.1, "B": 0.2})
    sweep = tm.Fixed(weights=[pd.Series({"B": 1, "A": 3}), {"A": 0, "B": 1}, pd.Series([1, 2])])
    for policy in (sweep, tm.Fixed(weights=sweep.describe()["weights"])):
        weights = [each.fitted_to(problem, 9).weights for _, each in policy.expand_sweep()]
        assert weights == [[3, 1], [0, 1], [1, 2]]
    with pytest.raises(tm.InputError, match=r"weights: has labels \['A', 'C'\], but the problem"):
        tm.Fixed(weights={"A": 1, "C": 1}).fitted_to(problem, 9)


def test_a_series_is_a_predictors_table_and_not_a_sweep():
    learner = tm.TD(policy=pd.Series({"a": "left", "b": "right"}))
    assert (learner.policy, learner.get_swept_parameters()) == ({"a": "left", "b": "right"}, {})
