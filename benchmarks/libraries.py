"""Tameshi against pymab (its Rust back end), river and SMPyBandits, on the workloads each can run.

Each library simulates as many runs as fit in a few seconds. Its CPU time is extrapolated to all
runs and divided by the core count, which assumes perfect scaling. The regret is printed to check
that the workloads are equivalent.
"""

import contextlib
import io
import random
import time
import warnings
from functools import partial

import numpy as np
import pymab
import river.bandit
import river.proba
import scipy.special
from baselines.workloads import WORKLOADS, Workload
from pymab import policies
from pymab.distributions import BernoulliReward
from ratios import create_simulation
from timing import measure_best_times

from tameshi.engine.execution.thread_pool import count_available_cores

scipy.special.btdtri = scipy.special.betaincinv  # SMPyBandits needs the name that SciPy dropped
with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
    from SMPyBandits import Policies as smpy


def simulate_pymab(workload: Workload, runs: int) -> float | None:
    create_policy = {
        "random": policies.RandomPolicy,
        "epsilon-greedy": partial(policies.EpsilonGreedyPolicy, epsilon=workload.parameter),
        "softmax": partial(policies.SoftmaxPolicy, temperature=workload.parameter),
        "ucb1": partial(policies.UCBPolicy, c=2.0),
        "thompson": policies.BernoulliThompsonSamplingPolicy,
    }[workload.policy]
    result = pymab.Experiment(
        environment=pymab.BanditEnvironment(workload.means, BernoulliReward()),
        policies={"policy": create_policy(n_arms=len(workload.means))},
        config=pymab.ExperimentConfig(workload.steps, runs, seed=0, backend="rust"),
    ).run()
    return workload.steps * workload.means.max() - result.expected_rewards.sum() / runs


def simulate_river(workload: Workload, runs: int) -> float | None:
    factories = {
        "random": river.bandit.RandomPolicy,
        "epsilon-greedy": partial(river.bandit.EpsilonGreedy, workload.parameter),
        "ucb1": partial(river.bandit.UCB, delta=1),
        "thompson": lambda: river.bandit.ThompsonSampling(river.proba.Beta()),
    }

    def create_agent():
        agent = factories[workload.policy]()
        return partial(agent.pull, range(len(workload.means))), agent.update

    return simulate_agents(workload, runs, create_agent) if workload.policy in factories else None


def simulate_smpybandits(workload: Workload, runs: int) -> float | None:
    create_policy = {
        "random": smpy.Uniform,
        "epsilon-greedy": partial(smpy.EpsilonGreedy, epsilon=workload.parameter),
        "softmax": partial(smpy.Softmax, temperature=workload.parameter),
        "ucb1": smpy.UCB,
        "thompson": smpy.Thompson,
    }[workload.policy]

    def create_agent():
        agent = create_policy(len(workload.means))
        agent.startGame()
        return agent.choice, agent.getReward

    return simulate_agents(workload, runs, create_agent)


def simulate_agents(workload: Workload, runs: int, create_agent) -> float:
    """Return the agents' mean regret, from a minimal loop that records no curves."""
    means, expected_reward = workload.means.tolist(), 0.0
    for _ in range(runs):
        choose, update = create_agent()
        for _ in range(workload.steps):
            arm = choose()
            update(arm, random.random() < means[arm])
            expected_reward += means[arm]
    return workload.steps * max(means) - expected_reward / runs


def extrapolate_time(simulate_library, workload: Workload) -> tuple[float, float | None]:
    """Double the run count repeatedly; return the extrapolated best time and the last regret."""
    runs, seconds, best_seconds_per_run = 1, 0.0, np.inf
    while seconds < 2 and runs <= workload.runs:
        start_time = time.process_time()
        if (regret := simulate_library(workload, runs)) is None:
            return np.inf, None
        seconds = time.process_time() - start_time
        runs, best_seconds_per_run = 2 * runs, min(best_seconds_per_run, seconds / runs)
    return best_seconds_per_run * workload.runs / count_available_cores(), regret


if __name__ == "__main__":
    for name, workload in WORKLOADS.items():
        simulate = create_simulation(workload)
        regret = simulate().summary().regret.item()
        (seconds,) = measure_best_times(simulate, seconds_per_call=1)
        print(f"{name}: {seconds * 1e3:.0f} ms, regret {regret:.0f}")
        for simulate_library in (simulate_pymab, simulate_river, simulate_smpybandits):
            library_seconds, regret = extrapolate_time(simulate_library, workload)
            if regret is not None:
                library = simulate_library.__name__.removeprefix("simulate_")
                print(f"  {library:18}{library_seconds / seconds:8,.0f}×, regret {regret:.0f}")
