"""Lost workers, a lost scheduler, and imports through PYTHONPATH, on loopback clusters."""

import os
import subprocess
import sys
import sysconfig
import threading
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from pathlib import Path

import dask
import pytest
from distributed import Client, LocalCluster

import tameshi as tm
from tameshi.engine.execution import checkpoint
from tameshi.engine.execution.batch_statistics import Accumulator
from tameshi.engine.execution.cluster import connect_to_cluster, run_on_cluster
from tameshi.engine.execution.connection import TIMEOUT_KEY, ClusterConnection, get_cluster_timeout
from tameshi.engine.execution.progress import redirect_progress
from tameshi.engine.execution.serialization import serialize_task

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")
EXPERIMENT = {"problem": tm.Bernoulli(arms=5), "policy": tm.UCB1(), "steps": 2000, "runs": 10_001}


def create_cluster(worker_count, **options):
    return LocalCluster(
        n_workers=worker_count,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=50,
        **options,
    )


def square(number):
    yield 1
    return number**2


def create_tasks(interpreted):
    return [] if interpreted else [partial(square, number) for number in range(8)]


def remove_workers(cluster):
    for worker in list(cluster.workers.values()):
        cluster.sync(worker.close)


def get_saved_run_count(directory):
    paths = list(directory.rglob("row-*.npz"))
    return checkpoint.RowCheckpoint(paths, None).load_accumulator(batch_size=1).run_count


@pytest.fixture
def _disable_periodic_saves(monkeypatch):
    monkeypatch.setattr(checkpoint._ThrottledWriter, "is_due", lambda _writer: False)
    monkeypatch.setattr("tameshi.engine.execution.jobs._MAX_BATCHES_PER_GROUP", 1)


@pytest.fixture
def after_status(monkeypatch):
    """Registers a callback for the first status message, which is when a user would react."""
    callbacks, print_status = [], ClusterConnection._print_status

    def print_and_react(connection, status):
        print_status(connection, status)
        if callbacks:
            callbacks.pop()()

    monkeypatch.setattr(ClusterConnection, "_print_status", print_and_react)
    return callbacks.append


@pytest.mark.usefixtures("_disable_periodic_saves")
def test_losing_the_last_worker_times_out_and_keeps_finished_batches(tmp_path, capsys):
    expected, reported = tm.run(EXPERIMENT), []

    def remove_after_first_batch(work, _total):
        if work:
            reported.append(work)
            remove_workers(cluster)

    with (
        create_cluster(1) as cluster,
        dask.config.set({TIMEOUT_KEY: "100ms"}),
        redirect_progress(remove_after_first_batch),
        pytest.raises(tm.InputError, match=r"scheduler: .* has no workers after 0\.1 s"),
    ):
        tm.run(EXPERIMENT, client=cluster.scheduler_address, checkpoint=tmp_path)
    assert capsys.readouterr().err.count("has no workers; waiting up to 0.1 s") == 1
    assert 0 < get_saved_run_count(tmp_path) == sum(reported) / EXPERIMENT["steps"]
    assert tm.run(EXPERIMENT, checkpoint=tmp_path) == expected


def test_losing_the_last_worker_during_a_task_times_out(monkeypatch):
    started, released = threading.Event(), threading.Event()

    def block(*_arguments):
        started.set()
        released.wait(30)

    def remove_when_started():
        started.wait(30)
        for address in list(cluster.scheduler.workers):
            cluster.sync(cluster.scheduler.remove_worker, address, close=False, stimulus_id="test")

    monkeypatch.setattr("tameshi.engine.execution.cluster._run_serialized_task", block)
    with (
        create_cluster(1) as cluster,
        dask.config.set({TIMEOUT_KEY: 0.1}),
        connect_to_cluster(cluster.scheduler_address) as connection,
    ):
        (remover := threading.Thread(target=remove_when_started)).start()
        with pytest.raises(tm.InputError, match="has no workers"):
            list(run_on_cluster(create_tasks, connection, lambda _work: None))
        released.set()
        remover.join()


def test_a_run_without_workers_resumes_when_one_joins(after_status, capsys):
    with create_cluster(0) as cluster, connect_to_cluster(cluster.scheduler_address) as connection:
        after_status(lambda: cluster.scale(1))
        results = list(run_on_cluster(create_tasks, connection, lambda _work: None))
    assert results == [number**2 for number in range(8)]
    waiting, resuming = capsys.readouterr().err.splitlines()
    assert "has no workers; waiting up to 60 s" in waiting
    assert "resuming" in resuming


def test_a_lost_scheduler_times_out(capsys):
    with (
        create_cluster(1) as cluster,
        dask.config.set({TIMEOUT_KEY: 0.1}),
        Client(cluster, set_as_default=False) as client,
        connect_to_cluster(client) as connection,
    ):
        results = run_on_cluster(create_tasks, connection, lambda _work: None)
        next(results)
        cluster.close()
        with pytest.raises(tm.InputError, match=r"is unreachable after 0\.1 s"):
            list(results)
    assert "is unreachable; waiting" in capsys.readouterr().err
    with pytest.raises(tm.InputError, match="client: is closed"):
        tm.run(EXPERIMENT, client=client)


def test_a_run_resumes_on_a_restarted_scheduler(after_status):
    with ExitStack() as stack:
        cluster = stack.enter_context(create_cluster(1))
        port = cluster.scheduler.port
        connection = stack.enter_context(connect_to_cluster(cluster.scheduler_address))
        results = run_on_cluster(create_tasks, connection, lambda _work: None)
        first = next(results)
        cluster.close()
        after_status(lambda: stack.enter_context(create_cluster(1, scheduler_port=port)))
        assert [first, *results] == [number**2 for number in range(8)]
        connection.close()


@pytest.mark.parametrize(("value", "expected"), [("90", 90), ("30m", 1800), ("inf", float("inf"))])
def test_the_timeout_comes_from_the_environment(value, expected):
    with dask.config.set(dask.config.collect_env({"DASK_TAMESHI__CLUSTER_TIMEOUT": value})):
        assert get_cluster_timeout() == expected


@pytest.mark.parametrize("value", ["soon", "", 0, -1, True, None, [1]])
def test_an_invalid_timeout_is_refused(value):
    with dask.config.set({TIMEOUT_KEY: value}), pytest.raises(tm.InputError, match="TIMEOUT"):
        get_cluster_timeout()


@pytest.mark.usefixtures("_disable_periodic_saves")
@pytest.mark.parametrize("is_during_merge", [False, True])
def test_an_interrupt_saves_only_a_consistent_accumulator(tmp_path, monkeypatch, is_during_merge):
    expected, merged = tm.run(EXPERIMENT), []
    append, save = Accumulator.append, checkpoint.RowCheckpoint.save_accumulator

    def append_then_interrupt(accumulator, statistics, group):
        append(accumulator, statistics, group)
        merged.append(statistics.runs.stop)
        if is_during_merge and len(merged) == 2:
            raise KeyboardInterrupt

    def save_or_interrupt(storage, accumulator, force):
        if len(merged) == 2 and not force:
            raise KeyboardInterrupt
        save(storage, accumulator, force)

    with monkeypatch.context() as patch:
        patch.setattr(Accumulator, "append", append_then_interrupt)
        patch.setattr(checkpoint.RowCheckpoint, "save_accumulator", save_or_interrupt)
        with pytest.raises(KeyboardInterrupt):
            tm.run(EXPERIMENT, checkpoint=tmp_path)
    assert get_saved_run_count(tmp_path) == (0 if is_during_merge else merged[-1])
    assert tm.run(EXPERIMENT, checkpoint=tmp_path) == expected


def test_only_uninstalled_modules_are_pickled_by_value(tmp_path, monkeypatch):
    (metadata := tmp_path / "target_library-1.dist-info").mkdir()
    (metadata / "RECORD").write_text("target_library.py,,\n")
    monkeypatch.syspath_prepend(tmp_path)
    functions = []
    for name in ("target_library", "user_helper"):
        (tmp_path / f"{name}.py").write_text(f"def get_text():\n    return 'body of {name}'\n")
        functions.append(import_module(name).get_text)
    payload, directories = serialize_task(functions)
    del sys.modules["target_library"], sys.modules["user_helper"]
    assert b"body of user_helper" in payload
    assert b"body of target_library" not in payload
    assert str(tmp_path) in directories


DRIVER = """
import sys
from functools import partial
import numpy as np
from distributed import LocalCluster
from tameshi.engine.execution.cluster import connect_to_cluster, run_on_cluster

def sum_range(count):
    yield 1
    return int(np.arange(count).sum())

if __name__ == "__main__":
    sys.path.remove(sys.argv[1])  # workers inherit sys.path: these start without Tameshi
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=1, **options) as cluster:
        with connect_to_cluster(cluster.scheduler_address) as connection:
            tasks = [partial(sum_range, 5)]
            print(list(run_on_cluster(lambda _: tasks, connection, lambda _: None)))
"""


def test_tameshi_and_its_dependencies_on_a_relative_symlinked_pythonpath(tmp_path):
    (tmp_path / "source").symlink_to(Path(tm.__file__).parents[1])
    (tmp_path / "libraries").symlink_to(sysconfig.get_path("purelib"))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "empty"], check=True)
    driver = subprocess.run(
        [tmp_path / "empty/bin/python", "-c", DRIVER, tmp_path / "source"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(["source", "libraries"])},
        capture_output=True,
        text=True,
    )
    assert driver.stdout == "[10, 10]\n", driver.stderr
