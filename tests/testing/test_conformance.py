"""The whole catalogue passes the public check, and faulty policies do not."""

import math
import random

import numpy as np
import pytest

import tameshi as tm
from tameshi.bandits.catalogue import BUILT_IN_POLICIES
from tameshi.bandits.reference_simulator import ReferenceSimulator

# Each costs a second compilation, so one represents each way of handling a delayed reward.
DELAY_CHECKED_KINDS = {
    *("epsilon-greedy", "explore-then-commit", "gradient", "ucb1", "kl-ucb", "bayes-ucb"),
    *("thompson", "auto", "gittins", "exp3", "sliding-window-ucb", "cusum-ucb", "lucb"),
}


@pytest.mark.parametrize("policy", BUILT_IN_POLICIES.values(), ids=BUILT_IN_POLICIES)
def test_every_built_in_policy_conforms(policy):
    assert "agrees with its twin" in tm.check_policy(
        policy, late=policy.kind in DELAY_CHECKED_KINDS
    )


@pytest.mark.parametrize(
    "policy",
    [
        tm.Thompson(a=0.3, b=0.5),
        tm.Thompson(prior_mean=2, prior_std=1),
        tm.SlidingWindowUCB(window=100, xi=0.1),
        tm.CusumUCB(threshold=2, warm_up=8, xi=0.1),
    ],
    ids=lambda policy: policy.kind,
)
def test_other_settings_conform(policy):
    assert "learns" in tm.check_policy(policy, late=False)


def test_a_users_formula_can_be_checked():
    @tm.index_policy
    def noisy(mean, pulls, step, normal, *, alpha=0.1):
        return mean + normal / pulls + math.sqrt(alpha * math.log(step) / pulls)

    @tm.index_policy
    def backwards(mean):
        return -mean

    assert len(tm.check_policy(noisy)) == 7
    with pytest.raises(AssertionError, match="learns: late in a run it loses"):
        tm.check_policy(backwards, late=False)


class FirstTieAgent:
    def __init__(self, arms):
        self.totals, self.pulls = np.zeros(arms), np.ones(arms)

    def get_action(self):
        if random.random() < 0.1:
            return random.randrange(len(self.pulls))
        return np.argmax(self.totals / self.pulls)

    def update(self, action, reward):
        self.totals[action] += reward
        self.pulls[action] += 1


class UnseededAgent(FirstTieAgent):
    def get_action(self):
        return random.SystemRandom().randrange(len(self.pulls))


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (FirstTieAgent, "arm order: .*break ties at random"),
        (UnseededAgent, "two trials with the same seed differed"),
    ],
)
def test_a_faulty_agent_gets_the_reason(policy, message):
    with pytest.raises(AssertionError, match=message):
        tm.check_policy(policy)


def test_a_kernel_that_deviates_from_the_hooks_is_caught(monkeypatch):
    monkeypatch.setattr(
        "tameshi.testing.conformance.ReferenceSimulator",
        lambda _policy, *others: ReferenceSimulator(tm.UCB1(alpha=1.9), *others),
    )
    with pytest.raises(AssertionError, match="agrees with its twin: in run"):
        tm.check_policy(tm.UCB1)
