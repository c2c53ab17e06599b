import random

import numpy as np
import pytest
import xarray as xr
from checks import assert_close, compute_standard_error

import tameshi as tm

TEN_ARMS = tm.Bernoulli(arms=10)


class TextbookAgent:
    def __init__(self, epsilon=0.1, action_size=10):
        self.epsilon = epsilon
        self.values, self.counts = np.zeros(action_size), np.zeros(action_size)

    def get_action(self):
        if np.random.rand() < self.epsilon:
            return random.randrange(len(self.values))
        return np.argmax(self.values)

    def update(self, action, reward):
        self.counts[action] += 1
        self.values[action] += (reward - self.values[action]) / self.counts[action]


class OptimisticAgent:
    def __init__(self, arms):
        self.rewards = [[] for _ in range(arms)]

    def get_action(self):
        return int(
            np.argmax(
                [sum(observed) / len(observed) if observed else 9 for observed in self.rewards]
            )
        )

    def update(self, action, reward):
        self.rewards[action].append(reward)


@pytest.mark.parametrize("problem", [tm.Bernoulli(arms=4), tm.Gaussian(arms=4, std=2)])
def test_an_agent_has_the_same_statistics_as_the_equivalent_compiled_policy(problem):
    compiled = tm.Greedy(initial=9, ties="first")
    data = tm.simulate(problem, [OptimisticAgent, compiled], steps=600, runs=35).data
    data = data.drop_vars(
        ["estimate", "estimate_std", "best_looking", "best_found"]
    )  # from `initial`
    xr.testing.assert_allclose(data.isel(policy=0, drop=True), data.isel(policy=1, drop=True))


def test_a_textbook_agent_matches_the_built_in_policy():
    rows = tm.simulate(
        TEN_ARMS, [TextbookAgent, tm.EpsilonGreedy(ties="first")], steps=300, runs=400
    ).summary()
    assert_close(*rows.regret, *compute_standard_error(rows, "regret", 400))


def test_a_sweep_an_instance_and_a_factory_give_equal_results():
    variants = [
        tm.agent_policy(TextbookAgent)(epsilon=[0.3, 0.9]),
        TextbookAgent(0.3),
        lambda: TextbookAgent(0.3),
    ]
    regrets = tm.simulate(TEN_ARMS, variants, steps=50, runs=9).data.run_regret.values.tolist()
    assert regrets[0] == regrets[2] == regrets[3] != regrets[1]


def test_agents_are_reproducible_and_preserve_the_global_random_state():
    python, numpy = random.getstate(), np.random.get_state()
    few, more = (
        tm.simulate(TEN_ARMS, [TextbookAgent], steps=300, runs=runs).data for runs in (3, 40)
    )
    assert few.run_regret.values.tolist() == more.run_regret.values[:, :3].tolist()
    assert random.getstate() == python
    np.testing.assert_equal(np.random.get_state(), numpy)


@pytest.mark.parametrize("generator", [np.random.default_rng, np.random.RandomState, random.Random])
def test_an_agent_with_its_own_seed_still_differs_from_run_to_run(generator):
    class Seeded:
        def __init__(self):
            self.rng = generator(0)

        def get_action(self):
            return int(self.rng.random() * 10)

        def update(self, action, reward):
            pass

    arms = tm.simulate(TEN_ARMS, [Seeded()], steps=30, runs=10).data.trace_arm.values[0]
    assert len(np.unique(arms, axis=0)) == 10


@pytest.mark.parametrize("action", [10, -1, 0.5, None])
def test_an_invalid_action_is_reported(action):
    class InvalidAction(TextbookAgent):
        def get_action(self):
            return action

    with pytest.raises(
        tm.InputError, match=rf"invalid-action: .* arm from 0 to 9 \(got {action}\)"
    ):
        tm.simulate(TEN_ARMS, [InvalidAction], steps=5, runs=2)


def test_an_agents_exception_reports_its_source_line():
    class OutOfBounds(TextbookAgent):
        def update(self, action, reward):
            self.values[action + 10] = reward

    with pytest.raises(tm.InputError, match=r"IndexError.*\n.*line \d+: self.values\[action \+ 10"):
        tm.simulate(TEN_ARMS, [OutOfBounds], steps=5, runs=2)
