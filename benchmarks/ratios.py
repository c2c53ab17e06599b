"""Tameshi against hand-written loops, and users' formulas against the built-in UCB1.

Both sides use every core and are warmed up first. Add `--jax` if JAX is installed.
"""

import math
import sys
from functools import partial
from statistics import geometric_mean

from baselines import with_numba, with_numpy
from baselines.workloads import HUNDRED_MEANS, TEN_MEANS, WORKLOADS, Workload
from timing import measure_best_times

import tameshi as tm

PARAMETER_NAMES = {"epsilon-greedy": "epsilon", "softmax": "temperature"}


@tm.index_policy
def my_ucb(mean: float, pulls: float, step: float, alpha: float = 2.0) -> float:
    return mean + math.sqrt(alpha * math.log(step) / pulls)


def compute_bonus(pulls: float, step: float) -> float:
    return math.sqrt(2 * math.log(step) / pulls)


@tm.index_policy
def ucb_with_helper(mean: float, pulls: float, step: float) -> float:
    return mean + compute_bonus(pulls, step)


def create_simulation(workload: Workload) -> partial:
    policy = {"kind": workload.policy}
    policy |= (
        {PARAMETER_NAMES[workload.policy]: workload.parameter}
        if workload.policy in PARAMETER_NAMES
        else {}
    )
    return partial(
        tm.simulate, tm.Bernoulli(workload.means), policy, steps=workload.steps, runs=workload.runs
    )


def compare_with_baselines(name: str, workload: Workload) -> float:
    simulate = create_simulation(workload)
    simulate()
    with_numba.simulate(workload._replace(steps=2), 2)
    baselines = {"Numba": with_numba, "NumPy": with_numpy}
    if "--jax" in sys.argv and workload.policy != "thompson":  # its Beta sampler is 30 times slower
        from baselines import with_jax

        with_jax.simulate(workload, workload.runs)
        baselines["JAX"] = with_jax
    calls = [partial(baseline.simulate, workload, workload.runs) for baseline in baselines.values()]
    seconds, *other_times = measure_best_times(simulate, *calls)
    best, best_name = min(zip(other_times, baselines, strict=True))
    speedup = best / seconds
    print(f"{name:14}{seconds * 1e3:6.0f} ms  {best_name:6}{best * 1e3:6.0f} ms {speedup:6.1f}x")
    return speedup


def compare_with_built_in(means: object, steps: int, runs: int) -> None:
    policies = [tm.UCB1, my_ucb, ucb_with_helper]
    simulate = partial(tm.simulate, tm.Bernoulli(means), steps=steps, runs=runs)
    simulate(policies)
    built_in_seconds, *other_times = measure_best_times(
        *(partial(simulate, policy) for policy in policies)
    )
    for policy, seconds in zip(policies[1:], other_times, strict=True):
        ratio = seconds / built_in_seconds
        print(f"{policy.kind}, {len(means)} arms: {ratio:.1f}x the built-in's time")


if __name__ == "__main__":
    ratios = [compare_with_baselines(name, workload) for name, workload in WORKLOADS.items()]
    print(f"worst {min(ratios):.1f}x, geometric mean {geometric_mean(ratios):.1f}x")
    compare_with_built_in(TEN_MEANS, 1_000, 20_000)
    compare_with_built_in(HUNDRED_MEANS, 5_000, 1_000)
