"""Wall time of whole commands, and the peak memory of the largest experiments (Linux only)."""

import compileall
import os
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from timing import measure_best_times

import tameshi as tm

COMMAND = [str(Path(sys.executable).with_name("tameshi"))]
SMALL_RUN = "run --arms 0.3,0.5,0.7 --steps 1000 --runs 100 --json --policy"
TEN_ARM_RUN = "run --arms 10 --policy epsilon-greedy --json"


def start_command(arguments: str, **env: str) -> subprocess.Popen[bytes]:
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([*COMMAND, *arguments.split()], env=os.environ | env, **streams)


def measure_command(arguments: str, **env: str) -> tuple[float, float]:
    """Return the wall time in seconds and the peak resident memory in megabytes."""
    start_time = time.perf_counter()
    _, status, usage = os.wait4(start_command(arguments, **env).pid, 0)
    if status:
        raise SystemExit(f"`tameshi {arguments}` failed with wait status {status}")
    return time.perf_counter() - start_time, usage.ru_maxrss / 1024


def measure_interrupt_latency(delay_seconds: float, **env: str) -> float:
    process = start_command(f"{TEN_ARM_RUN} --steps 1e9", **env)
    time.sleep(delay_seconds)
    start_time = time.perf_counter()
    process.send_signal(signal.SIGINT)
    process.wait()
    return time.perf_counter() - start_time


def print_measurement(label: str, seconds: float, megabytes: float | None = None) -> None:
    print(f"{label:46}{seconds:7.2f} s" + (f"{megabytes:6.0f} MB" if megabytes else ""), flush=True)


def benchmark_commands(directory: str) -> None:
    for arguments in ("--help", f"{SMALL_RUN} ucb1", f"demo --out {directory}"):
        measure_command(arguments)
        print_measurement(arguments[:20], *min(measure_command(arguments) for _ in range(3)))
    for policy in ("random", "epsilon-greedy", "softmax", "ucb1", "thompson"):
        cold, warm = (
            measure_command(f"{SMALL_RUN} {policy}", NUMBA_CACHE_DIR=directory)[0] for _ in range(2)
        )
        print_measurement(f"compiling {policy} adds", cold - warm)
    learning = "run --problem two-card-sum --learner q-learning --episodes 100 --json"
    cold, warm = (measure_command(learning, NUMBA_CACHE_DIR=directory)[0] for _ in range(2))
    print_measurement("compiling q-learning and the solver adds", cold - warm)
    print_measurement("a small run of q-learning", warm)
    for size in ("--runs 1e6 --steps 1000", "--runs 64 --steps 1e8"):
        print_measurement(size, *measure_command(f"{TEN_ARM_RUN} {size}"))
    print_measurement("Ctrl-C while running", measure_interrupt_latency(3))
    print_measurement(
        "Ctrl-C while compiling",
        measure_interrupt_latency(2.5, NUMBA_CACHE_DIR=f"{directory}/empty"),
    )


def benchmark_large_models(
    directory: str, state_count: int = 100_000, grid_size: int = 316
) -> None:
    transitions = [
        (s, a, max(s + offset, 0))
        for s in range(state_count)
        for a, offset in (("left", -1), ("right", 1))
    ]
    row_template = '{{ state = "s{}", action = "{}", next = "s{}", reward = -1, done = {} }},'
    rows = (
        row_template.format(*transition, "true" if transition[-1] == state_count else "false")
        for transition in transitions
    )
    grid_rows = [
        "S".ljust(grid_size, "."),
        *["." * grid_size] * (grid_size - 2),
        "G".rjust(grid_size, "."),
    ]
    problems = {
        "a chain of 200,000 rows": 'kind = "table"\ntransitions = [\n' + "\n".join(rows) + "]",
        "a grid": f'kind = "grid-world"\nmap = {grid_rows}',
        "a slippery grid": f'kind = "grid-world"\nslip = 0.2\nmap = {grid_rows}',
    }
    measure_command("solve --problem gambler")
    for name, problem in problems.items():
        Path(directory, "large.toml").write_text(f"[problem]\n{problem}")
        print_measurement(
            f"solving {name}",
            *min(measure_command(f"solve {directory}/large.toml --json") for _ in range(3)),
        )


def benchmark_library() -> None:
    simulate_three_arms = partial(
        tm.simulate, tm.Bernoulli([0.3, 0.5, 0.7]), steps=10_000, runs=1_000
    )
    studies = {
        "three arms, 10^7 pulls": lambda: simulate_three_arms(tm.Random()).summary(),
        "primitive Monte Carlo, every m": lambda: simulate_three_arms(
            tm.PrimitiveMonteCarlo()
        ).primitive_monte_carlo(),
    }
    for name, study in studies.items():
        study()
        print_measurement(name, *measure_best_times(study))


if __name__ == "__main__":
    compileall.compile_dir(Path(tm.__file__).parent, quiet=1)  # as an installation does
    with tempfile.TemporaryDirectory() as directory:
        benchmark_commands(directory)
        benchmark_large_models(directory)
    benchmark_library()  # last, since a child's peak memory includes its parent's
