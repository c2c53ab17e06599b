"""Choosing by weight: pull each arm with a probability proportional to its weight."""

import math
from typing import Any

from numpy import float64, int32, uint32, uint64

from tameshi.bandits.policy import INVALID_WEIGHT, Policy
from tameshi.bandits.policy_state import ArmState, RunState, field
from tameshi.bandits.policy_steps import is_in_first_tries
from tameshi.engine.exploration import compute_bit_threshold
from tameshi.engine.jit.lanes import Record, at, lanes
from tameshi.engine.jit.vector_math import maximum, minimum, where
from tameshi.engine.rng.streams import next_uint32, scale_to_range, uniform

MIN_TOTAL_WEIGHT, MAX_TOTAL_WEIGHT = 1e-6, 1e6
GROUP_SIZE = 64


class InProportion(Policy):
    """The base class of policies that pull each arm with a probability proportional to `weight`.

    Parameters, state and the other hooks are as for `HighestScore`. `run.top` is the highest
    `preference` among the arms; a weight that is relative to it cannot overflow. `arm.weight` and
    `run.total_weight` hold the latest weights.

    Attributes
    ----------
    first_tries : int
        How often every arm is pulled before any is weighted; 0 by default.

    Examples
    --------
    >>> class Maillard(InProportion):
    ...     first_tries = 1
    ...     def weight(self, arm, run):
    ...         return math.exp(-2 * arm.pulls * (run.top - arm.estimate) ** 2)
    """

    class Arm(ArmState):
        weight: float
        group_weight: float = field(lifetime="choice")

    class Run(RunState):
        top: float = field(dtype=float64)
        total_weight: float
        max_preference: float = field(lifetime="choice", dtype=float64)
        is_stale: int = field(lifetime="choice", dtype=int32)
        partial_sum: float = field(lifetime="choice")
        target: float = field(lifetime="choice")
        group_target: float = field(lifetime="choice")

    def weight(self, arm: Record, run: Record) -> float:
        """Return the arm's weight. A subclass must define this.

        Parameters
        ----------
        arm : ArmState
            One arm of the run, with the fields that `Arm` declares.
        run : RunState
            The run, with `top` and the fields that `Run` declares.

        Returns
        -------
        float
            A finite number from 0 up, on any scale.
        """
        raise NotImplementedError

    def preference(self, arm: Record) -> float:
        """Return the value whose maximum is `run.top`. By default it is the arm's estimate."""
        return float(arm.estimate)

    def changes_every_step(self) -> bool:
        """Whether all weights are recomputed at each step, as they are for a user's class.

        If False, `on_reward` updates only the pulled arm's weight, and `run.top` is updated only
        when the total weight is far from 1.
        """
        return InProportion.has_user_hooks

    def choose(self, runs: Record, arms: Record) -> None:
        if InProportion.has_first_tries and is_in_first_tries(runs):
            _assign_initial_weights(runs, arms)
        else:
            _update_weights(self, runs, arms)
        _sample_arms(runs, arms)
        if InProportion.has_exploration:
            limit = compute_bit_threshold(self.exploration(runs.step))
            for lane in lanes(runs):
                run = at(runs, lane)
                random_arm = scale_to_range(next_uint32(run.rng), len(arms))
                run.choice = where(next_uint32(run.rng) < limit, random_arm, run.choice)

    def on_reward(self, arm: Record, run: Record, reward: float) -> None:
        arm.weight = self.weight(arm, run)


def _assign_initial_weights(runs: Record, arms: Record) -> None:
    for lane in lanes(runs):
        at(runs, lane).top = -math.inf
    for index in range(len(arms)):
        for lane in lanes(runs):
            run = at(runs, lane)
            run.top = maximum(-at(arms[index], lane).pulls, run.top)
    for index in range(len(arms)):
        for lane in lanes(runs):
            arm = at(arms[index], lane)
            arm.weight = -arm.pulls == at(runs, lane).top
    _sum_weights(runs, arms, True)


def _update_weights(policy: Record, runs: Record, arms: Record) -> None:
    all_stale = runs.step <= runs.tries_end or InProportion.changes_every_step(policy)
    if not all_stale:
        _sum_weights(runs, arms, not runs.has_immediate_feedback)
    any_stale = int32(0)
    for lane in lanes(runs):
        run = at(runs, lane)
        total = run.total_weight
        run.is_stale = all_stale | (total < MIN_TOTAL_WEIGHT) | (total > MAX_TOTAL_WEIGHT)
        any_stale |= run.is_stale
    if any_stale:
        _recompute_weights(policy, runs, arms)
        _sum_weights(runs, arms, True)
    if InProportion.has_user_hooks:
        for lane in lanes(runs):
            run = at(runs, lane)
            is_valid = (run.total_weight > 0) & (run.total_weight < math.inf)
            run.error_code = where(~is_valid, INVALID_WEIGHT, run.error_code)


def _recompute_weights(policy: Record, runs: Record, arms: Record) -> None:
    """Only stale runs get a new `top`, so that no run depends on which others share its block."""
    for lane in lanes(runs):
        at(runs, lane).max_preference = -math.inf
    for index in range(len(arms)):
        for lane in lanes(runs):
            run = at(runs, lane)
            run.max_preference = maximum(
                InProportion.preference(policy, at(arms[index], lane)), run.max_preference
            )
    for lane in lanes(runs):
        run = at(runs, lane)
        run.top = where(run.is_stale, run.max_preference, run.top)
    for index in range(len(arms)):
        for lane in lanes(runs):
            arm, run = at(arms[index], lane), at(runs, lane)
            arm.weight = InProportion.weight(policy, arm, run)
            if InProportion.has_user_hooks:
                run.error_code = where(arm.weight < 0, INVALID_WEIGHT, run.error_code)


def _sum_weights(runs: Record, arms: Record, all_changed: bool) -> None:
    """Weights are summed in groups, so that a pull leaves most sums as they are.

    Group g's sum is stored in the record of arm g.
    """
    for lane in lanes(runs):
        at(runs, lane).total_weight = 0
    for first in range(0, len(arms), GROUP_SIZE):
        group = arms[_get_group(first)]
        if all_changed or _is_group_chosen(runs, first):
            for lane in lanes(runs):
                at(runs, lane).partial_sum = 0
            for index in range(first, min(first + GROUP_SIZE, len(arms))):
                for lane in lanes(runs):
                    at(runs, lane).partial_sum += at(arms[uint64(index)], lane).weight
            for lane in lanes(runs):
                at(group, lane).group_weight = at(runs, lane).partial_sum
        for lane in lanes(runs):
            at(runs, lane).total_weight += at(group, lane).group_weight


def _get_group(arm: Any) -> Any:
    return uint32(uint32(arm) // uint32(GROUP_SIZE))


def _is_group_chosen(runs: Record, first: int) -> Any:
    """Whether any run's choice is in this group."""
    is_chosen = int32(0)
    for lane in lanes(runs):
        is_chosen = int32(is_chosen | (_get_group(at(runs, lane).choice) == _get_group(first)))
    return is_chosen != 0


def _sample_arms(runs: Record, arms: Record) -> None:
    """Choose the first arm whose partial sum reaches a target in (0, total]; its weight is > 0."""
    for lane in lanes(runs):
        run = at(runs, lane)
        run.target = (1 - uniform(run.rng)) * run.total_weight
        run.partial_sum, run.group_target, run.choice = 0, run.target, 0
    for first in range(0, len(arms), GROUP_SIZE):
        for lane in lanes(runs):
            run, weight = at(runs, lane), at(arms[_get_group(first)], lane).group_weight
            is_reached = run.partial_sum < run.target
            run.choice = where(is_reached, first, run.choice)
            run.group_target = where(
                is_reached, minimum(run.target - run.partial_sum, weight), run.group_target
            )
            run.partial_sum += weight
    for first in range(0, len(arms), GROUP_SIZE):
        if _is_group_chosen(runs, first):
            if len(runs.choice) == 1:
                _search_group_scalar(at(runs, 0), arms, first)
            else:
                _search_group(runs, arms, first)


def _search_group_scalar(run: Record, arms: Record, first: int) -> None:
    """Scalar code for a single run, where branch prediction lets the pull start early."""
    index, last = first, min(first + GROUP_SIZE, len(arms)) - 1
    partial_sum = at(arms[uint64(index)], 0).weight
    while partial_sum < run.group_target and index < last:
        index += 1
        partial_sum += at(arms[uint64(index)], 0).weight
    run.choice = index


def _search_group(runs: Record, arms: Record, first: int) -> None:
    for lane in lanes(runs):
        run = at(runs, lane)
        run.partial_sum = 0
        run.target = where(_get_group(run.choice) != _get_group(first), 0, run.group_target)
    for index in range(first + 1, min(first + GROUP_SIZE, len(arms))):
        for lane in lanes(runs):
            run = at(runs, lane)
            run.partial_sum += at(arms[uint64(index - 1)], lane).weight
            run.choice = where(run.partial_sum < run.target, index, run.choice)
