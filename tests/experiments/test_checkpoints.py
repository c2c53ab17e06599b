"""Checkpoints keep finished work, and never mix in the work of another experiment."""

import errno
import signal
import subprocess
import sys
import time
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import tameshi as tm
from tameshi.core.output_directory import OutputDirectory
from tameshi.engine.execution import checkpoint, runner, thread_pool
from tameshi.engine.execution.progress import redirect_progress
from tameshi.engine.execution.thread_pool import run_task
from tameshi.experiments.description import parse_experiment

ARMS = tm.Bernoulli(arms=5)
SMALL_COMMAND = "run --arms 3 --steps 20 --runs 40 --out output --figure regret --json"


class Cancelled(Exception):
    pass


@pytest.fixture
def run_with_reports(monkeypatch):
    """Runs an experiment, saving at every opportunity, and returns its progress reports too."""
    monkeypatch.setattr(checkpoint._ThrottledWriter, "is_due", lambda _writer: True)

    def run(table, directory, stop_at=None):
        reports = []

        def record(work, total):
            reports.append(work)
            if stop_at and sum(reports) > stop_at * total:
                raise Cancelled

        with redirect_progress(record), monkeypatch.context() as patch:
            # Slices keep their first size. On a slow disk, constant saving would shrink them to 1.
            patch.setattr(thread_pool, "_SLICE_SECONDS", 1)
            patch.setattr(thread_pool, "time", SimpleNamespace(perf_counter=count().__next__))
            return tm.run(table, checkpoint=directory, workers=1), reports

    return run


@pytest.mark.parametrize(
    "table",
    [
        {
            "problem": ARMS,
            "policy": [tm.UCB1(), tm.EpsilonGreedy([0.1, 0.2])],
            "steps": 500,
            "runs": 15_000,
        },
        {
            "problem": ARMS,
            "policy": tm.SlidingWindowUCB(),
            "steps": 600_000,
            "runs": 20,
            "batch": 7,
            "delay": 99,
        },
        {"problem": tm.TwoCardSum(), "learner": tm.QLearning(), "episodes": 10**7, "runs": 1},
    ],
    ids=["many batches", "one long batch", "one long learner"],
)
def test_an_interrupted_run_resumes_with_identical_results(run_with_reports, tmp_path, table):
    with pytest.raises(Cancelled):
        run_with_reports(table, tmp_path, stop_at=0.6)
    result, reports = run_with_reports(table, tmp_path)
    assert result == tm.run(table)
    assert sum(reports) == parse_experiment(table).total_work
    assert max(reports) > sum(reports) / 4  # the checkpoint's work is reported at once
    assert not list(tmp_path.glob("**/in-progress/*"))


def test_more_runs_compute_only_the_new_ones(run_with_reports, tmp_path):
    table = {"problem": ARMS, "policy": tm.UCB1(), "steps": 2000, "runs": 10_000}
    run_with_reports(table, tmp_path)
    result, (restored_work, *_) = run_with_reports(table | {"runs": 11_000}, tmp_path)
    experiment = parse_experiment(table)
    *_, last = experiment.create_simulation(experiment.expand_settings()).iterate_jobs(
        interpreted=False
    )
    assert restored_work / 2000 == last.runs.start > 0  # the last batch was partial
    assert result == tm.run(table | {"runs": 11_000})
    assert run_with_reports(table | {"runs": 11_000}, tmp_path)[1] == [2000 * 11_000]


def test_changing_the_block_width_keeps_each_runs_results(tmp_path):
    table = {"problem": ARMS, "policy": tm.UCB1(), "steps": 700_000}
    few, more = (tm.run(table | {"runs": runs}, checkpoint=tmp_path) for runs in (3, 9))
    assert more == tm.run(table | {"runs": 9})
    assert (few.data.run_regret == more.data.run_regret[:, :3]).all()


def test_the_command_resumes_after_sigkill(tameshi):
    command = "run --arms 5 --policy random --policy thompson --steps 2000 --runs 30000 --json"
    checkpointed_command = f"{command} --out output --figure regret"
    process = subprocess.Popen(
        [sys.executable, "-m", "tameshi", *checkpointed_command.split()], stdout=subprocess.DEVNULL
    )
    while not list(Path().glob("output/.checkpoint/**/row-*")) and process.poll() is None:
        time.sleep(0.05)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    tameshi(checkpointed_command)
    saved = tm.load("output/result.nc")
    assert saved == tm.run(saved.experiment)


def test_a_damaged_checkpoint_is_computed_again(tmp_path):
    table = {"problem": ARMS, "policy": [tm.UCB1(), tm.Random()], "steps": 50}
    expected = tm.run(table, checkpoint=tmp_path)
    one, other = tmp_path.rglob("row-*.npz")
    content = bytearray(one.read_bytes())
    content[len(content) // 2] ^= 255
    one.write_bytes(content)
    other.write_bytes(other.read_bytes()[:999])
    assert tm.run(table, checkpoint=tmp_path) == expected


def test_another_experiments_work_is_replaced_only_with_overwrite(tameshi):
    tameshi(f"{SMALL_COMMAND} --policy ucb1")
    assert "more runs, 40" in tameshi(
        f"{SMALL_COMMAND} --policy ucb1".replace("40", "30"), status=2
    )
    Path("output/result.nc").unlink()  # as if it had been interrupted
    assert "holds work on another experiment" in tameshi(
        f"{SMALL_COMMAND} --policy greedy", status=2
    )
    tameshi(f"{SMALL_COMMAND} --policy greedy --overwrite")
    assert tm.load("output/result.nc") == tm.run(tm.load("output/result.nc").experiment)


def test_work_of_another_version_is_computed_again(run_with_reports, tmp_path, monkeypatch):
    table = {"problem": ARMS, "policy": tm.UCB1(), "steps": 50}
    run_with_reports(table, tmp_path)
    assert run_with_reports(table, tmp_path)[1] == [50 * 1000]
    monkeypatch.setattr(checkpoint, "get_environment_digest", lambda: "later")
    assert run_with_reports(table, tmp_path)[1][0] == 0
    assert len(list(tmp_path.rglob("*.npz"))) == 1


def test_a_truncated_result_is_reported_and_recomputed_once_removed(tameshi):
    tameshi(f"{SMALL_COMMAND} --policy ucb1")
    expected, path = tm.load("output/result.nc"), Path("output/result.nc")
    path.write_bytes(path.read_bytes()[:5000])
    assert "output/result.nc" in tameshi(f"{SMALL_COMMAND} --policy ucb1 --overwrite", status=2)
    path.unlink()
    tameshi(f"{SMALL_COMMAND} --policy ucb1")
    assert tm.load(path) == expected


def test_a_full_disk_is_reported_and_keeps_saved_work(tameshi, monkeypatch):
    def fill_disk(path, **_arrays):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "full")

    tameshi(f"{SMALL_COMMAND} --policy ucb1")
    before = {path: path.read_bytes() for path in Path("output").rglob("*.n*")}
    assert len(before) == 2  # the result and the checkpoint
    monkeypatch.setattr("numpy.savez", fill_disk)
    assert "No space left" in tameshi(
        f"{SMALL_COMMAND} --policy ucb1".replace("40", "50"), status=2
    )
    assert {path: path.read_bytes() for path in Path("output").rglob("*.n*")} == before


def test_two_runs_cannot_share_a_directory(tmp_path):
    with (
        OutputDirectory(tmp_path, "run").reserve(),
        pytest.raises(tm.InputError, match="another run is writing"),
    ):
        tm.simulate(ARMS, tm.UCB1(), steps=5, checkpoint=tmp_path)


LOG = pd.DataFrame({"arm": list("ABBA") * 50, "reward": [1, 0, 1, 1, 0] * 40})
ANALYSES = {
    "tune": partial(tm.tune, ARMS, tm.UCB1([0.5, 1, 2]), steps=50, runs=64),
    "plan": partial(tm.plan, [0.1, 0.3], visitors=50, days=4, runs=40, policies="thompson"),
    "replay": partial(tm.replay, LOG, tm.UCB1([1, 2])),
    "match": partial(tm.match, "random", "perfect", games=20_000),
    "accuracy": partial(tm.accuracy, ["random", "perfect"], positions=50),
    "compare": partial(
        tm.compare,
        {"problem": ARMS, "policy": tm.UCB1([1, 2]), "steps": 50, "runs": 40},
        precision=1e-3,
        most_runs=200,
    ),
}


@pytest.fixture
def executed_batches(monkeypatch):
    """Lists the row and the runs of each batch that is executed, rather than restored."""
    batches, execute_batch = [], runner._execute_batch

    def record_and_execute(job, resume_state):
        batches.append((job.row, job.runs))
        return execute_batch(job, resume_state)

    monkeypatch.setattr(runner, "_execute_batch", record_and_execute)
    return batches


@pytest.mark.parametrize("name", ANALYSES)
def test_an_interrupted_analysis_resumes(name, tmp_path, monkeypatch, executed_batches):
    analyse, save = ANALYSES[name], checkpoint.RowCheckpoint.save_accumulator
    expected = analyse().describe()
    all_batches = executed_batches.copy()

    def save_and_interrupt(storage, accumulator, force):
        save(storage, accumulator, force)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint.RowCheckpoint, "save_accumulator", save_and_interrupt)
        patch.setattr(runner, "run_locally", run_sequentially)  # leaves no thread running
        with pytest.raises(KeyboardInterrupt):
            analyse(checkpoint=tmp_path)
    for expected_count in (len(all_batches) - 1, 0):
        executed_batches.clear()
        assert analyse(checkpoint=tmp_path).describe() == expected
        assert len(executed_batches) == expected_count


def run_sequentially(iterate_tasks, _workers, report):
    return (run_task(task, report) for task in iterate_tasks(False))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("tune", {"seed": 1}),
        ("plan", {"risk": 0.4}),
        ("replay", {"steps": 20}),
        ("match", {"seed": 1}),
        ("accuracy", {"positions": 49}),
    ],
)
def test_an_analysis_with_other_inputs_replaces_its_checkpoint(name, change, tmp_path):
    analyse = ANALYSES[name]
    original = analyse(checkpoint=tmp_path).describe()
    old_files = set(tmp_path.rglob("*.npz"))
    assert analyse(checkpoint=tmp_path, **change).describe() == analyse(**change).describe()
    assert analyse(**change).describe() != original
    assert old_files
    assert not old_files & set(tmp_path.rglob("*.npz"))


def test_commands_keep_separate_checkpoints_in_one_directory(tameshi, executed_batches):
    match = "match --first random --second random --out output --json --games"
    tameshi(f"{match} 20000")
    tameshi(f"{SMALL_COMMAND} --policy ucb1")
    executed_batches.clear()
    extended = tameshi(f"{match} 21000")
    tameshi(f"{SMALL_COMMAND} --policy ucb1")
    ((_, runs),) = executed_batches  # only the match's partial last batch is extended
    assert 0 < runs.start < 20_000 < runs.stop
    assert extended == tameshi("match --first random --second random --json --games 21000")
