"""Russo's challenger: the best arm of a posterior draw, given that it is not the leader.

Drawing until another arm is best takes 1 / P(the leader is not best) draws, which grows
exponentially with the pulls. Rejection sampling gives the same distribution without that growth:

1. For each rival j, an envelope of mass w(j) bounds the joint density of its mean and the
   leader's, on the event that the rival's is higher.
2. Pick j in proportion to w(j), draw both means from that envelope, and accept them with the
   probability density / envelope.
3. Draw the other arms' means, and accept j if its mean is the highest.

A trial returns j with probability P(j is best) / Σ w. Where Σ w ≥ 1, plain resampling is used.
"""

import math
from typing import Any

from numpy import float32, float64, int32, uint64

from tameshi.bandits.highest import HighestScore, choose_highest
from tameshi.bandits.policy_state import ArmState, field
from tameshi.bandits.policy_steps import is_in_first_tries
from tameshi.bandits.pulled_arm import gather_pulled_arm
from tameshi.engine.jit.lanes import Record, at, lanes
from tameshi.engine.jit.vector_math import exp, log, maximum, where
from tameshi.engine.jit.vectorization import set_vector_width
from tameshi.engine.rng.samplers import sample_uniform32

MAX_TRIALS = 1000
"""After so many rejections the last candidate is used, which bounds the work of a step.

The error in total variation is at most (1 - acceptance rate) ** MAX_TRIALS. The rate is that low
only for a leader with under about 1 / MAX_TRIALS of its rivals' rewards, or with about MAX_TRIALS
rivals that have the same narrow posterior.
"""


class WithResampling(HighestScore):
    """Pulls the best arm of a posterior draw with probability `beta`, and else a challenger."""

    class Arm(ArmState):
        log_mass: float = field(lifetime="choice", dtype=float32)
        cumulative_mass: float = field(lifetime="choice", dtype=float32)

    class Run(HighestScore.Run):
        needs_challenger: int = field(lifetime="choice", dtype=int32)
        max_log_mass: float = field(lifetime="choice", dtype=float32)
        total_mass: float = field(lifetime="choice", dtype=float32)

    def compute_log_mass(self, rival: Record, leader: Record) -> Any:
        """ln w, in single precision. Any value from 0 up selects plain resampling."""
        raise NotImplementedError

    def propose_challenger_mean(self, rival: Record, leader: Record, rng: Record) -> Any:
        """Step 2: the rival's mean, or NaN if it is rejected."""
        raise NotImplementedError

    def choose(self: Any, runs: Record, arms: Record) -> None:
        choose_highest(self, runs, arms)
        if is_in_first_tries(runs):
            return
        for lane in lanes(runs):
            run = at(runs, lane)
            run.needs_challenger = sample_uniform32(run.rng) > self.beta
        gather_pulled_arm(runs, arms)
        self.choose_challengers(runs, arms)

    def choose_challengers(self, runs: Record, arms: Record) -> None:
        """Replace `choice`, whose arm is copied in `pulled`, where `needs_challenger` is set."""
        if len(arms) > 2:
            _compute_masses(self, runs, arms)
            _sample_challengers(self, runs, arms)
        elif len(arms) == 2:
            for lane in lanes(runs):
                run = at(runs, lane)
                run.choice = where(run.needs_challenger != 0, 1 - run.choice, run.choice)


def _compute_masses(policy: Record, runs: Record, arms: Record) -> None:
    """Masses are relative to the largest, since all of them can underflow."""
    for lane in lanes(runs):
        run = at(runs, lane)
        run.max_log_mass, run.total_mass = -math.inf, 0
    for index in range(len(arms)):
        for lane in lanes(runs):
            run, arm = at(runs, lane), at(arms[uint64(index)], lane)
            log_mass = WithResampling.compute_log_mass(policy, arm, run.pulled)
            arm.log_mass = where(run.choice == index, -math.inf, log_mass)
            run.max_log_mass = maximum(arm.log_mass, run.max_log_mass)
    for index in range(len(arms)):
        for lane in lanes(runs):
            run, arm = at(runs, lane), at(arms[uint64(index)], lane)
            run.total_mass += exp(arm.log_mass - run.max_log_mass)
            arm.cumulative_mass = run.total_mass


@set_vector_width(1)
def _sample_challengers(policy: Record, runs: Record, arms: Record) -> None:
    for lane in lanes(runs):
        run = at(runs, lane)
        if not run.needs_challenger:
            continue
        if run.max_log_mass + log(run.total_mass) < 0:
            run.choice = _sample_from_envelopes(policy, run, arms, lane)
        else:
            run.choice = _resample_posterior(policy, run, arms, lane)


def _sample_from_envelopes(policy: Record, run: Record, arms: Record, lane: int) -> int:
    rival = 0
    for _ in range(MAX_TRIALS):
        target, rival = sample_uniform32(run.rng) * run.total_mass, 0
        for index in range(len(arms) - 1):
            rival += at(arms[uint64(index)], lane).cumulative_mass < target
        mean = WithResampling.propose_challenger_mean(
            policy, at(arms[uint64(rival)], lane), run.pulled, run.rng
        )
        if not math.isnan(mean) and _is_best(policy, run, arms, lane, rival, mean):
            break
    return rival


def _is_best(policy: Record, run: Record, arms: Record, lane: int, rival: int, mean: Any) -> bool:
    for index in range(len(arms)):
        is_other = index != rival and index != run.choice
        if is_other and _draw_mean(policy, at(arms[uint64(index)], lane), run) > mean:
            return False
    return True


def _resample_posterior(policy: Record, run: Record, arms: Record, lane: int) -> int:
    rival = 0
    for _ in range(MAX_TRIALS):
        leader_mean, rival_mean, tie_count = 0.0, -math.inf, 0
        for index in range(len(arms)):
            mean = _draw_mean(policy, at(arms[uint64(index)], lane), run)
            if index == run.choice:
                leader_mean = mean
            elif mean == rival_mean:  # arms without noise can tie
                tie_count += 1
                rival = index if sample_uniform32(run.rng) * tie_count <= 1 else rival
            else:
                rival = where(mean > rival_mean, index, rival)
                tie_count = where(mean > rival_mean, 1, tie_count)
                rival_mean = maximum(mean, rival_mean)
        if rival_mean >= leader_mean:
            break
    return rival


def _draw_mean(policy: Record, arm: Record, run: Record) -> Any:
    HighestScore.draw(policy, arm, run)
    mean = HighestScore.fast_score(policy, arm, run) if HighestScore.has_fast_score else math.nan
    return float64(HighestScore.score(policy, arm, run) if math.isnan(mean) else mean)
