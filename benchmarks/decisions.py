"""Time the log analysis commands, delayed feedback against a Numba loop, and a live agent."""

import compileall
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from baselines import delayed
from budgets import measure_command, print_measurement
from timing import measure_best_times

import tameshi as tm
from tameshi.experiments import examples

RATES = np.array([0.01, 0.02, 0.03])
STEPS, RUNS, BATCH, DELAY = 28_000, 512, 2_000, 4_000


def benchmark_commands(directory: Path) -> None:
    rng, row_count = np.random.default_rng(0), 100_000
    times = pd.date_range("2026-03-01", periods=row_count, freq="s")
    arm, clicked = rng.choice(["Blue", "Green", "Red"], row_count), rng.random(row_count) < 0.02
    log = pd.DataFrame({"time": times, "user": rng.integers(2**60, size=row_count), "ad": arm})
    header, _, body = log.assign(click=1 * clicked).to_csv(index=False).partition("\n")
    for copy_count in (10, 100):
        with (directory / f"{copy_count}.csv").open("w") as file:
            file.writelines([header, "\n", *[body] * copy_count])
    two_columns = log.assign(click=1 * clicked)[["ad", "click"]].to_csv(index=False, header=False)
    (directory / "plain.csv").write_text("ad,click\n" + two_columns * 100)
    (directory / "hundred.toml").write_bytes(examples.get_path("hundred-arms").read_bytes())
    for label, arguments in {
        "fit, 10^7 rows of arm and reward": f"fit {directory}/plain.csv",
        "fit, 10^6 rows with time and user": f"fit {directory}/10.csv",
        "fit, 10^7 rows with time and user": f"fit {directory}/100.csv",
        "replay of thompson, 10^6 rows": f"replay {directory}/10.csv --policy thompson",
        "tune, a hundred arms": f"tune {directory}/hundred.toml --policy epsilon-greedy",
        "plan": "plan --rates 1%,2%,3% --visitors 2000 --days 14 --delay 2",
    }.items():
        print_measurement(label, *min(measure_command(arguments) for _ in range(3)))


def benchmark_delayed_feedback() -> None:
    for policy in (tm.EpsilonGreedy(), tm.Thompson()):
        simulate = partial(tm.simulate, tm.Bernoulli(RATES), policy, steps=STEPS, runs=RUNS)
        calls = (
            simulate,
            partial(simulate, batch=BATCH, delay=DELAY),
            partial(simulate, batch=BATCH, delay={"kind": "exponential", "mean": DELAY}),
            partial(delayed.simulate, policy.kind, RATES, STEPS, RUNS, BATCH, DELAY),
        )
        for call in calls:
            call()
        immediate, fixed, random, baseline = (
            1000 * seconds for seconds in measure_best_times(*calls)
        )
        print(
            f"{policy.kind}: no delay {immediate:.0f} ms, fixed {fixed:.0f}, random {random:.0f}; "
            f"Numba loop with a fixed delay {baseline:.0f} ({baseline / fixed:.1f}×)"
        )


def benchmark_live_agent(request_count: int = 100_000) -> None:
    for policy in (tm.UCB1(), tm.Thompson(), tm.BayesUCB()):
        agent = tm.LiveAgent(policy, 10)

        def serve_requests(agent: tm.LiveAgent = agent) -> None:
            for index in range(request_count):
                agent.update(agent.choose(), index % 2)

        microseconds = 1e6 * measure_best_times(serve_requests)[0] / request_count
        print(f"live {policy.kind}: {microseconds:.1f} µs to choose and update")


if __name__ == "__main__":
    compileall.compile_dir(Path(tm.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as name:
        benchmark_commands(Path(name))
    benchmark_delayed_feedback()
    benchmark_live_agent()
