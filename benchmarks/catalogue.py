"""Time per pull of each built-in policy on one core, absolute and relative to Thompson sampling."""

from functools import partial

import numpy as np
from timing import measure_best_times

import tameshi as tm
from tameshi.bandits.catalogue import BUILT_IN_POLICIES

SIZES_BY_ARM_COUNT = {10: (1_000, 4_096), 100: (5_000, 128)}
SETTINGS = {"fixed": {"arm": 0}, "explore-then-commit": {"explore": 500}}


def measure_pull_cost(policy: type, arm_count: int) -> str:
    steps, runs = SIZES_BY_ARM_COUNT[arm_count]
    if policy.arm_limit:
        arm_count, steps, runs = policy.arm_limit, 200, 20_480
    means = np.linspace(0.05, 0.95, arm_count)
    problem = tm.Gaussian(means) if policy.rewards == "continuous" else tm.Bernoulli(means)
    simulate = partial(tm.simulate, steps=steps, runs=runs, workers=1)
    calls = [
        partial(simulate, problem, policy(**SETTINGS.get(policy.kind, {}))),
        partial(simulate, tm.Bernoulli(means), tm.Thompson()),
    ]
    for call in calls:
        call()
    policy_seconds, thompson_seconds = measure_best_times(*calls, seconds_per_call=0.3)
    return f"{policy_seconds / steps / runs * 1e9:.0f} ns | {policy_seconds / thompson_seconds:.2f}"


if __name__ == "__main__":
    for kind, policy in BUILT_IN_POLICIES.items():
        costs = (measure_pull_cost(policy, arm_count) for arm_count in SIZES_BY_ARM_COUNT)
        print(f"| `{kind}` | {' | '.join(costs)} |", flush=True)
