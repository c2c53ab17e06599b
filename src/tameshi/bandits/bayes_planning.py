"""Gittins indices and Bayes-optimal policies for Bernoulli arms, by dynamic programming."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tameshi.engine.jit.compiler import compile_kernel

MAX_GITTINS_PULLS = 500  # the table's last row
_GRID_SIZE = 2048

FIRST_ARM, SECOND_ARM = 1, 2  # the bit flags of a plan's entry


@lru_cache(maxsize=8)
def compute_gittins_table(discount: float, a: float, b: float) -> NDArray[np.float64]:
    """Return the Gittins indices, shaped [pulls, successes], by the calibration method.

    For each constant reward on a grid, solve the optimal stopping problem between the arm and
    retiring on that reward. The index is where the arm's advantage crosses 0. The grid is densest
    near 0 and 1, as the indices are.
    """
    depth = MAX_GITTINS_PULLS + math.ceil(4 / (1 - discount))
    grid = np.sin(np.linspace(0, math.pi / 2, _GRID_SIZE)) ** 2
    means = (a + np.arange(depth + 1)) / (a + b + depth)
    values = np.maximum(means[:, None] - grid, 0) / (1 - discount)
    table = np.zeros((MAX_GITTINS_PULLS + 1, MAX_GITTINS_PULLS + 1))
    for pulls in reversed(range(depth)):  # Ctrl-C is handled between rows
        row = table[min(pulls, MAX_GITTINS_PULLS)]
        compile_kernel(_compute_gittins_row)(
            values, grid, np.empty(_GRID_SIZE), row, pulls, discount, a, b
        )
    return table


def _compute_gittins_row(
    values: Any,
    grid: Any,
    advantage: Any,
    row: Any,
    pulls: int,
    discount: float,
    a: float,
    b: float,
) -> None:
    """`values[successes, grid index]` is the optimal value minus that of retiring."""
    for successes in range(pulls + 1):
        p = (a + successes) / (a + b + pulls)
        failure, success = values[successes], values[successes + 1]
        for i in range(len(grid)):
            advantage[i] = p - grid[i] + discount * (p * success[i] + (1 - p) * failure[i])
        positive_count = 0
        for i in range(len(grid)):
            failure[i] = max(advantage[i], 0.0)
            positive_count += advantage[i] > 0
        if pulls < len(row):
            last = min(max(positive_count - 1, 0), len(grid) - 2)
            fraction = advantage[last] / (advantage[last] - advantage[last + 1])
            row[successes] = grid[last] + fraction * (grid[last + 1] - grid[last])


def get_state_index(step: int, pulls_1: int, successes_1: int, successes_2: int) -> int:
    """Return a state's index in a plan. States are ordered lexicographically by the arguments."""
    earlier_steps = step * (step + 1) * (step + 2) * (step + 3) // 24
    fewer_pulls = pulls_1 * (pulls_1 + 1) * (3 * step + 5 - 2 * pulls_1) // 6
    return earlier_steps + fewer_pulls + successes_1 * (step - pulls_1 + 1) + successes_2


@lru_cache(maxsize=1)
def solve_two_arms(steps: int, a: float, b: float) -> tuple[float, NDArray[np.uint8]]:
    """Return the Bayes-optimal expected successes, and the optimal arms in each state."""
    plan = np.empty(get_state_index(steps, 0, 0, 0), np.uint8)
    next_values, values = np.zeros((2, get_state_index(steps + 1, 0, 0, 0) - len(plan)))
    means = (a + np.arange(steps)) / (a + b + np.arange(steps)[:, None])  # [pulls, successes]
    for step in reversed(range(steps)):
        step_plan = plan[get_state_index(step, 0, 0, 0) :]
        compile_kernel(_solve_step)(step, means, next_values, values, step_plan)
        next_values, values = values, next_values
    return float(next_values[0]), plan


def _solve_step(step: int, means: Any, next_values: Any, values: Any, plan: Any) -> None:
    """One step of backward induction. The innermost index is the second arm's successes."""
    offset, start = 0, get_state_index(step + 1, 0, 0, 0)
    for pulls in range(step + 1):
        for successes in range(pulls + 1):
            p, q = means[pulls, successes], means[step - pulls]
            success = next_values[get_state_index(step + 1, pulls + 1, successes + 1, 0) - start :]
            failure = next_values[get_state_index(step + 1, pulls + 1, successes, 0) - start :]
            unpulled = next_values[get_state_index(step + 1, pulls, successes, 0) - start :]
            best, actions = values[offset:], plan[offset:]
            for i in range(step - pulls + 1):
                first = p * (1 + success[i]) + (1 - p) * failure[i]
                second = q[i] * (1 + unpulled[i + 1]) + (1 - q[i]) * unpulled[i]
                best[i] = max(first, second)
                threshold = best[i] * (1 - 1e-13)  # ties, up to rounding
                actions[i] = FIRST_ARM * (first >= threshold) + SECOND_ARM * (second >= threshold)
            offset += step - pulls + 1
