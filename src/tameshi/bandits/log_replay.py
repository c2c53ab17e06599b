"""A log as a bandit: a pull skips to the next row with that arm, and receives its reward.

Source: Li, Chu, Langford and Wang (2011), Unbiased Offline Evaluation of Contextual-bandit-based
News Article Recommendation Algorithms.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from tameshi.bandits.problem import Floats, Problem
from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.record_tables import create_table
from tameshi.engine.jit.vectorization import set_vector_width
from tameshi.engine.rng.streams import GOLDEN_GAMMA, Purpose, generate_keyed_bits, mix_bits


class ReplayProblem(Problem):
    """Odd-numbered runs bootstrap the arm's rewards, to estimate the log's sampling error."""

    log: Any

    kind = "logged"
    arm_terms = ("std", "first", "next", "end")
    run_terms = dict[str, type](key=uint64) | dict.fromkeys(
        ("row", "matched", "matched_reward", "is_exhausted", "is_bootstrap"), float
    )

    @staticmethod
    @set_vector_width(0)
    def compute_reward(arm: Record, run: Record, lookup: Record) -> float:
        index = int(arm.next)
        while index < arm.end and not _is_usable(lookup[index], run):
            index += 1
        arm.next = index
        if run.is_exhausted or index == arm.end:
            run.is_exhausted = 1
            return float(lookup[0].reward)  # not counted; any valid reward will do
        run.row = lookup[index].row
        if run.is_bootstrap:
            index = int(arm.first + run.variate * (arm.end - arm.first))
        run.matched += 1
        run.matched_reward += lookup[index].reward
        return float(lookup[index].reward)

    def start(self, runs: Record, seed: int, numbers: NDArray[Any]) -> None:
        runs["is_bootstrap"] = numbers % 2
        runs["key"] = generate_keyed_bits(seed, Purpose.THINNING, numbers, 1)[..., 0]

    def get_lookup_table(self) -> Record:
        return self._lookup

    def get_arm_terms(self) -> dict[str, Any]:
        end = self.log.pulls.cumsum()
        first = end - self.log.pulls
        return {"std": self._std, "first": first, "next": first, "end": end}

    def fixed_means(self) -> list[float]:
        return list((self.log.totals / self.log.pulls).tolist())

    def bounds(self) -> tuple[float, float]:
        return (0, 1) if self.is_binary() else (self.log.reward.min(), self.log.reward.max())

    def is_binary(self) -> bool:
        return bool(self.log.is_binary)

    def is_continuous(self) -> bool:
        return not self.is_binary()

    def compute_expected_matches(self) -> float:
        return float(self._lookup["acceptance"].sum() / self.arm_count)

    @cached_property
    def _std(self) -> Floats:
        return np.asarray(np.sqrt(self.log.squares / self.log.pulls))

    @cached_property
    def _lookup(self) -> Record:
        order = np.argsort(self.log.arm, kind="stable")
        propensity = self.log.extras.get("propensity", np.ones(len(order)))[order]
        return create_table(
            len(order),
            row=order + 1.0,
            reward=self.log.reward[order],
            acceptance=propensity.min() / propensity,
        )


@set_vector_width(0)
def _is_usable(event: Record, run: Record) -> bool:
    """Rejection sampling, inversely to each row's propensity, leaves a uniformly random log."""
    if event.row <= run.row:
        return False
    variate = (mix_bits(run.key + uint64(event.row) * GOLDEN_GAMMA) >> uint64(12)) * 2.0**-52
    return bool(variate < event.acceptance)
