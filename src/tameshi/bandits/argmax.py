"""Track which arms tie for the highest score, and select one of them uniformly.

Scores are added in groups of 32 arms. Each arm has a bit in the run's `tie_mask`, which is 1 if it
matches the top score so far. Group g's mask, and the number of leaders before it, are stored in the
record of arm g.
"""

import math
from typing import Any

from numpy import uint32

from tameshi.bandits.policy_state import ArmState, RunState, field
from tameshi.engine.jit.lanes import Record, at, lanes
from tameshi.engine.jit.vector_math import count_ones, count_trailing_zeros, maximum, where
from tameshi.engine.rng.streams import scale_to_range

GROUP_SIZE = 32


class Arm(ArmState):
    tie_mask: int = field(lifetime="choice", dtype=uint32)
    previous_leader_count: int = field(lifetime="choice", dtype=uint32)


class Run(RunState):
    top: float = field(lifetime="choice")
    previous_top: float = field(lifetime="choice")
    tie_mask: int = field(lifetime="choice", dtype=uint32)
    leader_count: int = field(lifetime="choice", dtype=uint32)
    rank: int = field(lifetime="choice", dtype=uint32)
    random_bits: int = field(lifetime="choice", dtype=uint32)


def _get_group(arm: Any) -> Any:
    return uint32(uint32(arm) >> uint32(5))


def reset_leaders(runs: Record) -> None:
    for lane in lanes(runs):
        run = at(runs, lane)
        run.top = run.previous_top = -math.inf
        run.leader_count = run.tie_mask = 0


def add_score(run: Record, score: Any, arm: int) -> None:
    """A score of NaN changes nothing, so the arm may be added again."""
    run.tie_mask = set_bit_if(where(score > run.top, 0, run.tie_mask), arm, score >= run.top)
    run.top = maximum(score, run.top)


def add_four_scores(run: Record, a: Any, b: Any, c: Any, d: Any, first: int) -> None:
    """Like four calls of `add_score`, with a fifth fewer instructions. None may be NaN."""
    top = maximum(maximum(maximum(a, b), maximum(c, d)), run.top)
    run.tie_mask = where(top > run.top, 0, run.tie_mask)
    for offset, score in enumerate((a, b, c, d)):
        run.tie_mask = set_bit_if(run.tie_mask, first + offset, score == top)
    run.top = top


def set_bit_if(tie_mask: Any, arm: int, condition: bool) -> Any:
    return where(condition, tie_mask | uint32(1 << (arm & (GROUP_SIZE - 1))), tie_mask)


def close_group(runs: Record, arms: Record, first: int) -> None:
    for lane in lanes(runs):
        run, group = at(runs, lane), at(arms[_get_group(first)], lane)
        group.tie_mask = run.tie_mask
        group.previous_leader_count = where(run.top > run.previous_top, 0, run.leader_count)
        run.leader_count = group.previous_leader_count + count_ones(run.tie_mask)
        run.previous_top, run.tie_mask = run.top, 0


def draw_leader_rank(policy: Record, run: Record) -> Any:
    """Return how many of the leaders precede the selected one."""
    return scale_to_range(run.random_bits, run.leader_count * policy.random_ties)


def select_leader(policy: Record, runs: Record, arms: Record) -> None:
    """Set `choice`: draw the rank of a leader, then find its group and its bit."""
    for lane in lanes(runs):
        run = at(runs, lane)
        run.leader_count = draw_leader_rank(policy, run)
        run.choice, run.rank, run.tie_mask = 0, run.leader_count, at(arms[0], lane).tie_mask
    for first in range(GROUP_SIZE, len(arms), GROUP_SIZE):
        for lane in lanes(runs):
            run, group = at(runs, lane), at(arms[_get_group(first)], lane)
            is_reached = run.leader_count >= group.previous_leader_count
            run.choice = where(is_reached, first, run.choice)
            run.rank = where(is_reached, run.leader_count - group.previous_leader_count, run.rank)
            run.tie_mask = where(is_reached, group.tie_mask, run.tie_mask)
    max_rank = uint32(0)
    for lane in lanes(runs):
        max_rank = max(max_rank, at(runs, lane).rank)
    for rank in range(max_rank):
        for lane in lanes(runs):
            run = at(runs, lane)
            run.tie_mask &= run.tie_mask - (uint32(rank) < run.rank)  # clears the lowest bit
    for lane in lanes(runs):
        run = at(runs, lane)
        run.choice += count_trailing_zeros(run.tie_mask)
