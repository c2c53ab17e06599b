"""Which steps to record when there are too many to keep them all."""

import numpy as np
from numpy.typing import NDArray


def create_step_grid(steps: int, points: int, dense: int = 0) -> NDArray[np.int64]:
    """Every step up to `dense`, then about `points` more that end at the last step.

    They are spaced both linearly and geometrically, so that the early steps show on a log axis.
    """
    if steps <= dense + points:
        return np.arange(1, steps + 1)
    geometric_count = points // 3
    parts = [
        np.arange(1, dense + 1),
        np.geomspace(max(dense, 1), steps, geometric_count),
        np.linspace(0, steps, points - geometric_count + 1)[1:],
        list_powers_of_ten(steps),
    ]
    return np.unique(np.concatenate(parts).round().astype(np.int64))


def compute_window_ends(steps: int) -> NDArray[np.int64]:
    """The ends of windows that cover all steps. Their width grows from 1 to `steps` / 500."""
    ends, max_width = [0], max(steps // 500, 1)
    while ends[-1] < steps:
        ends.append(ends[-1] + min(ends[-1] // 50 + 1, max_width))
    if len(ends) > 2 and ends[-1] > steps:
        ends.pop()  # a last window of a few steps would be noisy, so it joins the previous one
    return np.array([*ends[1:-1], steps])


def list_powers_of_ten(steps: int) -> NDArray[np.int64]:
    """1, 10, 100, ... and the last step."""
    return np.unique([*(10**power for power in range(len(str(steps)))), steps])
