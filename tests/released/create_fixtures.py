"""Save results and live agents with the installed version: `python create_fixtures.py DIRECTORY`.

Run it once for each new file format, and commit the directory. `expected.json` records what that
version held in each file, and which arms each agent chose next.
"""

import hashlib
import json
import sys
from pathlib import Path

import numpy as np

import tameshi as tm

MEANS = {"A": 0.2, "広告B": 0.8, "=C": 0.5}
STEPS, SAVED_AT_STEP, DELAY = 400, 121, 3
POLICIES = {
    "epsilon-greedy": {"kind": "epsilon-greedy", "epsilon": 0.3, "step_size": 0.2},
    "thompson": {"kind": "thompson"},
    "exp3": {"kind": "exp3", "gamma": 0.2},
    "sliding-window-ucb": {"kind": "sliding-window-ucb", "window": 20},
    "discounted-ucb": {"kind": "discounted-ucb"},
    "cusum-ucb": {"kind": "cusum-ucb", "threshold": 3, "warm_up": 10},
    "successive-elimination": {"kind": "successive-elimination", "delta": 0.5},
    "sequential-halving": {"kind": "sequential-halving"},
    "lucb": {"kind": "lucb", "delta": 0.5},
    "top-two-thompson": {"kind": "top-two-thompson"},
}


def play_agent(agent, pending, steps):
    """Return the arms chosen. Rewards depend only on the ticket, and arrive `DELAY` pulls late."""
    choices = []
    for _ in range(steps):
        arm = agent.choose()
        choices.append(list(MEANS).index(arm))
        pending.append([str(arm), arm.ticket])
        if len(pending) > DELAY:
            name, ticket = pending.pop(0)
            agent.update(name, int(ticket * 0.6180339887 % 1 < MEANS[name]), ticket)
    return "".join(map(str, choices))


def hash_variables(result):
    return {
        name: hashlib.sha256(json.dumps(np.ravel(array).tolist()).encode()).hexdigest()[:12]
        for name, array in sorted(result.data.variables.items())
    }


def create_fixtures(directory, kinds):
    bandit = tm.Bernoulli(list(MEANS.values()), names=list(MEANS))
    results = {
        "bandit": tm.simulate(
            bandit, [tm.EpsilonGreedy([0.1, 0.3]), tm.UCB1()], steps=30, runs=8, title="試し"
        ),
        "learning": tm.simulate(
            tm.GridWorld(["S.", "HG"]), [tm.QLearning(), tm.TD()], episodes=20, runs=4
        ),
    }
    expected = {"results": {}, "agents": {}}
    for name, result in results.items():
        result.save(directory / f"{name}.nc")
        expected["results"][name] = hash_variables(result)
    for name in kinds:
        agent, pending = tm.LiveAgent(POLICIES[name], list(MEANS), steps=STEPS, seed=1), []
        play_agent(agent, pending, SAVED_AT_STEP)
        agent.save(directory / f"{name}.json")
        expected["agents"][name] = {
            "summary": agent.summary().to_dict("list"),
            "pending": [*pending],
            "next_choices": play_agent(agent, pending, STEPS - SAVED_AT_STEP),
        }
    text = json.dumps(expected, indent=1, ensure_ascii=False)
    (directory / "expected.json").write_text(f"{text}\n", "utf-8")


if __name__ == "__main__":
    create_fixtures(Path(sys.argv[1]), sys.argv[2:] or POLICIES)
