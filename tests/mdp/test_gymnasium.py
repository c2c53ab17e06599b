"""Transition tables against Gymnasium's `step`, and importing and exporting environments."""

import sys
from collections import Counter

import gymnasium
import numpy as np
import pytest
from checks import assert_close, assert_frequencies
from games import create_table, generate_random_rows
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

import tameshi as tm

VERIFIED = [
    ("FrozenLake-v1", {}),
    ("FrozenLake-v1", {"map_name": "8x8", "success_rate": 0.6, "reward_schedule": (5, -2, -1)}),
    ("FrozenLake-v1", {"desc": ["SFH", "SFG"], "is_slippery": False}),
    ("CliffWalking-v1", {}),
    ("CliffWalking-v1", {"is_slippery": True}),
    ("Taxi-v4", {}),
    ("Taxi-v4", {"is_rainy": True, "rainy_probability": 0.6}),
]


@pytest.mark.parametrize(("name", "options"), VERIFIED)
def test_a_table_matches_the_environments_step(name, options):
    model, env = tm.Gymnasium(name, options).model, gymnasium.make(name, **options).unwrapped
    env.reset(seed=0)
    chi_square = degrees_of_freedom = 0
    for pair, (state, action) in enumerate(zip(model.pair_state, model.pair_action, strict=True)):
        probabilities = Counter()
        for row in np.flatnonzero((model.pair == pair) & (model.probability > 0)):
            probabilities[model.next[row], model.reward[row], model.done[row]] += model.probability[
                row
            ]
        counts, sample_count = Counter(), 40 if len(probabilities) > 1 else 2
        for _ in range(sample_count):
            env.s = state
            counts[env.step(int(action))[:3]] += 1
        assert counts.keys() <= probabilities.keys()
        chi_square += sum(
            (counts[key] - sample_count * p) ** 2 / (sample_count * p)
            for key, p in probabilities.items()
        )
        degrees_of_freedom += len(probabilities) - 1
    assert_close(chi_square, degrees_of_freedom, np.sqrt(2 * degrees_of_freedom) + 1e-9)
    starts = np.bincount([env.reset()[0] for _ in range(3000)], minlength=len(model.start))
    assert not starts[model.start == 0].any()
    if np.count_nonzero(model.start) > 1:
        assert_frequencies(starts, model.start)


@pytest.mark.parametrize(("name", "options"), [VERIFIED[1], VERIFIED[4], VERIFIED[6]])
def test_compiled_and_stepped_runs_agree(name, options):
    wrapped = gymnasium.Wrapper(gymnasium.make(name, **options))
    compiled, stepped = (
        tm.simulate(problem, tm.QLearning(step_size=0.5), episodes=20, runs=runs).summary().iloc[0]
        for problem, runs in [
            (tm.Gymnasium(name, options, max_steps=30), 4000),
            (tm.Gymnasium(wrapped, max_steps=30), 64),
        ]
    )
    std = compiled.final_return_std
    assert_close(stepped.final_return, compiled.final_return, std / 8, std / 4000**0.5)
    assert np.isnan(stepped.error)
    assert compiled.error > 0


def test_blackjack_matches_gymnasium():
    policy = {"2[01],*": 0, "*": 1}
    result = tm.simulate(
        tm.Gymnasium("Blackjack-v1"), tm.MonteCarlo(policy=policy), episodes=1000, runs=16
    )
    exact = tm.solve(tm.Blackjack(), policy={"*=2[01],*": "stick", "*": "hit"}).start_value
    assert_close(result.data.episode_return.mean().item(), exact, 1 / 16_000**0.5)  # σ is below 1


@pytest.mark.parametrize(
    "problem",
    [
        tm.Gymnasium("Taxi-v4", {"fickle_passenger": True}),
        tm.Gymnasium(gymnasium.wrappers.TransformReward(gymnasium.make("Taxi-v4"), abs)),
        tm.Gymnasium("Blackjack-v1"),
    ],
)
def test_an_unverified_table_gives_no_exact_solution(problem):
    with pytest.raises(tm.InputError, match="no exact solution"):
        tm.solve(problem)
    first, second = (tm.simulate(problem, tm.Sarsa(), episodes=3, runs=2) for _ in range(2))
    assert first.data.exact_value.isnull().all()
    assert first == second


class CompoundEnvironment(gymnasium.Env):
    """Pays 1 a step for the action (1, 0), and is truncated after three."""

    observation_space = spaces.Dict(a=spaces.Discrete(2, start=5), b=spaces.MultiBinary(1))
    action_space = spaces.MultiDiscrete([2, 2])

    def __init__(self, fault=None):
        self.fault = fault

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return {"a": 6, "b": np.array([0])}, {}

    def step(self, action):
        self.steps += 1
        reward = np.nan if self.fault == "reward" else action.tolist() == [1, 0]
        observation = {"a": 6 + (self.fault == "state"), "b": [0 // (self.fault != "raise")]}
        return observation, reward, False, self.steps == 3, {}


def test_compound_spaces_and_an_environments_own_truncation():
    learner = tm.QLearning(step_size=0.5, epsilon=0.5)
    result = tm.simulate(
        tm.Gymnasium(CompoundEnvironment(), discount=0.9), learner, episodes=500, runs=1
    )
    q = result.action_values().droplevel("learner").loc["6,0", "mean"]
    assert q.to_dict() == pytest.approx({"0,0": 9, "0,1": 9, "1,0": 10, "1,1": 9})
    assert "cut short" in result.transcript()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("reward", "reward nan"),
        ("state", "not in its observation_space"),
        ("raise", "line .*observation ="),
    ],
)
def test_an_environment_error_is_reported(fault, message):
    with pytest.raises(tm.InputError, match=message):
        tm.simulate(tm.Gymnasium(CompoundEnvironment(fault)), tm.TD(), episodes=1)


def test_an_id_never_imports_a_module(tmp_path, monkeypatch):
    (tmp_path / "unrelated.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    for problem in (
        {"id": "unrelated:FrozenLake-v1"},
        {"id": "GymV26Environment-v0", "options": {"env_id": "unrelated:X-v0"}},
    ):
        with pytest.raises(tm.InputError, match=r"problem\.id: .* is not registered"):
            tm.solve({"kind": "gymnasium", **problem})
    assert "unrelated" not in sys.modules


@pytest.mark.parametrize(
    "problem",
    [
        tm.HigherCard(),
        tm.TwoCardSum(),
        tm.GridWorld("S.C\n#.G", slip=0.2, max_steps=9),
        tm.RandomWalk(),
        tm.Gambler(),
        tm.Blackjack(),
        tm.Gymnasium("Taxi-v4"),
        create_table(*generate_random_rows(0)),
    ],
    ids=lambda problem: problem.kind,
)
def test_exported_problems_pass_check_env(problem):
    env = problem.to_gymnasium()
    check_env(env)
    observation, info = env.reset(seed=0)
    assert info["label"] == problem.states[observation]


def test_an_exported_environment_follows_its_table():
    problem = tm.TwoCardSum("1-4", win=3, lose=-1)
    env, solution, returns = problem.to_gymnasium(), tm.solve(problem), []
    for seed in range(3000):
        (_, info), done = env.reset(seed=seed), False
        while not done:
            action = env.actions.index(solution.policy[info["label"]])
            assert info["action_mask"][action]
            _, reward, done, _, info = env.step(action)
        returns.append(reward)
    assert_close(np.mean(returns), solution.start_value, np.std(returns) / 3000**0.5)


def test_an_edited_table_is_solved_as_edited():
    env = gymnasium.make("FrozenLake-v1")
    env.unwrapped.P[0][0] = [(1.0, 15, 5.0, True)]
    assert tm.solve(tm.Gymnasium(env)).start_value == pytest.approx(5)


@pytest.mark.parametrize(
    ("name", "alter"),
    [
        (
            "FrozenLake-v1",
            lambda base_env, patch: patch(base_env, "action_space", spaces.Discrete(2)),
        ),
        ("CliffWalking-v1", lambda base_env, patch: patch(base_env, "step", base_env.step)),
        (
            "CliffWalking-v1",
            lambda base_env, patch: patch(type(base_env), "step", CompoundEnvironment.step),
        ),
        ("Taxi-v4", lambda base_env, patch: patch(base_env, "fickle_passenger", True)),
        (
            "Taxi-v4",
            lambda base_env, patch: patch(base_env, "action_mask", lambda state: np.ones(6)),
        ),
    ],
)
def test_an_altered_environment_is_not_compiled_from_its_table(name, alter, monkeypatch):
    env = gymnasium.make(name)
    alter(env.unwrapped, monkeypatch.setattr)
    with pytest.raises(tm.InputError, match="no exact solution"):
        tm.solve(tm.Gymnasium(env))
