"""Theoretical results for bandits: regret bounds, Bayes-optimal values and exact moments."""

from collections import defaultdict
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from tameshi.bandits.bayes_planning import compute_gittins_table, solve_two_arms
from tameshi.bandits.policies import BayesOptimal, Gittins, Thompson
from tameshi.bandits.policy import Policy
from tameshi.bandits.problem import Floats, Problem
from tameshi.bandits.problems import Bernoulli
from tameshi.bandits.reference_simulator import ReferenceSimulator
from tameshi.core.declaration import FrozenModel
from tameshi.core.errors import InputError
from tameshi.core.values import Integer

MAX_STATES = 200_000


class _Horizon(FrozenModel):
    steps: Annotated[Integer, Field(ge=1, le=10**10)]


def lai_robbins(problem: Problem) -> float:
    """Compute the Lai-Robbins constant, Σ gap / KL divergence over the suboptimal arms.

    Parameters
    ----------
    problem : Problem
        A bandit with fixed, constant means, and Bernoulli, Gaussian, Poisson or exponential arms.

    Returns
    -------
    float
        Asymptotically, any consistent policy's regret is at least this constant × ln t.
    """
    means = _get_stationary_means(problem)
    gaps = means.max() - means
    with np.errstate(divide="ignore", invalid="ignore"):
        return float((gaps / problem.compute_kl_divergence(means, means.max()))[gaps > 0].sum())


def ucb1_bound(problem: Problem, steps: Any) -> Any:
    """Compute the bound 8 Σ ln t / gap + (1 + π²/3) Σ gap on the regret of UCB1 with α = 2.

    Parameters
    ----------
    problem : Problem
        A bandit with fixed, constant means, and rewards in [0, 1].
    steps : int or array_like
        The values of t.

    Returns
    -------
    float or ndarray
        The upper bound on expected regret, in the shape of `steps`.
    """
    means, (low, high) = _get_stationary_means(problem), problem.bounds()
    if low < 0 or high > 1:
        raise InputError("should have rewards from 0 to 1 for this bound to hold", "problem")
    gaps = (means.max() - means)[means < means.max()]
    return 8 * np.log(steps) * (1 / gaps).sum() + (1 + np.pi**2 / 3) * gaps.sum()


def bayes_optimal_value(steps: int, a: float = 1, b: float = 1) -> float:
    """Compute the expected successes of the Bayes-optimal policy on two Bernoulli arms.

    Parameters
    ----------
    steps : int
        The horizon, at most 300.
    a, b : float, default 1
        Each arm's rate is drawn from Beta(a, b).

    Returns
    -------
    float

    Examples
    --------
    >>> round(bayes_optimal_value(2) * 12, 9)
    13.0
    """
    steps, policy = _Horizon(steps=steps).steps, BayesOptimal(a=a, b=b)
    policy.fitted_to(Bernoulli(arms=2), steps)
    return solve_two_arms(steps, policy.a, policy.b)[0]


def gittins_index(a: float, b: float, discount: float) -> float:
    """Compute the Gittins index of a Bernoulli arm.

    Parameters
    ----------
    a, b : float
        The posterior of the arm's rate is Beta(a, b).
    discount : float
        The discount factor per step.

    Returns
    -------
    float
    """
    policy = Gittins(a=a, b=b, discount=discount)
    return float(compute_gittins_table(policy.discount, policy.a, policy.b)[0, 0])


def random_reward(problem: Problem, steps: Any) -> tuple[Any, Any]:
    """Compute the mean and variance of the total reward of uniformly random choices.

    Parameters
    ----------
    problem : Problem
        A bandit with fixed, constant means.
    steps : int or array_like
        The number of pulls.

    Returns
    -------
    mean, variance : float or ndarray
        Each in the shape of `steps`.
    """
    means = _get_stationary_means(problem)
    variance = np.square(problem.compute_reward_std(means)).mean() + means.var()
    return np.multiply(steps, means.mean()), np.multiply(steps, variance)


def exact_reward(
    problem: Problem, policy: Policy, steps: int, most_states: int = MAX_STATES
) -> pd.DataFrame:
    """Compute the exact moments of a policy's total reward, by enumerating all reachable states.

    Parameters
    ----------
    problem : Problem
        A bandit with fixed, constant means, and rewards of 0 or 1.
    policy : Policy
        One setting of a policy that depends only on each arm's counts.
    steps : int
        The horizon.
    most_states : int, default 200,000
        The limit on the states enumerated, beyond which an `InputError` is raised.

    Returns
    -------
    DataFrame
        The columns `mean` and `variance`, indexed by step.
    """
    policy = policy() if isinstance(policy, type) else policy
    means, steps = _get_stationary_means(problem), _Horizon(steps=steps).steps
    if not problem.is_binary():
        raise InputError("should have rewards of 0 or 1 for exact enumeration", "problem")
    if not policy.counts_only or policy.constants()["step_size"] or policy.get_swept_parameters():
        raise InputError("should be one setting that depends only on each arm's counts", "policy")
    policy.check_rewards(problem)
    start = ((0, 0),) * len(means)
    simulators, probabilities = (
        {start: ReferenceSimulator(policy, problem, steps, means, 0)},
        {start: 1.0},
    )
    moments, state_count = list[Any](), 0
    for _ in range(steps):
        if (state_count := state_count + len(simulators)) > most_states:
            raise InputError(f"should be at most {len(moments)} for these arms; simulate", "steps")
        simulators, probabilities = _expand_states(policy, means, simulators, probabilities)
        totals = [sum(successes for successes, _ in counts) for counts in probabilities]
        weights = list(probabilities.values())
        mean = np.average(totals, weights=weights)
        moments.append((mean, np.average((totals - mean) ** 2, weights=weights)))
    return pd.DataFrame(moments, pd.RangeIndex(1, steps + 1, name="step"), ["mean", "variance"])


def _expand_states(
    policy: Policy, means: Floats, simulators: Any, probabilities: Any
) -> tuple[Any, Any]:
    """Advance one step. A state is each arm's (successes, failures), and equal states merge."""
    next_simulators, next_probabilities = {}, defaultdict[Any, float](float)
    for counts, simulator in simulators.items():
        if isinstance(policy, Thompson):
            arm_probabilities = _compute_thompson_probabilities(policy, counts)
        else:
            arm_probabilities = simulator.compute_probabilities()
        for arm in np.flatnonzero(arm_probabilities):
            successes, failures = counts[arm]
            pull_probability = probabilities[counts] * arm_probabilities[arm]
            for reward, probability in ((1, means[arm]), (0, 1 - means[arm])):
                arm_counts = successes + reward, failures + 1 - reward
                next_counts = (*counts[:arm], arm_counts, *counts[arm + 1 :])
                next_probabilities[next_counts] += pull_probability * probability
                if next_counts not in next_simulators:
                    next_simulators[next_counts] = fork = simulator.fork()
                    fork.learn(arm, reward, fork.pull(arm))
    return next_simulators, next_probabilities


def _compute_thompson_probabilities(policy: Thompson, counts: Any) -> Floats:
    """Return P(each arm's draw is highest). For integer counts the quadrature is exact."""
    from scipy.special import beta, betainc, roots_legendre

    if policy.a % 1 or policy.b % 1:
        raise InputError("should have integer prior parameters a and b", "policy")
    a, b = (np.array(counts) + np.array([policy.a, policy.b])).T[..., None]
    nodes, weights = roots_legendre(int((a + b).sum()) // 2 + 1)
    x = (nodes + 1) / 2
    cdf = betainc(a, b, x)
    density = x ** (a - 1) * (1 - x) ** (b - 1) / beta(a, b)
    return np.asarray((density * cdf.prod(axis=0) / cdf) @ weights / 2)


def _get_stationary_means(problem: Problem) -> Floats:
    means = problem.fixed_means() if isinstance(problem, Problem) else None
    if means is None or problem.dynamics.is_nonstationary:
        raise InputError("should be a bandit with fixed, constant means", "problem")
    return np.array(means)
