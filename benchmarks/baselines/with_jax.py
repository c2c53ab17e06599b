"""JAX on the CPU: `scan` over steps, all runs in one array."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from baselines.workloads import Workload


@partial(jax.jit, static_argnames=("policy", "steps", "runs"))
def _simulate_runs(policy, parameter, means, steps, runs):
    arm_count, rows = len(means), jnp.arange(runs)

    def simulate_step(state, step):
        pulls, successes, total_reward = state
        uniform_key, beta_key = jax.random.split(jax.random.fold_in(jax.random.key(0), step))
        explore_variate, arm_variate, reward_variate = jax.random.uniform(uniform_key, (3, runs))
        estimate = successes / jnp.maximum(pulls, 1)
        if policy == "random":
            arm = (arm_variate * arm_count).astype(int)
        elif policy == "epsilon-greedy":
            arm = jnp.where(
                explore_variate < parameter,
                (arm_variate * arm_count).astype(int),
                estimate.argmax(1),
            )
        elif policy == "softmax":
            weight = jnp.exp(estimate / parameter).cumsum(1)
            arm = (weight > arm_variate[:, None] * weight[:, -1:]).argmax(1)
        elif policy == "ucb1":
            arm = (estimate + jnp.sqrt(2 * jnp.log(step + 2) / (pulls + 1e-12))).argmax(1)
        else:
            arm = jax.random.beta(beta_key, successes + 1, pulls - successes + 1).argmax(1)
        reward = reward_variate < means[arm]
        total_reward += reward
        state = pulls.at[rows, arm].add(1), successes.at[rows, arm].add(reward), total_reward
        return state, (total_reward.mean(), total_reward.std())

    zeros = jnp.zeros((runs, arm_count))
    return jax.lax.scan(simulate_step, (zeros, zeros, jnp.zeros(runs)), jnp.arange(steps))[1]


def simulate(workload: Workload, runs: int) -> tuple[np.ndarray, np.ndarray]:
    mean, std = _simulate_runs(
        workload.policy, workload.parameter, workload.means, workload.steps, runs
    )
    return np.asarray(mean), np.asarray(std)
