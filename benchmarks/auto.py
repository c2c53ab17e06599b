"""Compare `auto` with Thompson sampling on 12 held-out problems and 2 that it was fitted to."""

import numpy as np

import tameshi as tm

RUNS = 10_000
HELD_OUT_PROBLEMS = {
    "0.5, 0.6": (tm.Bernoulli([0.5, 0.6]), 100),
    "0.45, 0.5": (tm.Bernoulli([0.45, 0.5]), 20_000),
    "0.1, 0.9": (tm.Bernoulli([0.1, 0.9]), 10_000),
    "0.3, 0.5, 0.7": (tm.Bernoulli([0.3, 0.5, 0.7]), 1_000),
    "1%, 1.5%, 2%": (tm.Bernoulli([0.01, 0.015, 0.02]), 30_000),
    "0.9, 0.95, 0.97, 0.99": (tm.Bernoulli([0.9, 0.95, 0.97, 0.99]), 2_000),
    "10 arms from 1% to 10%": (tm.Bernoulli([0.1, *[0.05, 0.02, 0.01] * 3]), 5_000),
    "20 arms from 0.45 to 0.55": (tm.Bernoulli(np.linspace(0.45, 0.55, 20)), 3_000),
    "30 drawn arms": (tm.Bernoulli(arms=30), 100),
    "99 arms at 0.4, one at 0.6": (tm.Bernoulli([0.6, *[0.4] * 99]), 10_000),
    "10 drawn Gaussian arms": (tm.Gaussian(arms=10), 1_000),
    "50 Gaussian arms, σ = 2": (tm.Gaussian(np.linspace(0, 1, 50), std=2), 500),
}
TRAINING_PROBLEMS = {
    "10 drawn arms": (tm.Bernoulli(arms=10), 1_000),
    "100 arms from 0.255 to 0.75": (tm.Bernoulli(np.linspace(0.255, 0.75, 100)), 5_000),
}

if __name__ == "__main__":
    for name, (problem, steps) in (HELD_OUT_PROBLEMS | TRAINING_PROBLEMS).items():
        summary = tm.simulate(problem, [tm.Auto(), tm.Thompson()], steps=steps, runs=RUNS).summary()
        auto, thompson = summary.regret
        print(
            f"| {name} | {steps:,} | {auto:.1f} ± {summary.regret_high.iloc[0] - auto:.1f} "
            f"| {thompson:.1f} | {auto / thompson:.2f} | {summary.oracle_share.iloc[0]:.4f} |",
            flush=True,
        )
