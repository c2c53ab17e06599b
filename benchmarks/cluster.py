"""Overhead of a Dask cluster of single-threaded workers relative to threads, and payload sizes."""

import pickle
import resource
import time
from functools import partial

from distributed import Client, LocalCluster

import tameshi as tm
from tameshi.engine.execution.runner import _execute_group
from tameshi.engine.execution.serialization import serialize_task
from tameshi.engine.execution.thread_pool import count_available_cores, run_task
from tameshi.experiments.description import parse_experiment

EXPERIMENT = {"problem": tm.Bernoulli([0.3, 0.5, 0.7]), "policy": tm.Thompson(), "steps": 10_000}
RUNS = 1_200_000


def measure_run_time(runs: int, client: Client | None) -> float:
    start_time = time.perf_counter()
    tm.run(EXPERIMENT | {"runs": runs}, client=client)
    return time.perf_counter() - start_time


def print_task_payload_sizes() -> None:
    experiment = parse_experiment(EXPERIMENT | {"runs": RUNS})
    group = [
        job
        for job in experiment.create_simulation(experiment.expand_settings()).iterate_jobs(False)
        if job.group == 1
    ]
    task, start_time = partial(_execute_group, group, False), time.perf_counter()
    result_bytes = len(pickle.dumps(run_task(task, lambda _done: None)))
    seconds, task_bytes = time.perf_counter() - start_time, len(serialize_task(task)[0])
    sizes = f"{task_bytes / 1e6:.2f} MB sent, {result_bytes / 1e6:.2f} MB returned"
    print(f"a task of {seconds:.1f} s: {sizes}")


if __name__ == "__main__":
    core_count = count_available_cores()
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=core_count, **options) as cluster, Client(cluster) as client:
        measure_run_time(50_000, client)
        measure_run_time(100, None)
        initial_peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        cluster_seconds = measure_run_time(RUNS, client)
        growth_megabytes = (
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - initial_peak
        ) / 1024
    thread_seconds = measure_run_time(RUNS, None)
    overhead = cluster_seconds / thread_seconds - 1
    print(f"threads {thread_seconds:.0f} s, cluster {cluster_seconds:.0f} s ({overhead:+.0%})")
    print(f"the driver and scheduler grew by {growth_megabytes:.0f} MB")
    print_task_payload_sizes()
