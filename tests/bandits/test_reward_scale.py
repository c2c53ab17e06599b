"""Choices do not depend on the unit of the rewards. Scaling by a power of two is exact."""

import numpy as np
import pytest
from games import create_table

import tameshi as tm
from tameshi.mdp.catalogue import LEARNERS

SCALES = 2.0**-83, 2.0**83  # about 1e-25 and 1e25


def run_agent(policy, scale):
    """Return the choices. Rewards are 20 pulls late, so flat priors meet proper posteriors."""
    agent = tm.LiveAgent(policy, 3, steps=2000, std=0.3 * scale, seed=1)
    rewards = np.random.default_rng(0).normal([0.2, 0.8, 0.5], 0.3, (2000, 3)).clip(0, 1) * scale
    arms = []
    for step in range(2000):
        arms.append(agent.choose())
        if step >= 20:
            agent.update(arms[step - 20], rewards[step, arms[step - 20]])
    return arms


@pytest.mark.parametrize(
    "create_policy",
    [
        lambda scale: tm.EpsilonGreedy(initial=scale),
        lambda scale: tm.Softmax(temperature=0.2 * scale),
        lambda scale: tm.Exp3(high=scale),
        lambda _: tm.DiscountedUCB(),
        lambda _: tm.SlidingWindowUCB(window=100),
        lambda _: tm.CusumUCB(threshold=2, warm_up=5),
        lambda _: tm.SuccessiveElimination(),
        lambda _: tm.SequentialHalving(),
        lambda _: tm.LUCB(),
        lambda _: tm.TopTwoThompson(),
        lambda _: tm.ThompsonUnknownVariance(),
    ],
    ids=lambda create_policy: create_policy(1).kind,
)
def test_choices_are_the_same_at_any_scale(create_policy):
    small, large = (run_agent(create_policy(scale), scale) for scale in SCALES)
    assert small == large


@pytest.mark.parametrize("learner", LEARNERS.values())
def test_learned_values_scale_with_the_rewards(learner):
    def learn_values(scale):
        rows = [
            ("a", "left", "a", 0.5, scale),
            ("a", "left", "b", 0.5, -scale),
            ("a", "right", "b", 1, 0),
            ("b", "left", "a", 0.7, 2 * scale),
            ("b", "left", "end", 0.3, scale, True),
        ]
        result = tm.simulate(create_table(*rows, discount=0.9), learner(), episodes=50, runs=4)
        return result.data.value.values / scale

    np.testing.assert_array_equal(*map(learn_values, SCALES))
