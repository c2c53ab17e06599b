"""Learners choose, bootstrap from and report only the actions that `action_mask` allows."""

import gymnasium
import numpy as np
import pytest
from checks import assert_close
from games import create_table
from gymnasium import spaces

import tameshi as tm

# Rewards are negative, so the initial Q of an illegal action would win every maximum.
CHAIN = create_table(
    ("a", "x", "b", 1, -1, False),
    ("a", "y", "c", 1, -2, False),
    ("b", "y", "end", 1, -8, True),
    ("b", "z", "c", 1, -3, False),
    ("c", "z", "end", 1, -4, True),
)


class RejectIllegalActions(gymnasium.Wrapper):
    """Raises on an illegal action."""

    def reset(self, **options):
        observation, self.info = self.env.reset(**options)
        return observation, self.info

    def step(self, action):
        assert self.info["action_mask"][action]
        *outcome, self.info = self.env.step(action)
        return *outcome, self.info


def simulate_chain(learner, episodes=600, runs=2, **options):
    env = RejectIllegalActions(CHAIN.to_gymnasium())
    return tm.simulate(tm.Gymnasium(env, **options), learner, episodes=episodes, runs=runs)


def get_grid(result, name):
    """[state, action], without the observation that only ends an episode."""
    return result.data[name].values[0].reshape(4, 3)[:3]


@pytest.mark.parametrize(
    "learner",
    [
        tm.QLearning(step_size=1, epsilon=0),
        tm.QLearning(step_size=1, epsilon=1),
        tm.QLearning(step_size=1, temperature=5),
        tm.DoubleQLearning(step_size=1, epsilon=1),
        tm.DynaQ(step_size=1, epsilon=1),
    ],
)
def test_a_round_trip_learns_the_exact_solution(learner):
    result, solution = simulate_chain(learner), tm.solve(CHAIN)
    assert result.data.value.values[0, -1, 0] == solution.start_value == -6
    assert get_grid(result, "action_share")[0].tolist() == [0, 1, 0]
    if learner.epsilon:
        expected = [[-8, -6, np.nan], [np.nan, -8, -7], [np.nan, np.nan, -4]]
        np.testing.assert_equal(get_grid(result, "action_value"), expected)
        assert result.data.value.values[0, -1, :3].tolist() == [-6, -7, -4]
        assert get_grid(result, "action_share").tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 1]]


@pytest.mark.parametrize(
    ("exploration", "probability"),
    [({"epsilon": 0.5}, 0.25), ({"temperature": 1}, 1 / (1 + np.e))],
)
def test_expected_sarsa_averages_over_legal_actions(exploration, probability):
    result = simulate_chain(tm.ExpectedSarsa(step_size=1, **exploration))
    assert get_grid(result, "action_value")[0, 0] == pytest.approx(-8 - probability)


def test_sarsa_chooses_its_next_action_among_legal_ones():
    result = simulate_chain(tm.Sarsa(step_size=1, epsilon=1))
    assert get_grid(result, "action_value")[0, 1] == -6


@pytest.mark.parametrize(
    ("policy", "shares", "value", "std"),
    [
        ("uniform", [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]], -7.25, 1.3),
        ("0", [[1, 0, 0], [0, 0.5, 0.5], [0, 0, 1]], -8.5, 0.5),
    ],
)
def test_a_prediction_policy_is_restricted_to_legal_actions(policy, shares, value, std):
    result = simulate_chain(tm.MonteCarlo(policy=policy))
    assert get_grid(result, "action_share") == pytest.approx(np.array(shares))
    assert_close(result.data.value.values[0, -1, 0], value, std / 1200**0.5)


def test_a_run_that_never_visited_a_state_gives_illegal_actions_no_share():
    result = simulate_chain(tm.QLearning(), episodes=1, runs=20)
    shares = get_grid(result, "action_share")
    assert 0 < result.data.updates.values[0, 1] < 1
    assert shares[1, 0] == 0
    assert shares.sum(axis=1) == pytest.approx(1)
    assert np.isnan(result.data.action_share.values[0, 9:]).all()


def test_the_figure_shows_only_legal_values():
    figure = simulate_chain(tm.QLearning(step_size=1, epsilon=1)).plot("actions")
    texts = [text.get_text() for text in figure.axes[0].texts]
    assert [float(text) for text in texts if text] == [-8, -6, -8, -7, -4]


class Gate(gymnasium.Env):
    """The first action decides the second state's mask: only 0 unlocks the action that pays 10."""

    observation_space = spaces.Discrete(2)
    action_space = spaces.Discrete(2)

    def __init__(self, locked_mask=(1, 0), truncates=False):
        self.locked_mask, self.truncates = locked_mask, truncates

    def reset(self, *, seed=None, options=None):
        self.is_first_step = True
        return 0, {}

    def step(self, action):
        if self.is_first_step:
            self.is_first_step, mask = False, self.locked_mask if action else (1, 1)
            return 1, 0, False, self.truncates and action == 1, {"action_mask": mask}
        return 1, (1, 10)[action], True, False, {"action_mask": (0, 0)}


def simulate_gate(env, learner=tm.QLearning, **options):
    problem = tm.Gymnasium(env, **options)
    return tm.simulate(problem, learner(step_size=1, epsilon=1), episodes=300, runs=8).data


@pytest.mark.parametrize("learner", [tm.QLearning, tm.DoubleQLearning, tm.DynaQ])
def test_a_target_uses_the_mask_of_its_own_visit(learner):
    data = simulate_gate(Gate(), learner)
    assert data.action_value.values[0].tolist() == [10, 1, 1, 10]
    assert data.value.values[0, -1].tolist() == [10, 10]


def test_masks_can_be_turned_off():
    assert simulate_gate(Gate(), action_mask=False).action_value.values[0].tolist() == [
        10,
        10,
        1,
        10,
    ]


def test_action_mask_does_not_shift_positional_arguments():
    problem = tm.Gymnasium("Taxi-v4", {}, 1, 30)
    assert (problem.discount, problem.max_steps, problem.action_mask) == (1, 30, None)


def test_an_all_zero_mask_at_truncation_still_bootstraps():
    data = simulate_gate(Gate((0, 0), truncates=True))
    assert data.action_value.values[0].tolist() == [10, 10, 1, 10]


@pytest.mark.parametrize(
    ("mask", "message"),
    [((0, 0), "all-zero"), ((1, 0, 1), "not a mask"), ((0, -np.inf), "not a mask")],
)
def test_an_invalid_mask_is_refused(mask, message):
    with pytest.raises(tm.InputError, match=f"problem: .*{message}.*action_mask=False"):
        simulate_gate(Gate(mask))


def test_a_compound_space_takes_the_mask_format_of_sample():
    class Compound(gymnasium.Env):
        observation_space = spaces.Discrete(1)
        action_space = spaces.Dict(a=spaces.MultiDiscrete([2, 3]), b=spaces.MultiBinary(2))

        def reset(self, *, seed=None, options=None):
            return 0, {"action_mask": {"a": ([0, 1], [1, 0, 1]), "b": [2, 0]}}

        def step(self, action):
            return 0, 0, True, False, {}

    data = tm.simulate(tm.Gymnasium(Compound()), tm.TD(), episodes=2, runs=1).data
    legal = data.action.values[data.action_share.values[0] > 0]
    assert legal.tolist() == ["1,0,0,0", "1,0,1,0", "1,2,0,0", "1,2,1,0"]


def test_the_taxi_table_drops_masked_actions_only_on_request():
    default, masked = (tm.Gymnasium("Taxi-v4", action_mask=flag) for flag in (None, True))
    core = gymnasium.make("Taxi-v4").unwrapped
    expected = np.nonzero([core.action_mask(state) for state in range(500)])
    assert len(default.model.pair_state) == 3000
    assert masked.model.actions == default.model.actions
    np.testing.assert_equal((masked.model.pair_state, masked.model.pair_action), expected)
    assert tm.solve(masked).start_value == pytest.approx(7.93)


@pytest.mark.parametrize(("flag", "lowest_reward"), [(None, -10), (True, -1)])
def test_a_stepped_taxi_is_masked_only_on_request(flag, lowest_reward):
    problem = tm.Gymnasium("Taxi-v4", {"fickle_passenger": True}, action_mask=flag)
    assert tm.simulate(problem, tm.TD(), episodes=1, runs=1).data.move_reward.min() == lowest_reward
