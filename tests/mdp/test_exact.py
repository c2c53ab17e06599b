"""Exact solutions, against published values, brute force and known edge cases."""

from fractions import Fraction

import numpy as np
import pytest
from games import (
    compute_optimal_values,
    compute_q,
    create_table,
    evaluate_policy,
    generate_random_rows,
)
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from hypothesis import given
from hypothesis import strategies as st

import tameshi as tm

METHODS = pytest.mark.parametrize("method", ["policy-iteration", "value-iteration"])
SEEDS = st.integers(0, 10**6)
CLIFF = ["." * 12] * 3 + ["S" + "C" * 10 + "G"]


def test_higher_card():
    expected = [100 * (card - 7) / 6 for card in range(1, 14)]
    assert tm.solve(tm.HigherCard()).values.tolist() == pytest.approx(expected)


def test_a_deck_with_repeats_can_tie():
    values = tm.solve(tm.HigherCard([1, 1, 2], win=6, lose=-2, tie=10)).values
    assert values.to_dict() == {"card=1": 4, "card=2": 6}


def test_two_card_sum():
    sums = [-98.7179, -96.1538, -92.3077, -87.1795, -80.7692, -73.0769, -64.1026, -53.8462]
    sums += [-42.3077, -29.4872, -15.3846]
    cards = [-61.1111, -51.8162, -41.8803, -31.5171, -20.9402, -10.3632]
    expected = [each for half in (cards, sums) for each in (*half, 0, *(-v for v in half[::-1]))]
    assert tm.solve(tm.TwoCardSum(fold=False)).values.tolist() == pytest.approx(expected, abs=5e-5)
    assert tm.solve(tm.TwoCardSum(), policy="play").values.tolist() == pytest.approx(
        expected, abs=5e-5
    )
    best = tm.solve(tm.TwoCardSum())
    assert best.start_value == pytest.approx(16.740631, abs=5e-7)
    choices = [best.best_actions[f"card={card}"] for card in range(1, 14)]
    assert choices == [["fold"]] * 6 + [["play", "fold"]] + [["play"]] * 6


def test_the_optimal_policy_folds_if_only_a_tie_pays():
    payoffs = {"win": -100, "lose": -100, "tie": 1000}
    values = tm.solve(tm.TwoCardSum(fold=False, **payoffs)).values[["sum=3", "sum=14", "card=7"]]
    assert values.tolist() == pytest.approx([-85.8974, -15.3846, -36.5385], abs=5e-5)
    best = tm.solve(tm.TwoCardSum(**payoffs)).best_actions
    assert all(best[f"card={card}"] == ["fold"] for card in range(1, 14))


@METHODS
@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        (tm.Gymnasium("FrozenLake-v1", discount=0.99), 0.542026),
        (tm.Gymnasium("FrozenLake-v1"), 0.823529),
        (tm.Gymnasium("Taxi-v4"), 7.93),
        (tm.Gymnasium("CliffWalking-v1"), -13),
        (tm.GridWorld(CLIFF), -13),
        (tm.Blackjack(), -0.043113),
        (tm.Blackjack(natural_wins=False), -0.046556),
    ],
)
def test_published_start_values(problem, expected, method):
    solution = tm.solve(problem, method=method)
    assert solution.start_value == pytest.approx(expected, abs=5e-7)
    assert solution.error_bound < 1e-10


def test_the_step_limit_caps_only_the_capped_value():
    lake = tm.Gymnasium("FrozenLake-v1")
    assert tm.solve(lake).start_value_capped == pytest.approx(0.744190, abs=5e-7)
    assert tm.solve(lake, horizon=100).start_value == pytest.approx(0.744190, abs=5e-7)
    assert tm.solve(tm.GridWorld(CLIFF, max_steps=5)).start_value_capped == -5


@pytest.mark.parametrize("cliff", [tm.Gymnasium("CliffWalking-v1"), tm.GridWorld(CLIFF)])
def test_epsilon_soft_values_on_the_cliff(cliff):
    assert tm.solve(cliff, policy="optimal", epsilon=0.1).start_value == pytest.approx(
        -50.8, abs=5e-5
    )
    assert tm.solve(cliff, epsilon=0.1).start_value == pytest.approx(-20.7077, abs=5e-5)


def test_blackjack_sticking_on_twenty():
    solution = tm.solve(tm.Blackjack(), policy={"*=2[01],*": "stick", "*": "hit"})
    assert solution.values["soft=13,dealer=2"] == pytest.approx(-0.277204, abs=5e-7)


@METHODS
def test_the_gamblers_tied_stakes_are_all_found(method):
    solution = tm.solve(tm.Gambler(), method=method)
    assert solution.values[["25", "50", "75"]].tolist() == pytest.approx([0.16, 0.4, 0.64])
    assert solution.best_actions["51"] == ["1", "49"]
    assert len(tm.solve(tm.Gambler(heads=0.5), method=method).best_actions["50"]) == 50


def test_the_textbook_gridworld():
    grid = tm.GridWorld(
        [".A.B.", ".....", "...b.", ".....", ".a..."],
        step_reward=0,
        rewards={"A": 10, "B": 5, "#": -1},
        jumps={"A": "a", "B": "b"},
        discount=0.9,
    )
    random, best = (tm.solve(grid, policy=each).values.round(1) for each in ("uniform", None))
    assert random.tolist()[:5] == [3.3, 8.8, 4.4, 5.3, 1.5]
    assert best.tolist()[:5] == [22.0, 24.4, 22.0, 19.4, 17.5]


def test_a_slippery_map_is_the_frozen_lake():
    rewards = {"step_reward": 0, "rewards": {"G": 1, "H": 0}}
    lake = tm.GridWorld("SFFF\nFHFH\nFFFH\nHFFG", slip=2 / 3, discount=0.99, **rewards)
    assert tm.solve(lake).start_value == pytest.approx(0.542026, abs=5e-7)


def test_a_mirrored_grid_has_mirrored_values():
    lines = ["S..#.", ".H..G", "..C.."]
    values, mirrored = (
        tm.solve(tm.GridWorld([line[::direction] for line in lines], slip=0.3)).values
        for direction in (1, -1)
    )
    assert "2,4" in values
    for state, value in values.items():
        assert mirrored[f"{state[0]},{4 - int(state[2])}"] == pytest.approx(value)


@METHODS
def test_value_iteration_does_not_stop_early(method):
    probabilities = {(0, 0): 0.5, (1, 0): 0.8, (0, 1): 0, (1, 1): 0.1}
    rewards = {(0, 0): 5, (0, 1): 10, (1, 0): -1, (1, 1): 2}
    rows = [
        (*pair, next_state, abs(next_state - probability), rewards[pair])
        for pair, probability in probabilities.items()
        for next_state in (0, 1)
    ]
    values = tm.solve(create_table(*rows, discount=0.99), method=method).values
    assert values.tolist() == pytest.approx([392.299107, 386.160714], abs=5e-7)


@METHODS
def test_the_policy_reaches_the_goal_though_some_best_actions_loop(method):
    lake = tm.Gymnasium("FrozenLake-v1")
    solution = tm.solve(lake, method=method)
    assert solution.best_actions["0"] == ["0", "1", "2", "3"]
    assert tm.solve(lake, policy=solution.policy).start_value == pytest.approx(0.823529, abs=5e-7)
    assert tm.solve(lake, policy=solution.policy | {"0": "3"}).start_value == 0


@METHODS
@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([("a", "x", "a", 1, 0), ("a", "y", "a", 1, 0), ("a", "z", "end", 1, 2, True)], [2]),
        ([("a", "idle", "a", 1, 0), ("a", "quit", "end", 1, -1, True)], [0]),
        ([("a", "go", "b", 1, 5), ("b", "stay", "b", 1, 0)], [5, 0]),
        ([("a", "go", "b", 1, 1), ("b", "go", "a", 1, -1), ("b", "quit", "z", 1, 0, True)], [1, 0]),
    ],
)
def test_undiscounted_zero_reward_cycles(rows, expected, method):
    solution = tm.solve(create_table(*rows), method=method)
    assert solution.values.tolist() == expected
    assert solution.error_bound < 1e-12


@METHODS
@pytest.mark.parametrize(
    "rows",
    [
        [("a", "go", "b"), ("b", "go", "b", 1, 1)],
        [("b", "go", "b", 1, -1)],
        [("a", "go", "b", 1, -1), ("b", "go", "a", 1, 1.001), ("a", "quit", "end", 1, 9, True)],
    ],
)
def test_an_unbounded_value_is_refused(rows, method):
    with pytest.raises(tm.InputError, match=r"state '[ab]' is unbounded.*discount"):
        tm.solve(create_table(*rows), method=method)


@METHODS
@given(SEEDS, st.sampled_from([(1, 0.2), (1, 0.001), (0.9, 0), (0, 0)]), st.sampled_from([0, 0.3]))
def test_optimal_values_match_brute_force(method, seed, setting, epsilon):
    discount, termination = setting
    rows = generate_random_rows(seed, termination=termination)
    solution = tm.solve(create_table(*rows, discount=discount), epsilon=epsilon, method=method)
    expected = compute_optimal_values(rows, discount, epsilon)
    assert solution.values.tolist() == pytest.approx(expected, abs=1e-7)
    assert len(solution.best_actions) == 4
    for state, q in compute_q(rows, expected, discount).items():
        best = [str(action) for action in q if q[action] > max(q.values()) - 1e-7]
        assert solution.best_actions[str(state)] == best


@given(SEEDS, st.integers(1, 9))
def test_a_horizon_is_backward_induction(seed, horizon):
    rows, values = generate_random_rows(seed, termination=0), [0] * 4
    for _ in range(horizon):
        values = [max(q.values()) for q in compute_q(rows, values, 1).values()]
    assert tm.solve(create_table(*rows), horizon=horizon).values.tolist() == pytest.approx(values)


@given(SEEDS)
def test_a_stochastic_policy_is_evaluated(seed):
    rows, rng = generate_random_rows(seed), np.random.default_rng(seed)
    legal = compute_q(rows, [0] * 4, 1)
    policy = {
        s: dict(zip(q, rng.dirichlet(np.ones(len(q))), strict=True)) for s, q in legal.items()
    }
    actual = tm.solve(create_table(*rows, discount=0.95), policy=policy).values
    assert actual.tolist() == pytest.approx(evaluate_policy(rows, policy, 0.95))


@METHODS
def test_the_bound_holds_against_exact_fractions(method):
    """The odds favour the gambler, so timid play is best, and the ruin formula gives its value."""
    solution = tm.solve(tm.Gambler(heads=17 / 32, goal=200), method=method)
    odds = Fraction(15, 17)
    errors = [
        abs(Fraction(value) - (1 - odds**coins) / (1 - odds**200))
        for coins, value in enumerate(solution.values, 1)
    ]
    assert 0 < max(errors) <= solution.error_bound < 1e-9


def test_a_long_chain_loads_and_solves_within_its_bound():
    solution = tm.solve(tm.RandomWalk(100_000))
    errors = abs(solution.values - np.arange(1, 100_001) / 100_001)
    assert errors.max() <= solution.error_bound < 1e-4


def test_a_distant_reward_propagates_in_any_row_order():
    count = 20_000
    rows = [(s, "on", s + 1, 1, s == count - 1, s == count - 1) for s in range(count)]
    rows += [(s, "quit", "end", 1, 0.001, True) for s in range(count)]
    shuffled = [rows[row] for row in np.random.default_rng(0).permutation(len(rows))]
    assert tm.solve(create_table(*shuffled, start=0, discount=0.9999)).start_value == pytest.approx(
        0.9999**19_999
    )


def test_a_well_connected_model_is_solved_iteratively():
    rows = generate_random_rows(1, states=4000, termination=0)
    solution = tm.solve(create_table(*rows, discount=0.99))
    backed_up = [max(q.values()) for q in compute_q(rows, solution.values.tolist(), 0.99).values()]
    assert solution.values.tolist() == pytest.approx(backed_up, abs=1e-9)
    assert solution.error_bound < 1e-8


def test_a_large_lake_with_near_ties_has_an_error_bound():
    options = {"desc": generate_random_map(30, 0.93, seed=1)}
    assert tm.solve(tm.Gymnasium("FrozenLake-v1", options)).error_bound < 1e-8
