"""A real Dask cluster of worker processes on loopback gives the same results as threads."""

import json
import math
import os
import signal
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import tameshi as tm
from tameshi.engine.execution.progress import redirect_progress

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")
LONG_EXPERIMENT = {
    "problem": tm.Bernoulli(arms=5),
    "policy": [tm.UCB1(), tm.Thompson()],
    "steps": 2000,
    "runs": 10_001,
}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as dask_client,
    ):
        yield dask_client


@pytest.fixture(autouse=True)
def _small_groups(monkeypatch):
    """Gives a small experiment many groups, as a large one has."""
    monkeypatch.setattr("tameshi.engine.execution.jobs._MAX_BATCHES_PER_GROUP", 3)


def test_a_lost_worker_changes_nothing(client):
    pids_to_kill = list(client.run(os.getpid).values())[:1]

    def kill_one_worker(work, _total):
        if work and pids_to_kill:
            os.kill(pids_to_kill.pop(), signal.SIGKILL)

    local = tm.run(LONG_EXPERIMENT)  # first, so that the workers find the kernels compiled
    with redirect_progress(kill_one_worker):
        assert tm.run(LONG_EXPERIMENT, client=client) == local
    assert not pids_to_kill


def test_sweeps_learners_and_user_code_are_identical_on_a_cluster(client):
    def compute_bonus(pulls):
        return 1 / math.sqrt(pulls)

    @tm.index_policy
    def optimistic(mean, pulls, c=1.0):
        return mean + c * compute_bonus(pulls)

    class RandomAgent:
        def get_action(self):
            return np.random.randint(2)

        def update(self, action, reward):
            pass

    bandits = {
        "problem": tm.Bernoulli(arms=2),
        "policy": [RandomAgent, optimistic(c=[0.1, 1])],
        "steps": 50,
        "runs": 70,
    }
    learners = {
        "problem": tm.TwoCardSum(),
        "learner": [tm.TD(), tm.QLearning()],
        "episodes": 30_000,
    }
    for experiment in (bandits, learners):
        assert tm.run(experiment) == tm.run(experiment, client=client)


LOG = pd.DataFrame({"arm": list("ABBA") * 50, "reward": [1, 0, 1, 1, 0] * 40})
ANALYSES = {
    "tune": partial(tm.tune, LONG_EXPERIMENT["problem"], tm.UCB1([0.5, 1, 2]), steps=300, runs=200),
    "plan": partial(tm.plan, [0.1, 0.3], visitors=50, days=4, runs=40, policies="thompson"),
    "compare": partial(tm.compare, LONG_EXPERIMENT | {"steps": 50, "runs": 40}, precision=1),
    "replay": partial(tm.replay, LOG, tm.UCB1()),
    "match": partial(tm.match, tm.UCT(10), "perfect", games=50_000),
    "accuracy": partial(tm.accuracy, ["random", "perfect"], positions=50),
}


@pytest.mark.parametrize("name", ANALYSES)
def test_an_analysis_is_identical_on_a_cluster(client, name, monkeypatch):
    expected = ANALYSES[name]().describe()
    monkeypatch.delattr("tameshi.engine.execution.runner.run_locally")
    assert ANALYSES[name](client=client).describe() == expected


def test_the_command_with_a_plugin_whose_helper_the_workers_lack(client, tameshi):
    Path("my_widths.py").write_text("def width(pulls):\n    return 2 / pulls\n")
    Path("mine.py").write_text(
        "import tameshi as tm\nfrom my_widths import width\n"
        "@tm.index_policy\ndef mine(mean, pulls):\n    return mean + width(pulls)\n"
    )
    command = "run --arms 3 --steps 100 --plugin mine.py --policy mine --json"
    assert json.loads(tameshi(f"{command} --scheduler {client.scheduler.address}")) == json.loads(
        tameshi(command)
    )


def test_a_checkpoint_is_shared_between_threads_and_a_cluster(client, tmp_path):
    table = LONG_EXPERIMENT | {"policy": tm.UCB1()}
    for runs, target in ((1_500, None), (7_001, client), (10_001, None)):
        result = tm.run(table | {"runs": runs}, client=target, checkpoint=tmp_path)
    assert result == tm.run(table)


def test_a_workers_input_error_reaches_the_user(client):
    class OutOfRangeAgent:
        def get_action(self):
            return 9

        def update(self, action, reward):
            pass

    with pytest.raises(tm.InputError, match="should return an arm from 0 to 1"):
        tm.simulate(tm.Bernoulli(arms=2), OutOfRangeAgent, steps=5, runs=3, client=client)


def test_a_missing_dask_extra_is_reported_with_its_install_command(tameshi, monkeypatch):
    monkeypatch.setattr("tameshi.engine.execution.cluster.find_spec", lambda _name: None)
    command = "run --arms 3 --steps 9 --policy random --scheduler tcp://127.0.0.1:1"
    assert 'uv tool install --python 3.14 ".[dask]"' in tameshi(command, status=2)
