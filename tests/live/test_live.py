"""Live agents: choosing, updating, saving, and the `live` commands."""

import copy
import json
import math
import os
import pickle
import stat
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tameshi as tm

MEANS = [0.2, 0.99995, 0.5, 0.9]  # a rate this close to 1 makes the simulation use double precision


@pytest.mark.parametrize(
    "policy",
    [
        *(tm.EpsilonGreedy(0.3, step_size=0.2), tm.UCB1(), tm.Thompson(), tm.Exp3(0.2)),
        *(tm.Softmax(), tm.SlidingWindowUCB(window=20), tm.SequentialHalving()),
    ],
    ids=lambda policy: policy.kind,
)
def test_choices_match_the_simulation_across_saving_and_loading(policy):
    data = tm.simulate(
        tm.Bernoulli(MEANS), [policy], steps=200, runs=1, seed=5, batch=3, delay=7
    ).data
    agent, pending = tm.LiveAgent(policy, 4, steps=200, seed=5), []
    for step, reward in enumerate(data.trace_reward.values[0, 0], 1):
        pending.append((arm := agent.choose(), reward))
        assert arm == data.trace_arm.values[0, 0, step - 1]
        while step % 3 == 0 and len(pending) > 7:
            agent.update(*pending.pop(0))
        if step % 37 == 0:
            agent = tm.LiveAgent.from_json(agent.to_json())
    np.testing.assert_allclose(agent.summary().estimate, data.estimate[0, -1])


def test_a_ticket_restores_the_probability_at_the_time_of_the_pull():
    agent = tm.LiveAgent(tm.Exp3(0.5), ["A", "B"], seed=1)
    early = [agent.choose() for _ in range(6)]
    for arm in reversed(early):
        agent.update(str(arm), 1, ticket=arm.ticket)
    counts = Counter(early)  # each had probability ½, so adds γ / (K × ½)
    assert json.loads(agent.to_json())["state"]["arm.log_weight"] == [
        counts[name] / 2 for name in "AB"
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("A", math.nan), "reward: should be a number"),
        (("A", math.inf), "reward: should be a number"),
        (("A", "1"), "reward: should be a number"),
        (("A", 2.5), "reward: should be from 0 to 1"),
        (("a", 1), "arm: there is no 'a'"),
        (("A", 1), "ticket: is missing"),
        (("A", 1, 999), "ticket: 999 is not a pending pull of 'A'"),
    ],
)
def test_a_rejected_reward_changes_nothing(arguments, message):
    agent = tm.LiveAgent(tm.Exp3(0.5), ["A", "B"], seed=1)
    for _ in range(20):
        agent.choose()
    before = agent.to_json()
    with pytest.raises(tm.InputError, match=message):
        agent.update(*arguments)
    assert agent.to_json() == before


def test_a_ticket_is_valid_once():
    agent = tm.LiveAgent(tm.Thompson(), 2)
    agent.update(arm := agent.choose(), 1)
    with pytest.raises(tm.InputError, match="each ticket is valid once"):
        agent.update(arm, 1)


def test_external_pulls_are_learned_and_an_unpulled_arm_is_still_tried():
    agent = tm.LiveAgent(tm.UCB1(0.1), ["A", "B", "C"])
    for arm, reward in [("A", 0), ("B", 1)] * 50:
        agent.update(arm, reward)
    agent.update(first := agent.choose(), 0)
    assert (first, agent.choose()) == ("C", "B")


def test_concurrent_calls_lose_no_pull():
    agent = tm.LiveAgent(tm.Thompson(), 4)

    def serve(_):
        arms = [agent.choose() for _ in range(2000)]
        for arm in arms:
            agent.update(arm, arm % 2)
        return arms

    with ThreadPoolExecutor(8) as pool:
        arms = [arm for each in pool.map(serve, range(8)) for arm in each]
    assert sorted(arm.ticket for arm in arms) == list(range(1, 16_001))
    rows, pulls = agent.summary(), np.bincount(arms, minlength=4)
    assert (rows.pulls.tolist(), rows.total.tolist()) == (list(pulls), list(pulls * [0, 1, 0, 1]))


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (tm.Oracle(), "needs no true means"),
        (tm.UCB1([1, 2]), "one setting"),
        (tm.Auto(), "steps: is missing"),
        (tm.Thompson(prior_std=1), "std: is missing"),
    ],
)
def test_a_policy_that_cannot_run_live_is_refused(policy, message):
    with pytest.raises(tm.InputError, match=message):
        tm.LiveAgent(policy, 3)


def test_nonbinary_rewards_require_std_only_if_the_policy_uses_it():
    tm.LiveAgent(tm.UCB1(), 2).update(0, 2.5)
    tm.LiveAgent(tm.Thompson(), 2, std=3).update(0, 2.5)
    with pytest.raises(tm.InputError, match="set the agent's std"):
        tm.LiveAgent(tm.Thompson(), 2).update(0, 0.5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"tameshi_agent_format":2', '"tameshi_agent_format":3', "newer Tameshi"),
        ('"arm.total_reward":[0.0,0.0]', '"arm.total_reward":[9.0,0.0]', "counts do not agree"),
        ('"arm.seen":[0.0,0.0]', '"arm.seen":[0.0]', "state.arm.seen: is damaged"),
        ("}", "", "is not a saved agent"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(old, new, message):
    with pytest.raises(tm.InputError, match=message):
        tm.LiveAgent.from_json(tm.LiveAgent(tm.Thompson(), 2).to_json().replace(old, new))


def test_the_commands_persist_an_agent_in_a_directory(tameshi):
    tameshi("live start --out site --policy exp3:gamma=0.5 --names A,広告B --seed 1")
    assert "already holds" in tameshi("live start --out site --policy ucb1 --names A", status=2)
    header, first, *others = tameshi("live choose --out site --count 5").splitlines()
    tameshi("live update {1} 1 --ticket {0} --out site".format(*first.split(",")))
    before = Path("site/agent.json").read_text("utf-8")
    for pulls, status in (([*others, first], 2), (others, 0)):
        assert Path("site/agent.json").read_text("utf-8") == before
        Path("day.csv").write_text(
            "\n".join([f"{header},click", *(f"{pull},0" for pull in pulls)]), "utf-8"
        )
        tameshi("live update --log day.csv --ticket ticket --out site", status)
    arms = json.loads(tameshi("live show --out site --json"))["arms"]
    assert [sum(arm[name] for arm in arms) for name in ("pulls", "waiting", "total")] == [5, 0, 1]


def test_a_logs_arms_are_matched_to_the_agents_names(tameshi):
    tameshi("live start --out site --policy thompson --names a,A,Total,Red")
    Path("day.csv").write_text("arm,reward\na,1\nA,0\nTotal,1\nred,1\nRED,0\na,?\n")
    assert "row 7" in tameshi("live update --log day.csv --skip-strays --out site")
    arms = json.loads(tameshi("live show --out site --json"))["arms"]
    assert [(arm["pulls"], arm["total"]) for arm in arms] == [(1, 1), (1, 0), (1, 1), (2, 1)]


def test_the_checksum_covers_values_but_not_their_formatting():
    saved = json.loads(tm.LiveAgent(tm.Thompson(), 2).to_json())
    saved["state"] = dict(sorted(saved["state"].items())) | {"arm.pulls": [0, -0.0]}
    assert tm.LiveAgent.from_json(json.dumps(saved)).choose() in (0, 1)
    saved["state"]["arm.a"][0] = 0  # with which no draw is ever accepted
    with pytest.raises(tm.InputError, match="damaged"):
        tm.LiveAgent.from_json(json.dumps(saved))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"arms":["A","B"]', '"arms":["B","A"]'),
        ('"gamma":0.5', '"gamma":0.4'),
        ('{"1":[0.5]}', '{"2":[0.5]}'),
        ('{"1":[0.5]}', '{"1":[0.25]}'),
        ('"tameshi_agent_format":2', '"tameshi_agent_format":1'),
    ],
)
def test_the_checksum_covers_names_parameters_and_tickets(old, new):
    agent = tm.LiveAgent(tm.Exp3(0.5), ["A", "B"], seed=1)
    agent.choose()
    assert old in agent.to_json()
    with pytest.raises(tm.InputError, match="damaged"):
        tm.LiveAgent.from_json(agent.to_json().replace(old, new))


def test_json_with_sorted_keys_keeps_the_order_of_pending_pulls():
    agent = tm.LiveAgent(tm.Thompson(), 1)
    for _ in range(12):
        agent.choose()
    agent = tm.LiveAgent.from_json(json.dumps(json.loads(agent.to_json()), sort_keys=True))
    agent.update(0, 1)
    agent.update(0, 1)
    assert list(json.loads(agent.to_json())["waiting"][0]) == [str(n) for n in range(3, 13)]


@pytest.mark.parametrize("clone", [lambda agent: pickle.loads(pickle.dumps(agent)), copy.deepcopy])
def test_an_agent_and_its_choices_can_be_pickled_and_copied(clone):
    agent = tm.LiveAgent(tm.Thompson(), ["A", "B", "C"])
    arm = agent.choose()
    other = clone(agent)
    agent.update(arm, 1)
    other.update(clone(arm), 1)
    assert clone(arm).ticket == 1
    assert [other.choose() for _ in range(30)] == [agent.choose() for _ in range(30)]


def count_pulls(column="pulls"):
    return tm.LiveAgent.load("site/agent.json").summary()[column].tolist()


def test_an_update_keeps_the_files_mode_and_syncs_it_before_the_rename(tameshi, monkeypatch):
    tameshi("live start --out site --policy thompson --names A,B")
    (path := Path("site/agent.json")).chmod(0o600)
    synced = []

    def record_sync(descriptor):
        synced.append((stat.S_ISDIR(os.fstat(descriptor).st_mode), count_pulls()))

    monkeypatch.setattr(os, "fsync", record_sync)
    tameshi("live update --out site A 1")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert synced == [(False, [0, 0]), (True, [1, 0])]


def run_choose(stdout, **environment):
    command = [sys.executable, "-m", "tameshi", "live", "choose", "--out", "site", "--count", "60"]
    return subprocess.run(
        command, stdout=stdout, stderr=subprocess.PIPE, env=os.environ | environment, check=False
    )


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_pulls_that_cannot_be_printed_are_not_made(tameshi):
    tameshi("live start --out site --policy thompson --names A,B")
    with Path("/dev/full").open("wb") as full:
        process = run_choose(full)
    assert (process.returncode, len(process.stderr.splitlines())) == (2, 1)
    assert b"No space left on device; the pulls could not be printed" in process.stderr
    assert count_pulls() == [0, 0]


def test_names_stay_text_and_round_trip_through_a_log(tameshi):
    tameshi('live start --out site --policy thompson --names "=1+1,\'=1+1,広告,-5%" --seed 0')
    printed = run_choose(subprocess.PIPE, PYTHONIOENCODING="cp1252").stdout.decode()
    header, *rows = printed.splitlines()
    assert {row.split(",")[1] for row in rows} == {"'=1+1", "''=1+1", "広告", "'-5%"}
    Path("day.csv").write_text(
        "\n".join([f"{header},click", *(f"{row},1" for row in rows)]), "utf-8"
    )
    tameshi("live update --out site --log day.csv")
    assert count_pulls("total") == count_pulls()
    assert sum(count_pulls()) == 60
    assert "each ticket is valid once" in tameshi("live update --out site --log day.csv", status=2)


def test_a_log_without_tickets_counts_once(tameshi):
    tameshi("live start --out site --policy thompson --names A,B")
    update, log = "live update --out site --log day.csv", "arm,reward\n" + "A,1\nB,0\n" * 60
    Path("day.csv").write_text(log)
    tameshi(update)
    for again in (log, f"{log}A,0\n", log.replace(",", ";")):
        Path("day.csv").write_text(again)
        assert "already counted" in tameshi(update, status=2)
    assert count_pulls() == [60, 60]
    tameshi(f"{update} --repeat")
    Path("day.csv").write_text("ticket,arm,reward\n7,A,0\n7,B,1\n")
    tameshi(f"{update} --ticket ''")
    assert count_pulls() == [121, 121]


def test_a_loaded_agent_uses_the_edited_formula():
    def define_policy(weight):
        @tm.index_policy
        def edited(mean, pulls):
            return mean + weight / pulls

        return edited()

    agent = tm.LiveAgent(define_policy(0.1), ["A", "B"])
    for _ in range(2):
        arm = agent.choose()
        agent.update(arm, int(arm == "A"))
    define_policy(50.0)
    loaded = tm.LiveAgent.from_json(agent.to_json())
    assert [loaded.choose(), loaded.choose()] == ["A", "B"]


def test_saving_keeps_a_file_that_only_contains_an_agent(tmp_path):
    agent, path = tm.LiveAgent(tm.UCB1(), 2), tmp_path / "all.json"
    path.write_text(f'{{"a": {agent.to_json()}}}')
    with pytest.raises(tm.InputError, match="is not a Tameshi agent"):
        agent.save(path)
