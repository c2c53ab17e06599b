"""The argmax for a single run with many arms, with one arm in each lane. It finds the same leaders.

It keeps a transposed copy of the arms, in which each record is a span of consecutive arms.
"""

import math
from typing import Any

import numpy as np
from numpy import int32, uint64

from tameshi.bandits import argmax
from tameshi.bandits.highest import HighestScore, RunParallelScan
from tameshi.bandits.policy import Policy
from tameshi.bandits.policy_steps import is_in_first_tries
from tameshi.core.introspection import is_built_in
from tameshi.engine.jit.lanes import Record, at, copy_fields, create_layout, lanes, reduce_max
from tameshi.engine.jit.pointers import get_record
from tameshi.engine.jit.vector_math import maximum, minimum, where

SPAN_SIZE = 128  # arms in a record. Far fewer than this are as fast in a scalar loop


def supports_arm_parallel_scan(policy: Policy, arm_count: int) -> bool:
    """Whether a score draws no random number, and a step changes only the arm that is pulled."""
    hooks = ("choose", "prepare", "draw", "remember")
    return (
        arm_count >= SPAN_SIZE * 3 // 4
        and isinstance(policy, HighestScore)
        and policy.counts_only
        and is_built_in(type(policy).score)
        and all(getattr(type(policy), hook) is getattr(HighestScore, hook) for hook in hooks)
    )


def create_span_layout(arm: dict[str, Any], synonyms: dict[str, str], real: type) -> Any:
    shared = {"top": real, "leader_count": np.int64, "next_step": np.int64}
    return create_layout(SPAN_SIZE, {"score": real} | arm, shared, synonyms)


class ArmParallelScan(RunParallelScan):
    """The copy is at the address `policy.spans`, and has the type of `runs.span_template`."""

    @staticmethod
    def find_leader(policy: Record, runs: Record, arms: Record) -> None:
        _update_spans(policy, runs, arms)
        run = at(runs, 0)
        run.top, run.leader_count = -math.inf, 0
        for first in range(0, len(arms), SPAN_SIZE):
            span = _get_span(policy, runs, first)
            _score_span(policy, runs, span, len(arms) - first)
            run.top = maximum(span.top, run.top)
        for first in range(0, len(arms), SPAN_SIZE):
            span = _get_span(policy, runs, first)
            span.leader_count = (
                min(_count_leaders(span), len(arms) - first) if span.top == run.top else 0
            )
            run.leader_count += span.leader_count
        first, rank = 0, np.int64(argmax.draw_leader_rank(policy, run))
        while rank >= _get_span(policy, runs, first).leader_count:
            first, rank = first + SPAN_SIZE, rank - _get_span(policy, runs, first).leader_count
        run.choice = first + _find_leader_lane(_get_span(policy, runs, first), rank)


def _get_span(policy: Record, runs: Record, arm: int) -> Record:
    return get_record(policy.spans, uint64(arm) // uint64(SPAN_SIZE), runs.span_template)


def _update_spans(policy: Record, runs: Record, arms: Record) -> None:
    """Only the last arm pulled has changed, unless a scan was skipped or the run was resumed."""
    first_span, last_choice = _get_span(policy, runs, 0), at(runs, 0).choice
    is_consecutive = first_span.next_step == runs.step and runs.step > 0
    for index in range(last_choice, last_choice + 1) if is_consecutive else range(len(arms)):
        copy = at(_get_span(policy, runs, index), uint64(index) % uint64(SPAN_SIZE))
        copy_fields(at(arms[uint64(index)], 0), copy, True, "")
    first_span.next_step = runs.step + 1


def _score_span(policy: Record, runs: Record, span: Record, remaining_count: int) -> None:
    if is_in_first_tries(runs):
        for lane in lanes(span):
            at(span, lane).score = -at(span, lane).pulls
    else:
        for lane in lanes(span):
            arm = at(span, lane)
            arm.score = HighestScore.score(policy, arm, at(runs, 0))
            arm.score = where(math.isnan(arm.score), -math.inf, arm.score)
    if remaining_count < SPAN_SIZE:
        for lane in lanes(span):
            at(span, lane).score = where(lane >= remaining_count, -math.inf, at(span, lane).score)
    span.top = reduce_max(span.score)


def _count_leaders(span: Record) -> Any:
    count = int32(0)
    for lane in lanes(span):
        count = int32(count + (at(span, lane).score == at(span, lane).top))
    return count


def _find_leader_lane(span: Record, rank: Any) -> Any:
    """Return the lane that has the top score, after `rank` others that do."""
    leader = int32(SPAN_SIZE)
    for lane in lanes(span):
        leader = minimum(
            where(at(span, lane).score == at(span, lane).top, lane, int32(SPAN_SIZE)), leader
        )
    while rank:
        leader = int32(leader + 1)
        rank -= at(span, leader).score == span.top
    return leader
