"""Choosing between the arm with the highest score and a challenger."""

import math
from typing import Any

from numpy import int32, uint64

from tameshi.bandits import argmax
from tameshi.bandits.highest import HighestScore, choose_highest
from tameshi.bandits.policy_state import field
from tameshi.bandits.policy_steps import is_in_first_tries
from tameshi.bandits.pulled_arm import gather_pulled_arm
from tameshi.engine.exploration import compute_bit_threshold
from tameshi.engine.jit.lanes import Record, at, lanes
from tameshi.engine.jit.vector_math import where
from tameshi.engine.rng.streams import next_uint32


class WithChallenger(HighestScore):
    """Pulls the arm that scores highest, or else the other with the highest `score_challenger`."""

    class Run(HighestScore.Run):
        leader: int = field(lifetime="choice", dtype=int32)

    def get_leader_probability(self) -> float:
        raise NotImplementedError

    def score_challenger(self, arm: Record, leader: Record) -> Any:
        raise NotImplementedError

    def choose(self, runs: Record, arms: Record) -> None:
        choose_highest(self, runs, arms)
        if is_in_first_tries(runs):
            return
        gather_pulled_arm(runs, arms)
        argmax.reset_leaders(runs)
        for first in range(0, len(arms), argmax.GROUP_SIZE):
            for index in range(first, min(first + argmax.GROUP_SIZE, len(arms))):
                _add_challenger(self, runs, arms[uint64(index)], index)
            argmax.close_group(runs, arms, first)
        for lane in lanes(runs):
            run = at(runs, lane)
            run.leader, run.random_bits = run.choice, next_uint32(run.rng)
        argmax.select_leader(self, runs, arms)
        limit = compute_bit_threshold(self.get_leader_probability())
        for lane in lanes(runs):
            run = at(runs, lane)
            run.choice = where(next_uint32(run.rng) < limit, run.leader, run.choice)


def _add_challenger(policy: Record, runs: Record, arm: Record, index: int) -> None:
    for lane in lanes(runs):
        run = at(runs, lane)
        run.score = WithChallenger.score_challenger(policy, at(arm, lane), run.pulled)
        argmax.add_score(run, where(run.choice == index, -math.inf, run.score), index)
