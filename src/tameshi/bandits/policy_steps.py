"""The three steps of a policy: choose an arm, count the pull, and apply the reward.

Simulation, replay and the live agent are all built from these. `Policy` stands for the class that
their kernel is linked with.
"""

from numpy import uint32

from tameshi.bandits.policy import INVALID_CHOICE, Policy
from tameshi.engine.jit.lanes import Record, at, copy_fields, lanes
from tameshi.engine.jit.vector_math import where


def choose_arms(policy: Record, runs: Record, arms: Record) -> None:
    """Set `choice` in every lane."""
    Policy.on_step(policy, at(runs, 0))
    Policy.prepare(policy, runs, arms)
    Policy.choose(policy, runs, arms)
    if Policy.has_user_hooks:  # the kernel indexes by `choice` without a bounds check
        for lane in lanes(runs):
            run = at(runs, lane)
            is_invalid = uint32(run.choice) >= uint32(len(arms))
            run.error_code = where(is_invalid, INVALID_CHOICE, run.error_code)
            run.choice = where(is_invalid, 0, run.choice)


def is_in_first_tries(runs: Record) -> bool:
    """Whether some arm has not yet been pulled `first_tries` times."""
    return bool(Policy.has_first_tries and runs.step < runs.tries_end)


def count_pull(policy: Record, arm: Record, run: Record) -> None:
    arm.pulls += 1
    Policy.on_pull(policy, arm, run)


def apply_reward(policy: Record, arm: Record, run: Record, reward: float) -> None:
    """`arm.seen` already counts this reward."""
    arm.total_reward += reward
    average = arm.total_reward / arm.seen  # not incremental, so equal counts tie exactly
    weighted_average = arm.estimate + policy.step_size * (reward - arm.estimate)
    arm.estimate = where(policy.step_size > 0, weighted_average, average)
    Policy.on_reward(policy, arm, run, reward)
    Policy.refresh(policy, arm, run)


def apply_delayed_reward(
    policy: Record, runs: Record, arms: Record, lane: int, pull: Record
) -> None:
    """Give one run the reward of an earlier `pull`, and restore the fields saved with it."""
    run, arm = at(runs, lane), at(arms[uint32(pull.arm)], lane)
    copy_fields(pull, run, True, "")
    arm.seen += 1
    apply_reward(policy, arm, run, pull.pending_reward)
    Policy.remember(policy, runs, arms, lane, pull.arm, pull.pending_reward)
