"""A checkpoint is reused only if the code and data behind it are provably unchanged."""

import json
import sys
from pathlib import Path
from types import ModuleType

import gymnasium
import pytest

import tameshi as tm
from tameshi.bandits.highest import HighestScore
from tameshi.engine.execution.progress import redirect_progress

ARMS = {"problem": tm.Bernoulli([0, 1]), "steps": 10, "runs": 40}
SIGN = 1.0  # the tests change it, as an edit to a helper module would


class CompiledSign(HighestScore):
    scale: float = 1.0

    def score(self, arm, run):
        return SIGN * self.scale * arm.true_mean


class InitialSign(tm.Greedy):
    def start(self, runs, arms):
        arms["value"] = [[0], [SIGN]]


class SignedAgent:
    def get_action(self):
        return int(SIGN > 0)

    def update(self, action, reward):
        pass


class SignedArms(tm.Gaussian):
    def fixed_means(self):
        return [0.0, SIGN]


class LateSign(tm.Gaussian):
    """Only runs after the first depend on the sign."""

    def get_true_means(self, seed, runs):
        return (SIGN * (runs > 0))[..., None] * [1, 1]


class SignedEnvironment(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, SIGN, True, False, {}


def create_formula():
    @tm.index_policy
    def signed(mean):
        return SIGN * mean

    return signed


def create_game():
    @tm.game(start=0)
    def signed_game(state):
        yield tm.Outcome("go", reward=SIGN, done=True)

    return signed_game()


LEARNING = {"learner": "q-learning", "episodes": 5, "runs": 2}
EXPERIMENTS = {
    "formula": (lambda: ARMS | {"policy": create_formula()}, True),
    "compiled hook": (lambda: ARMS | {"policy": CompiledSign()}, True),
    "interpreted hook": (lambda: ARMS | {"policy": InitialSign()}, False),
    "means": (lambda: ARMS | {"problem": SignedArms([0, 1]), "policy": "random"}, True),
    "game": (lambda: LEARNING | {"problem": create_game()}, True),
    "drawn means": (lambda: ARMS | {"problem": LateSign(arms=2), "policy": "random"}, False),
    "agent": (lambda: ARMS | {"policy": SignedAgent}, False),
    "environment": (lambda: LEARNING | {"problem": tm.Gymnasium(SignedEnvironment())}, False),
}


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_an_edit_to_user_code_invalidates_the_checkpoint(name, tmp_path, monkeypatch):
    (create_description, is_provable), work_reports = EXPERIMENTS[name], []
    before = tm.run(create_description(), checkpoint=tmp_path)
    with redirect_progress(lambda work, total: work_reports.append(work / total)):
        assert tm.run(create_description(), checkpoint=tmp_path).data.equals(before.data)
    assert work_reports[0] == is_provable  # the fraction restored from the checkpoint

    monkeypatch.setattr(sys.modules[__name__], "SIGN", -1.0)
    after = tm.run(create_description(), checkpoint=tmp_path)
    assert after.data.equals(tm.run(create_description()).data)
    assert not after.summary().equals(before.summary())


def test_the_same_command_follows_an_edit_to_a_plugins_helper(tameshi, monkeypatch):
    monkeypatch.setitem(sys.modules, "my_rewards", helper := ModuleType("my_rewards"))
    Path("mine.py").write_text(
        "import my_rewards, tameshi as tm\n"
        "@tm.game(start=0)\n"
        "def mine(state):\n"
        "    yield tm.Outcome('go', reward=my_rewards.PRIZE, done=True)\n"
    )
    command = "run --plugin mine.py --problem mine --learner q-learning --episodes 5 --json"
    for helper.PRIZE, option in ((1, ""), (2, ""), (3, "--overwrite")):
        printed = json.loads(tameshi(f"{command} --out o --figure returns {option}"))
        assert printed["learners"][0]["final_return"] == helper.PRIZE
        assert tm.load("o/result.nc").summary().final_return.item() == helper.PRIZE


class SignedBoard(tm.TicTacToe):
    @staticmethod
    def has_won(rules, stones):
        return tm.TicTacToe.has_won(rules, stones) & (SIGN > 0)


@pytest.mark.parametrize(
    "analyse",
    [
        lambda **options: tm.tune(
            ARMS["problem"], CompiledSign([1, 2]), steps=10, runs=40, **options
        ),
        lambda **options: tm.match("random", "random", game=SignedBoard(4, 4), games=20, **options),
    ],
    ids=["tune", "match"],
)
def test_an_analysis_follows_an_edit_to_user_code(analyse, tmp_path, monkeypatch):
    before = analyse(checkpoint=tmp_path).summary()
    monkeypatch.setattr(sys.modules[__name__], "SIGN", -1.0)
    after = analyse(checkpoint=tmp_path).summary()
    assert after.equals(analyse().summary())
    assert not after.equals(before)
