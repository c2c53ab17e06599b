"""The plain Numba loop on Bernoulli arms with batched, delayed rewards, on all cores."""

from collections.abc import Sequence

import numba
import numpy as np
from numpy.random import Generator

from baselines.generators import get_generators

EPSILON = 0.1


@numba.njit(fastmath=True, cache=True)
def _simulate_run(
    is_thompson: bool, means: np.ndarray, batches: int, batch_size: int, delay: int, rng: Generator
) -> int:
    """`delay` is in batches, so each batch's counts are delivered together."""
    arm_count = len(means)
    pulls, successes = np.zeros((2, batches, arm_count), np.int64)
    alpha, beta = np.ones(arm_count), np.ones(arm_count)
    for batch in range(batches):
        delivered = batch - delay - 1
        if delivered >= 0:
            alpha += successes[delivered]
            beta += pulls[delivered] - successes[delivered]
        greedy_arm = ((alpha - 1) / np.maximum(alpha + beta - 2, 1)).argmax()
        for _ in range(batch_size):
            arm, best_score = greedy_arm, -1.0
            if is_thompson:
                for k in range(arm_count):
                    score = rng.beta(alpha[k], beta[k])
                    if score > best_score:
                        arm, best_score = k, score
            elif rng.random() < EPSILON:
                arm = int(rng.random() * arm_count)
            pulls[batch, arm] += 1
            successes[batch, arm] += rng.random() < means[arm]
    return successes.sum()


@numba.njit(parallel=True, cache=True)
def _simulate_runs(
    is_thompson: bool,
    means: np.ndarray,
    batches: int,
    batch_size: int,
    delay: int,
    runs: int,
    generators: Sequence[Generator],
) -> np.ndarray:
    totals = np.zeros(runs)
    for thread in numba.prange(len(generators)):
        rng = generators[numba.int64(thread)]
        for run in range(thread, runs, len(generators)):
            totals[run] = _simulate_run(is_thompson, means, batches, batch_size, delay, rng)
    return totals


def simulate(
    policy: str, means: np.ndarray, steps: int, runs: int, batch: int, delay: int
) -> np.ndarray:
    """Return each run's total reward, under "epsilon-greedy" or "thompson"."""
    if steps % batch or delay % batch:
        raise ValueError(f"steps={steps} and delay={delay} must be multiples of batch={batch}")
    sizes = steps // batch, batch, delay // batch, runs
    return _simulate_runs(policy == "thompson", means, *sizes, get_generators())
