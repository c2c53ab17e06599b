"""Timing that tolerates drift in the machine's speed."""

import time
from collections.abc import Callable


def measure_best_times(*calls: Callable[[], object], seconds_per_call: float = 2) -> list[float]:
    """Return each call's minimum time. Calls are interleaved, so a slowdown affects all alike."""
    times: list[list[float]] = [[] for _ in calls]
    for fraction in (0.25, 0.5, 0.75, 1):
        for call, durations in zip(calls, times, strict=True):
            while sum(durations) < fraction * seconds_per_call:
                start_time = time.perf_counter()
                call()
                durations.append(time.perf_counter() - start_time)
    return [min(durations) for durations in times]
