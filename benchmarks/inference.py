"""Error rates and power of `fit` on simulated logs: `python inference.py [LOG_COUNT] [FILTER]`.

Each log is parsed and analysed with the default options, as a user's would be.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from simulated_logs import KINDS, measure_rates


def format_row(log_count: int, name: str) -> str:
    kind = KINDS[name]
    null, alternative = (measure_rates(kind, lift, log_count, seed=0) for lift in (0, kind.lift))
    mean, lift = np.mean([null[1:3], alternative[1:3]], axis=0)
    fit_rates = f"{null[0]:.1%} | {mean:.1%} | {lift:.1%} | {alternative[0]:.0%}"
    return f"| {name} | {fit_rates} | {kind.standard_test} | {null[3]:.1%} | {alternative[3]:.0%} |"


if __name__ == "__main__":
    log_count, name_filter = int([*sys.argv, 2000][1]), [*sys.argv, "", ""][2]
    print("log | false winners | coverage of mean | of lift | power | standard test | its rates")
    with ProcessPoolExecutor() as pool:
        for row in pool.map(partial(format_row, log_count), [n for n in KINDS if name_filter in n]):
            print(row, flush=True)
