"""Choosing the highest score, where forced pulls take precedence over uniform exploration."""

from typing import Any

from tameshi.bandits.highest import HighestScore, RunParallelScan
from tameshi.engine.exploration import compute_bit_threshold
from tameshi.engine.jit.lanes import Record, at, lanes
from tameshi.engine.jit.vector_math import where
from tameshi.engine.rng.streams import next_uint32, scale_to_range


class WithForcedPulls(HighestScore):
    """A run does not explore at a step where `is_forced` holds for its highest score."""

    def is_forced(self, top_score: Any) -> Any:
        raise NotImplementedError

    def choose(self, runs: Record, arms: Record) -> None:
        exploration = self.exploration(runs.step)
        limit = compute_bit_threshold(exploration)
        for lane in lanes(runs):
            run = at(runs, lane)
            run.random_bits = next_uint32(run.rng)  # used to explore or to break a tie, never both
        RunParallelScan.find_leader(self, runs, arms)
        if exploration >= 1:
            for lane in lanes(runs):
                _explore_unless_forced(self, at(runs, lane), len(arms), True)
        elif exploration > 0:
            for lane in lanes(runs):
                run = at(runs, lane)
                _explore_unless_forced(self, run, len(arms), next_uint32(run.rng) < limit)


def _explore_unless_forced(policy: Record, run: Record, arm_count: int, explores: bool) -> None:
    choice = where(explores, scale_to_range(run.random_bits, arm_count), run.choice)
    run.choice = where(WithForcedPulls.is_forced(policy, run.top), run.choice, choice)
