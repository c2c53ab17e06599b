"""The plain loop under Numba: one run at a time, runs spread over all cores."""

from collections.abc import Sequence

import numba
import numpy as np
from numpy.random import Generator

from baselines.generators import get_generators
from baselines.workloads import Workload

POLICIES = ("random", "epsilon-greedy", "softmax", "ucb1", "thompson")
RANDOM, EPSILON_GREEDY, SOFTMAX, UCB1, THOMPSON = range(5)


@numba.njit(fastmath=True, cache=True)
def _simulate_run(
    policy: int, parameter: float, means: np.ndarray, rng: Generator, moments: np.ndarray
) -> None:
    arm_count = len(means)
    pulls, successes, estimate = np.zeros(arm_count), np.zeros(arm_count), np.zeros(arm_count)
    weight, width = np.ones(arm_count), np.full(arm_count, 1e9)
    total_reward = 0.0
    for step in range(moments.shape[1]):
        arm, best_score = 0, -1.0
        if policy == RANDOM or (policy == EPSILON_GREEDY and rng.random() < parameter):
            arm = int(rng.random() * arm_count)
        elif policy == EPSILON_GREEDY:
            for k in range(arm_count):
                if estimate[k] > best_score:
                    arm, best_score = k, estimate[k]
        elif policy == SOFTMAX:
            remainder = rng.random() * weight.sum() - weight[0]
            while remainder > 0 and arm < arm_count - 1:
                arm += 1
                remainder -= weight[arm]
        elif policy == UCB1:
            scale = np.sqrt(2 * np.log(step + 1))
            for k in range(arm_count):
                score = estimate[k] + scale * width[k]
                if score > best_score:
                    arm, best_score = k, score
        else:
            for k in range(arm_count):
                score = rng.beta(successes[k] + 1, pulls[k] - successes[k] + 1)
                if score > best_score:
                    arm, best_score = k, score
        reward = rng.random() < means[arm]
        pulls[arm] += 1
        successes[arm] += reward
        estimate[arm] = successes[arm] / pulls[arm]
        if policy == SOFTMAX:
            weight[arm] = np.exp(estimate[arm] / parameter)
        elif policy == UCB1:
            width[arm] = 1 / np.sqrt(pulls[arm])
        total_reward += reward
        moments[0, step] += total_reward
        moments[1, step] += total_reward * total_reward


@numba.njit(parallel=True, cache=True)
def _simulate_runs(
    policy: int,
    parameter: float,
    means: np.ndarray,
    steps: int,
    runs: int,
    generators: Sequence[Generator],
) -> np.ndarray:
    thread_count = min(len(generators), runs)
    moments = np.zeros((thread_count, 2, steps))
    for thread in numba.prange(thread_count):
        rng = generators[numba.int64(thread)]
        for _ in range(thread, runs, thread_count):
            _simulate_run(policy, parameter, means, rng, moments[thread])
    return moments.sum(0)


def simulate(workload: Workload, runs: int) -> tuple[np.ndarray, np.ndarray]:
    policy = POLICIES.index(workload.policy)
    sums = _simulate_runs(
        policy, workload.parameter, workload.means, workload.steps, runs, get_generators()
    )
    mean, mean_square = sums / runs
    return mean, np.sqrt(np.maximum(mean_square - mean**2, 0))
