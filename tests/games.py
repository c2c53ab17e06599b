"""Small MDPs for the tests, and brute-force reference solvers."""

from itertools import product

import numpy as np

import tameshi as tm


def create_table(*rows, **options):
    """Rows of (state, action, next, probability, reward, done). The last few may be left out."""
    keys = ("state", "action", "next", "probability", "reward", "done")
    return tm.Table([dict(zip(keys, row, strict=False)) for row in rows], **options)


def generate_random_rows(seed, states=4, termination=0.2, rewards=(-2, -1, 0, 0, 1, 3)):
    """States have from one to three actions. Each terminates with probability `termination`."""
    rng, rows = np.random.default_rng(seed), []
    for state in range(states):
        for action in range(rng.integers(1, 4)):
            for probability in rng.dirichlet(np.ones(rng.integers(1, 3))) * (1 - termination):
                rows.append(
                    (state, action, rng.integers(states), probability, rng.choice(rewards), False)
                )
            rows += [(state, action, "end", termination, rng.choice(rewards), True)] * (
                termination > 0
            )
    return [tuple(np.asarray(part).item() for part in row) for row in rows]


def compute_q(rows, values, discount):
    """{state: {action: q}}"""
    q = {}
    for state, action, next_state, probability, reward, done in rows:
        term = probability * (reward + (0 if done else discount * values[next_state]))
        q.setdefault(state, {})[action] = q.get(state, {}).get(action, 0) + term
    return q


def evaluate_policy(rows, policy, discount):
    """`policy` is {state: {action: probability}}."""
    transitions, rewards = np.zeros((len(policy), len(policy))), np.zeros(len(policy))
    for state, action, next_state, probability, reward, done in rows:
        weight = policy[state].get(action, 0) * probability
        rewards[state] += weight * reward
        if not done:
            transitions[state, next_state] += weight * discount
    return np.linalg.solve(np.eye(len(policy)) - transitions, rewards)


def compute_optimal_values(rows, discount, epsilon=0):
    """Evaluate every deterministic policy, mixed with the uniform one by `epsilon`."""
    actions = {state: sorted({row[1] for row in rows if row[0] == state}) for state, *_ in rows}
    policies = [
        {
            state: {a: epsilon / len(legal) + (1 - epsilon) * (a == chosen) for a in legal}
            for (state, legal), chosen in zip(actions.items(), choice, strict=True)
        }
        for choice in product(*actions.values())
    ]
    return np.max([evaluate_policy(rows, policy, discount) for policy in policies], axis=0)
