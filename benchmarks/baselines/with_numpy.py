"""NumPy, vectorised across runs, one block of runs per thread."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from baselines.workloads import Workload


def _simulate_block(workload: Workload, runs: int, rng: np.random.Generator) -> np.ndarray:
    arm_count, rows = len(workload.means), np.arange(runs)
    pulls, successes, estimate = np.zeros((3, runs, arm_count), np.float32)
    width = np.full((runs, arm_count), 1e9, np.float32)
    total_reward, moments = np.zeros(runs), np.empty((2, workload.steps))
    for step in range(workload.steps):
        if workload.policy == "random":
            arm = rng.integers(arm_count, size=runs)
        elif workload.policy == "epsilon-greedy":
            explore = rng.random(runs) < workload.parameter
            arm = np.where(explore, rng.integers(arm_count, size=runs), estimate.argmax(1))
        elif workload.policy == "softmax":
            weight = np.exp(estimate * np.float32(1 / workload.parameter)).cumsum(1)
            arm = (weight > rng.random((runs, 1), np.float32) * weight[:, -1:]).argmax(1)
        elif workload.policy == "ucb1":
            arm = (estimate + np.float32(np.sqrt(2 * np.log(step + 1))) * width).argmax(1)
        else:
            arm = rng.beta(successes + 1, pulls - successes + 1).argmax(1)
        reward = rng.random(runs) < workload.means[arm]
        if workload.policy != "random":
            pulls[rows, arm] = pull_count = pulls[rows, arm] + 1
            successes[rows, arm] = success_count = successes[rows, arm] + reward
            estimate[rows, arm] = success_count / pull_count
            if workload.policy == "ucb1":
                width[rows, arm] = 1 / np.sqrt(pull_count)
        total_reward += reward
        moments[:, step] = total_reward.sum(), np.square(total_reward).sum()
    return moments


def simulate(workload: Workload, runs: int) -> tuple[np.ndarray, np.ndarray]:
    # Threads help only where each NumPy call releases the GIL for long enough.
    thread_count = os.cpu_count() or 1 if workload.policy in ("thompson", "softmax") else 1
    sizes = [len(part) for part in np.array_split(np.arange(runs), thread_count)]
    with ThreadPoolExecutor(thread_count) as pool:
        rngs = np.random.default_rng(0).spawn(thread_count)
        mean, mean_square = (
            sum(pool.map(_simulate_block, [workload] * thread_count, sizes, rngs)) / runs
        )
    return mean, np.sqrt(np.maximum(mean_square - mean**2, 0))
