"""Time Q-learning against a Numba loop and a Python loop, and TD on a long card game experiment."""

from functools import partial
from statistics import geometric_mean

import gymnasium
import numpy as np
from baselines import q_learning
from timing import measure_best_times

import tameshi as tm

WORKLOADS = {
    "FrozenLake 8x8": ("FrozenLake-v1", {"map_name": "8x8"}, 2_000, 200),
    "CliffWalking": ("CliffWalking-v1", {}, 2_000, 400),
    "Taxi": ("Taxi-v4", {}, 2_000, 200),
}


def simulate_with_tameshi(name: str, options: dict, episodes: int, runs: int) -> tm.Result:
    """The timed call also creates the environment, reads its transitions and solves it."""
    problem = tm.Gymnasium(
        name, options, discount=q_learning.DISCOUNT, max_steps=q_learning.MAX_STEPS
    )
    learner = tm.QLearning(epsilon=q_learning.EPSILON, step_size=q_learning.STEP_SIZE)
    return tm.simulate(problem, learner, episodes=episodes, runs=runs)


def simulate_in_python(name: str, options: dict, episodes: int) -> None:
    """Simulate one run of textbook Q-learning by stepping the environment."""
    env = gymnasium.make(name, max_episode_steps=q_learning.MAX_STEPS, **options)
    q, rng = np.zeros((env.observation_space.n, env.action_space.n)), np.random.default_rng(0)
    for episode in range(episodes):
        (state, _), terminated, truncated = env.reset(seed=None if episode else 0), False, False
        while not (terminated or truncated):
            is_exploring = rng.random() < q_learning.EPSILON
            candidates = np.flatnonzero(is_exploring | (q[state] == q[state].max()))
            action = candidates[rng.integers(len(candidates))]
            next_state, reward, terminated, truncated, _ = env.step(action)
            target = reward + q_learning.DISCOUNT * q[next_state].max() * (not terminated)
            q[state, action] += q_learning.STEP_SIZE * (target - q[state, action])
            state = next_state


def compare_with_baselines(title: str, name: str, options: dict, episodes: int, runs: int) -> float:
    calls = [
        partial(simulate_with_tameshi, name, options, episodes, runs),
        partial(q_learning.simulate, *q_learning.build_model(name, options), episodes, runs),
        partial(simulate_in_python, name, options, episodes),
    ]
    for call in calls[:2]:
        call()
    seconds, numba_seconds, python_seconds = measure_best_times(*calls)
    print(
        f"{title:16}{seconds * 1e3:5.0f} ms  Numba {numba_seconds * 1e3:5.0f} ms "
        f"{numba_seconds / seconds:5.1f}x  Python {python_seconds * runs / seconds:6.0f}x"
    )
    return numba_seconds / seconds


if __name__ == "__main__":
    ratios = [compare_with_baselines(title, *workload) for title, workload in WORKLOADS.items()]
    print(f"worst {min(ratios):.1f}x, geometric mean {geometric_mean(ratios):.1f}x")
    simulate_cards = partial(
        tm.simulate, tm.TwoCardSum(), tm.TD(step_size=0.001, policy="play"), runs=100
    )
    simulate_cards(episodes=1)
    (seconds,) = measure_best_times(partial(simulate_cards, episodes=500_000))
    print(f"100 runs of 500,000 card games: {seconds:.2f} s")
