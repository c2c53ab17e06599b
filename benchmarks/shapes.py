"""Speedup over the Numba loop at extreme arm, step and run counts, and parallel scaling.

A size of None is calibrated for each policy so that the loop takes just over 0.1 s. That is the
worst case, since Tameshi's fixed overhead then matters most.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from baselines import gaussian, with_numba
from baselines.workloads import Workload
from ratios import create_simulation
from timing import measure_best_times

import tameshi as tm

BERNOULLI_SHAPES = [  # arms, steps, runs
    *((arms, None, runs) for arms in (2, 37, 10_000) for runs in (1, 5, 12, 64)),
    (100_000, None, 1),
    *((arms, 1_000, None) for arms in (2, 37)),
    *((arms, 10, None) for arms in (2, 37, 10_000)),
]
GAUSSIAN_SHAPES = [  # arms, drift, steps, runs
    (10, 0.0, 1_000, None),
    (10, 0.01, 1_000, None),
    (37, 0.0, None, 1),
    (37, 0.01, None, 1),
]


def measure_speedup(
    simulate: Callable, baseline: Callable, steps: int | None, runs: int | None
) -> float:
    """`simulate` and `baseline` both take the arguments `steps` and `runs`."""
    baseline(2, 2)
    size, seconds = 1, 0.0
    while seconds < 0.1:
        size = int(size * min(0.12 / max(seconds, 1e-9), 8)) + 1
        start_time = time.perf_counter()
        baseline(steps or size, runs or size)
        seconds = time.perf_counter() - start_time
    calls = [partial(each, steps or size, runs or size) for each in (simulate, baseline)]
    calls[0]()
    seconds, baseline_seconds = measure_best_times(*calls, seconds_per_call=0.3)
    return baseline_seconds / seconds


def measure_bernoulli_speedup(policy: str, arms: int, *sizes: int | None) -> float:
    create_workload = partial(Workload, policy, 0.1, np.linspace(0.2, 0.8, arms))
    return measure_speedup(
        lambda steps, runs: create_simulation(create_workload(steps, runs))(),
        lambda steps, runs: with_numba.simulate(create_workload(steps, runs), runs),
        *sizes,
    )


def measure_gaussian_speedup(policy: str, arms: int, drift: float, *sizes: int | None) -> float:
    problem = tm.Gaussian(arms=arms, drift=drift)
    return measure_speedup(
        lambda steps, runs: tm.simulate(problem, policy, steps=steps, runs=runs),
        partial(gaussian.simulate, policy, arms, drift),
        *sizes,
    )


def measure_sweep_speedup(steps: int, runs: int) -> float:
    means, epsilons = np.linspace(0.2, 0.8, 10), np.geomspace(0.001, 1, 200)
    workloads = [Workload("epsilon-greedy", each, means, steps, runs) for each in epsilons]
    simulate = partial(
        tm.simulate, tm.Bernoulli(means), tm.EpsilonGreedy(epsilons), steps=steps, runs=runs
    )
    simulate()
    with_numba.simulate(workloads[0], runs)
    seconds, baseline_seconds = measure_best_times(
        simulate, lambda: [with_numba.simulate(each, runs) for each in workloads]
    )
    return baseline_seconds / seconds


if __name__ == "__main__":
    for measure, shapes, policies in (
        (measure_bernoulli_speedup, BERNOULLI_SHAPES, with_numba.POLICIES),
        (measure_gaussian_speedup, GAUSSIAN_SHAPES, gaussian.POLICIES),
    ):
        print(*policies, sep=" | ")
        for shape in shapes:
            ratios = (f"{measure(policy, *shape):.2g}×" for policy in policies)
            print(shape, *ratios, sep=" | ", flush=True)
    for sizes in ((1_000, 1_000), (1_000, 32), (30_000, 1)):
        print(
            "a sweep of 200, {:,} steps × {:,} runs:".format(*sizes),
            f"{measure_sweep_speedup(*sizes):.1f}×",
        )
    simulate = partial(tm.simulate, tm.Bernoulli(arms=10), tm.EpsilonGreedy(), steps=1000)
    one_core, two_cores, tenfold_runs = measure_best_times(
        partial(simulate, runs=10**5, workers=1),
        partial(simulate, runs=10**5, workers=2),
        partial(simulate, runs=10**6, workers=2),
    )
    print(f"two cores are {one_core / two_cores:.2f}× as fast as one")
    print(f"ten times the runs take {tenfold_runs / two_cores:.1f}× the time")
