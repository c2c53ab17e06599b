"""The plain Numba loop on normal rewards, whose means may drift: a run at a time, on all cores."""

from collections.abc import Sequence

import numba
import numpy as np
from numpy.random import Generator

from baselines.generators import get_generators

POLICIES = ("epsilon-greedy", "ucb1", "thompson")
EPSILON_GREEDY, UCB1, THOMPSON = range(3)
EPSILON = 0.1


@numba.njit(fastmath=True, cache=True)
def _simulate_run(
    policy: int, arm_count: int, drift: float, rng: Generator, moments: np.ndarray
) -> None:
    means = rng.standard_normal(arm_count)
    pulls, estimate, width = np.zeros(arm_count), np.zeros(arm_count), np.full(arm_count, 1e9)
    total_reward = 0.0
    for step in range(moments.shape[1]):
        arm, best_score = 0, -1e300
        if policy == EPSILON_GREEDY:
            if rng.random() < EPSILON:
                arm = int(rng.random() * arm_count)
            else:
                for k in range(arm_count):
                    if estimate[k] > best_score:
                        arm, best_score = k, estimate[k]
        elif policy == UCB1:
            scale = np.sqrt(2 * np.log(step + 1))
            for k in range(arm_count):
                score = estimate[k] + scale * width[k]
                if score > best_score:
                    arm, best_score = k, score
        else:
            for k in range(arm_count):
                score = estimate[k] + rng.standard_normal() * width[k]
                if score > best_score:
                    arm, best_score = k, score
        reward = means[arm] + rng.standard_normal()
        pulls[arm] += 1
        estimate[arm] += (reward - estimate[arm]) / pulls[arm]
        if policy != EPSILON_GREEDY:
            width[arm] = 1 / np.sqrt(pulls[arm])
        if drift:
            for k in range(arm_count):
                means[k] += drift * rng.standard_normal()
        total_reward += reward
        moments[0, step] += total_reward
        moments[1, step] += total_reward * total_reward


@numba.njit(parallel=True, cache=True)
def _simulate_runs(
    policy: int,
    arm_count: int,
    drift: float,
    steps: int,
    runs: int,
    generators: Sequence[Generator],
) -> np.ndarray:
    thread_count = min(len(generators), runs)
    moments = np.zeros((thread_count, 2, steps))
    for thread in numba.prange(thread_count):
        rng = generators[numba.int64(thread)]
        for _ in range(thread, runs, thread_count):
            _simulate_run(policy, arm_count, drift, rng, moments[thread])
    return moments.sum(0)


def simulate(policy: str, arms: int, drift: float, steps: int, runs: int) -> np.ndarray:
    return _simulate_runs(POLICIES.index(policy), arms, drift, steps, runs, get_generators()) / runs
