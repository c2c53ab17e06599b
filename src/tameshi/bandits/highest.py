"""Choosing by argmax: pull the arm with the highest score, and break ties uniformly."""

import dis
import math
from typing import Any, ClassVar

from numpy import uint32, uint64

from tameshi.bandits import argmax
from tameshi.bandits.policy import INVALID_SCORE, Policy
from tameshi.bandits.policy_state import field
from tameshi.bandits.policy_steps import is_in_first_tries
from tameshi.engine.exploration import compute_bit_threshold
from tameshi.engine.jit.compiler import Speculative, find_callees, iterate_nested_code
from tameshi.engine.jit.lanes import Record, at, copy_fields, lanes
from tameshi.engine.jit.vector_math import count_trailing_zeros, where
from tameshi.engine.jit.vectorization import set_vector_width
from tameshi.engine.rng import distributions
from tameshi.engine.rng.streams import next_uint32, scale_to_range

_UNREPEATABLE_OPERATIONS = {"STORE_ATTR", "STORE_SUBSCR", "RAISE_VARARGS", "JUMP_BACKWARD"}


class _CanSpeculate:
    """Whether `score` uses a rejection sampler, and can be repeated without side effects."""

    def __get__(self, _instance: Any, policy: type[Policy]) -> bool:
        return policy.has_user_hooks and _can_speculate(policy)


def _can_speculate(policy: type[Policy]) -> bool:
    callees = find_callees(policy, "score")
    operations = {
        instruction.opname
        for function in callees
        if not function.__module__.startswith("tameshi.engine.")
        for code in iterate_nested_code(function.__code__)
        for instruction in dis.get_instructions(code)
    }
    return (
        not callees.isdisjoint({distributions.beta, distributions.gamma})
        and distributions.binomial not in callees  # it is scalar in any case
        and operations.isdisjoint(_UNREPEATABLE_OPERATIONS)
    )


class HighestScore(Policy):
    """The base class of policies that pull the arm with the highest `score`.

    Annotated attributes of a subclass are its parameters, and the fields of its nested classes
    `Arm` and `Run` are its state. Its hooks are compiled; `docs/extending.md` lists them.

    Attributes
    ----------
    first_tries : int
        How often every arm is pulled before any is scored; 0 by default.
    needs_double_precision : bool
        Whether scores and `float` fields always have 64 bits; False by default.

    Examples
    --------
    >>> class Curious(HighestScore):
    ...     c: float = 1.0
    ...     first_tries = 1
    ...     def score(self, arm, run):
    ...         return arm.estimate + self.c / arm.pulls
    """

    Arm: ClassVar[Any] = argmax.Arm

    class Run(argmax.Run):
        score: float = field(lifetime="choice")
        retry_mask: int = field(lifetime="choice", dtype=uint32)  # a bit for each arm of a group

    has_long_score: ClassVar[bool] = False
    """Set this for a long `score`, or to use `draw`. Short scores go four arms at a time."""
    has_fast_score: ClassVar[bool] = False
    can_speculate: ClassVar[Any] = _CanSpeculate()
    speculative_score: ClassVar[Any] = Speculative("score")

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """An inherited `fast_score` does not apply to an overridden `score`."""
        super().__pydantic_init_subclass__(**options)
        owner = next(each for each in cls.__mro__ if vars(each).keys() & {"score", "fast_score"})
        cls.has_fast_score = "fast_score" in vars(owner) and owner is not HighestScore

    def score(self, arm: Record, run: Record) -> float:
        """Return the arm's score. By default it is the estimate of its mean.

        Parameters
        ----------
        arm : ArmState
            One arm of the run, with the fields that `Arm` declares.
        run : RunState
            The run, with the fields that `Run` declares.

        Returns
        -------
        float
            Any number but NaN.
        """
        return float(arm.estimate)

    def draw(self, arm: Record, run: Record) -> None:
        """Store random numbers on the arm, for `score`. Two short loops run faster than one."""

    def fast_score(self, arm: Record, run: Record) -> float:
        """A version of `score` that vectorises. Where it returns NaN, `score` is used."""
        return math.nan

    def choose(self, runs: Record, arms: Record) -> None:
        choose_highest(self, runs, arms)


def choose_highest(policy: Record, runs: Record, arms: Record) -> None:
    exploration = HighestScore.exploration(policy, runs.step)
    for lane in lanes(runs):
        run = at(runs, lane)
        run.random_bits = next_uint32(run.rng)  # used to explore or to break a tie, never both
    if exploration >= 1:
        for lane in lanes(runs):
            run = at(runs, lane)
            run.choice = scale_to_range(run.random_bits, len(arms))
        return
    RunParallelScan.find_leader(policy, runs, arms)
    if exploration > 0:
        limit = uint32(compute_bit_threshold(exploration))
        for lane in lanes(runs):
            run = at(runs, lane)
            leader, random_arm = run.choice, scale_to_range(run.random_bits, len(arms))
            run.choice = where(next_uint32(run.rng) < limit, random_arm, leader)


class RunParallelScan:
    """The compiled argmax over arms, with one run in each lane."""

    @staticmethod
    def find_leader(policy: Record, runs: Record, arms: Record) -> None:
        argmax.reset_leaders(runs)
        for first in range(0, len(arms), argmax.GROUP_SIZE):
            index, stop = first, min(first + argmax.GROUP_SIZE, len(arms))
            while is_in_first_tries(runs) and index < stop:
                _score_by_pulls(runs, arms, index)
                index += 1
            if HighestScore.can_speculate:
                for each in range(index, stop):
                    _draw_variates(policy, runs, arms[uint64(each)])
                    _score_speculatively(policy, runs, arms, each)
                    _retry_scores(policy, runs, arms, first)
            elif HighestScore.has_long_score:
                for each in range(index, stop):
                    _draw_variates(policy, runs, arms[uint64(each)])
                    _score_long(policy, runs, arms, each)
                _retry_scores(policy, runs, arms, first)  # a branch after each arm would stall
            else:
                while index + 4 <= stop:
                    _score_four_arms(policy, runs, arms, index)
                    index += 4
                while index < stop:
                    _score_one_arm(policy, runs, arms, index)
                    index += 1
            argmax.close_group(runs, arms, first)
        argmax.select_leader(policy, runs, arms)


def _score_by_pulls(runs: Record, arms: Record, index: int) -> None:
    arm = arms[uint64(index)]
    for lane in lanes(runs):
        run = at(runs, lane)
        run.score = -at(arm, lane).pulls
        argmax.add_score(run, run.score, index)


def _score_four_arms(policy: Record, runs: Record, arms: Record, first: int) -> None:
    for lane in lanes(runs):
        run = at(runs, lane)
        a = _compute_score(policy, at(arms[uint64(first)], lane), run)
        b = _compute_score(policy, at(arms[uint64(first + 1)], lane), run)
        c = _compute_score(policy, at(arms[uint64(first + 2)], lane), run)
        d = _compute_score(policy, at(arms[uint64(first + 3)], lane), run)
        argmax.add_four_scores(run, a, b, c, d, first)


def _score_one_arm(policy: Record, runs: Record, arms: Record, index: int) -> None:
    arm = arms[uint64(index)]
    for lane in lanes(runs):
        run = at(runs, lane)
        argmax.add_score(run, _compute_score(policy, at(arm, lane), run), index)


@set_vector_width(32)
def _draw_variates(policy: Record, runs: Record, arm: Record) -> None:
    for lane in lanes(runs):
        HighestScore.draw(policy, at(arm, lane), at(runs, lane))


@set_vector_width(32)  # more lanes hide the latency of a long formula
def _score_long(policy: Record, runs: Record, arms: Record, index: int) -> None:
    arm = arms[uint64(index)]
    for lane in lanes(runs):
        run = at(runs, lane)
        if HighestScore.has_fast_score:
            run.score = HighestScore.fast_score(policy, at(arm, lane), run)
        else:
            _compute_score(policy, at(arm, lane), run)
        argmax.add_score(run, run.score, index)
        run.retry_mask = argmax.set_bit_if(run.retry_mask, index, math.isnan(run.score))


def _score_speculatively(policy: Record, runs: Record, arms: Record, index: int) -> None:
    """Use samplers that make one attempt, as `engine/rng/distributions.py` describes."""
    arm = arms[uint64(index)]
    for lane in lanes(runs):
        run = at(runs, lane)
        copy_fields(run.rng, run.saved_rng, True, "")
        run.score = HighestScore.speculative_score(policy, at(arm, lane), run)
        run.score = where(distributions.is_invalidated(run.rng), math.nan, run.score)
        argmax.add_score(run, run.score, index)
        run.retry_mask = argmax.set_bit_if(run.retry_mask, index, math.isnan(run.score))


def _retry_scores(policy: Record, runs: Record, arms: Record, first: int) -> None:
    """The scalar slow path, for the arms of the group from `first` whose score was NaN."""
    lane_mask = uint32(0)
    for lane in lanes(runs):
        lane_mask = uint32(lane_mask | uint32(at(runs, lane).retry_mask != 0) << uint32(lane))
    while lane_mask:
        lane = count_trailing_zeros(lane_mask)
        run = at(runs, lane)
        index = first + count_trailing_zeros(run.retry_mask)
        run.retry_mask &= run.retry_mask - 1
        lane_mask = where(run.retry_mask == 0, lane_mask & (lane_mask - 1), lane_mask)
        if HighestScore.can_speculate:
            copy_fields(run.saved_rng, run.rng, True, "")
            _compute_score(policy, at(arms[uint64(index)], lane), run)
        elif HighestScore.has_fast_score:
            _compute_score(policy, at(arms[uint64(index)], lane), run)
        argmax.add_score(run, _replace_nan(run), index)


def _compute_score(policy: Record, arm: Record, run: Record) -> Any:
    """Return the arm's score, rounded to the precision in which scores are compared."""
    run.score = HighestScore.score(policy, arm, run)
    if HighestScore.has_user_hooks:
        run.error_code = where(math.isnan(run.score), INVALID_SCORE, run.error_code)
        _replace_nan(run)
    return run.score


def _replace_nan(run: Record) -> Any:
    """If every score were NaN, no arm would lead."""
    run.score = where(math.isnan(run.score), -math.inf, run.score)
    return run.score
