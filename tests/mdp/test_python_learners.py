"""Plain Python learners: the protocol, seeding, recording and errors."""

import json
import random
from collections import defaultdict
from dataclasses import dataclass, field

import gymnasium
import numpy as np
import pytest
from checks import assert_close
from games import create_table

import tameshi as tm
from tameshi.figures import list_applicable_figures

GRID = tm.GridWorld("S.C.\n...G", slip=0.1, discount=0.9, max_steps=40)
CHAIN = create_table(
    ("a", "x", "b", 1, -1, False),
    ("a", "y", "c", 1, -2, False),
    ("b", "y", "end", 1, -8, True),
    ("b", "z", "c", 1, -3, False),
    ("c", "z", "end", 1, -4, True),
)


class QAgent:
    def __init__(self, state_size, action_size, epsilon=0.1, step_size=0.5, discount=1.0):
        self.q = [[0.0] * action_size for _ in range(state_size)]
        self.epsilon, self.step_size, self.discount = epsilon, step_size, discount

    def get_action(self, state):
        q = self.q[state]
        if random.random() < self.epsilon:
            return random.randrange(len(q))
        return random.choice([action for action, value in enumerate(q) if value == max(q)])

    def update(self, state, action, reward, next_state, done):
        target = reward + self.discount * max(self.q[next_state]) * (not done)
        self.q[state][action] += self.step_size * (target - self.q[state][action])


class ReportingQAgent(QAgent):
    def get_action_values(self, state):
        return self.q[state]


class ConstantAgent:
    def __init__(self, action=0):
        self.action = action

    def get_action(self, state):
        return self.action

    def update(self, state, action, reward, next_state, done):
        pass


def convert_to_stepped(problem):
    return tm.Gymnasium(problem.to_gymnasium(), discount=problem.discount)


def test_python_q_learning_matches_the_built_in_learner():
    agent = tm.agent_learner(ReportingQAgent)(discount=0.9)
    python = tm.simulate(GRID, agent, episodes=40, runs=200).data
    compiled = tm.simulate(GRID, tm.QLearning(step_size=0.5), episodes=40, runs=20_000).data
    for name in ("episode_return", "error", "value"):
        std = compiled[f"{name}_std"].values[0, [4, -1]]
        actual, expected = python[name].values[0, [4, -1]], compiled[name].values[0, [4, -1]]
        assert_close(actual, expected, std / 200**0.5, std / 20_000**0.5)
    assert python.exact_value.values.tolist() == compiled.exact_value.values.tolist()
    assert python.action_share.sum() == pytest.approx(len(GRID.states))


def test_an_agent_has_the_same_transitions_as_a_compiled_learner():
    learners = [ConstantAgent(1), tm.TD(policy=GRID.action_labels[1])]
    data = tm.simulate(GRID, learners, episodes=12, runs=3).data
    for name in ("run_final_return", "told_total", "move_pair", "move_next", "updates"):
        np.testing.assert_equal(*data[name].values)
    assert data.episode_return.values[0] == pytest.approx(data.episode_return.values[1])


@pytest.mark.parametrize("problem", [CHAIN, convert_to_stepped(CHAIN)], ids=["table", "stepped"])
def test_an_illegal_action_executes_the_first_legal_one(problem):
    assert tm.simulate(problem, ConstantAgent(2), episodes=1, runs=1).data.told_total[0, 0] == -8
    agent = tm.agent_learner(ReportingQAgent)(epsilon=1, step_size=1)
    data = tm.simulate(problem, agent, episodes=200, runs=2).data
    assert data.value.values[0, -1, :3].tolist() == [-6, -7, -4]
    assert data.action_share.values[0, :2].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("max_steps", "expected"),
    [
        (None, [(3, 3), (0, 2, -1, 1, False), (1, 2, -3, 2, False), (2, 2, -4, 2, True), "end"]),
        (1, [(3, 3), (0, 2, -1, 1, False), "end"]),
    ],
)
def test_the_arguments_of_each_call(max_steps, expected):
    calls = []

    class Logging(ConstantAgent):
        def __init__(self, state_size, action_size):
            super().__init__(2)
            calls.append((state_size, action_size))

        def update(self, *transition):
            calls.append(transition)

        def end_episode(self):
            calls.append("end")

    tm.simulate(tm.Table(CHAIN.transitions, max_steps=max_steps), Logging, episodes=1, runs=1)
    assert calls == expected


@pytest.mark.parametrize(
    "problem", [GRID, tm.TwoCardSum(), tm.Gymnasium("Blackjack-v1")], ids=lambda each: each.kind
)
def test_values_that_are_not_exposed_are_nan(problem, tmp_path):
    result = tm.simulate(problem, [QAgent, tm.QLearning()], episodes=20, runs=3)
    summary = result.summary()
    assert summary.final_return.notna().all()
    assert summary[["error", "start_value", "best_action_share"]].iloc[0].isna().all()
    assert result.data.value.isnull().all(["value_episode", "state"]).values.tolist() == [1, 0]
    assert result.data.action_value[0].isnull().all()
    assert "Episode 20" in result.transcript()
    result.save(tmp_path / "result.nc")
    assert tm.load(tmp_path / "result.nc") == result


@pytest.mark.parametrize("learners", [[QAgent], [QAgent, tm.QLearning()]])
def test_every_applicable_figure_is_drawn_without_values(learners):
    result = tm.simulate(GRID, learners, episodes=20, runs=3)
    names = list(list_applicable_figures(result.data))
    assert "returns" in names
    for name in names:
        result.plot(name).draw_without_rendering()


@dataclass
class GeneratorAgent(ConstantAgent):
    action_size: int
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    q: dict = field(default_factory=lambda: defaultdict(float))

    def get_action(self, state):
        return self.rng.integers(self.action_size)


@pytest.mark.parametrize("problem", [GRID, convert_to_stepped(GRID)], ids=["table", "stepped"])
@pytest.mark.parametrize("agent", [QAgent, GeneratorAgent, GeneratorAgent(4)])
def test_runs_are_repeatable_and_independent(problem, agent):
    global_state = random.getstate()
    first, longer, reseeded = (
        tm.simulate(problem, agent, episodes=3, runs=runs, seed=seed).data.run_final_return.values[
            0
        ]
        for runs, seed in [(6, 0), (8, 0), (6, 1)]
    )
    assert first.tolist() == longer[:6].tolist() != reseeded.tolist()
    assert random.getstate() == global_state


def test_a_constant_seed_in_the_constructor_still_gives_distinct_runs():
    problem = create_table(*[("s", action, "end", 1, action, True) for action in range(1000)])
    returns = tm.simulate(problem, GeneratorAgent, episodes=1, runs=5).data.run_final_return
    assert len(np.unique(returns)) == 5


class RaisingAgent(ConstantAgent):
    def update(self, state, action, reward, next_state, done):
        return reward / state


class ReseedingAgent(ConstantAgent):
    def get_action(self, state):
        np.random.seed(0)
        return np.random.randint(2)


class ShortRowAgent(ConstantAgent):
    def get_action_values(self, state):
        return [0.0]


class BanditAgent:
    def get_action(self):
        return 0

    def update(self, action, reward):
        pass


@pytest.mark.parametrize("problem", [CHAIN, convert_to_stepped(CHAIN)], ids=["table", "stepped"])
@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (
            RaisingAgent,
            r"^raising-agent: the agent raised Zero.*\n.*line \d+: return reward / state",
        ),
        (ConstantAgent(3), r"get_action\(0\) should return an integer from 0 to 2 \(got 3\)"),
        (ConstantAgent("x"), r"should return an integer from 0 to 2 \(got 'x'\)"),
        (ReseedingAgent, "the agent seeds numpy.random with a constant"),
        (ShortRowAgent, r"get_action_values\(0\) should return 3 finite numbers"),
        (BanditAgent, r"learner\[0\]: should be a learner.*get_action\(state\)"),
        (lambda: None, "should have the methods get_action"),
    ],
)
def test_an_invalid_agent_is_reported(problem, agent, message):
    with pytest.raises(tm.InputError, match=message):
        tm.simulate(problem, agent, episodes=2, runs=1)


def test_a_sweep_runs_again_from_its_description():
    result = tm.simulate(CHAIN, tm.agent_learner(QAgent)(epsilon=[0, 0.5]), episodes=9, runs=2)
    assert list(result.summary().index) == ["qagent (epsilon=0)", "qagent (epsilon=0.5)"]
    assert "class QAgent" in result.data.attrs["policy_sources"]
    assert tm.run(result.experiment) == result


def test_an_agent_is_never_checkpointed(tmp_path):
    class Switchable(ConstantAgent):
        choice = 0

        def get_action(self, state):
            return self.choice

    returns = []
    for Switchable.choice in (0, 1):
        result = tm.simulate(CHAIN, Switchable, episodes=2, runs=2, checkpoint=tmp_path / "work")
        returns.append(result.summary().final_return.item())
    assert returns == [-9, -6]


def test_a_wrapped_environment_is_stepped_by_an_agent():
    env = gymnasium.Wrapper(gymnasium.make("CliffWalking-v1"))
    agent = tm.agent_learner(ReportingQAgent)(step_size=1, epsilon=0)
    result = tm.simulate(tm.Gymnasium(env), agent, episodes=150, runs=1)
    assert result.summary().final_return.item() == result.data.value[0, -1, 36] == -13


def test_a_plugin_registers_its_learner(tameshi, tmp_path):
    (tmp_path / "mine.py").write_text(
        "class Right:\n"
        "    def __init__(self, state_size, action=1): self.action = action\n"
        "    def get_action(self, state): return self.action\n"
        "    def update(self, state, action, reward, next_state, done): pass\n"
    )
    command = "run --plugin mine.py --problem grid-world:map=S.G --learner right --episodes 3"
    (learner,) = json.loads(tameshi(f"{command} --runs 2 --json"))["learners"]
    assert (learner["final_return"], learner["error"]) == (-2, None)
    assert "right" in tameshi(f"{command} --runs 2 --out here")
    assert not any(f"{n}an" in tameshi(f"{command} --runs 2").split() for n in "nN")
