"""When a policy observes its rewards: immediately, or in batches and after a delay.

The reward of pull t is observed at the first batch boundary at or after t + delay. Until then it is
stored in a ring buffer.
"""

from functools import cache, cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy import int32, uint32, uint64

from tameshi.bandits.delays import Delay
from tameshi.bandits.policy import Policy
from tameshi.bandits.policy_steps import apply_delayed_reward, apply_reward
from tameshi.bandits.pulled_arm import gather_pulled_arm, scatter_pulled_arm
from tameshi.core.errors import InputError
from tameshi.engine.jit.lanes import Record, allocate_records, at, copy_fields, create_layout, lanes
from tameshi.engine.jit.record_tables import get_rows
from tameshi.engine.rng.streams import next_uint32

MAX_PENDING = 5_000_000
QUANTILE_BITS = 14  # a random delay is one of 16,384 equally likely quantiles
_BUCKET = np.dtype([("first", uint32), ("last", uint32)], align=True)


class RewardQueue(NamedTuple):
    """The pending rewards."""

    batch: int
    delays: Any  # [quantile]
    pulls: Record  # [block, index in the ring buffer]
    buckets: Record  # [block, boundary]: the `first` and `last` pulls due there, numbered from 1


class Feedback:
    """Immediate feedback. The static methods are compiled into the kernel."""

    is_delayed: ClassVar[bool] = False
    batch = 1
    delays: Any = np.zeros(1, np.int64)
    max_pending = 0
    """The maximum number of pulls whose rewards can be pending."""

    def create_queue(
        self, blocks: int, width: int, terms: tuple[str, ...], real: type
    ) -> RewardQueue:
        pull = _get_pull_layout(width, terms, real)
        boundaries = 1 << (int(self.delays[-1]) // self.batch + 1).bit_length()
        buckets = np.zeros((blocks, boundaries), _BUCKET)
        pulls = allocate_records((blocks, self.max_pending), pull)
        return RewardQueue(self.batch, self.delays, pulls, buckets)

    @staticmethod
    def on_pull(policy: Record, arm: Record, run: Record, reward: float) -> None:
        apply_reward(policy, arm, run, reward)

    @staticmethod
    def deliver_rewards(
        policy: Record, runs: Record, arms: Record, queue: RewardQueue, block: int
    ) -> None:
        for lane in range(len(runs.choice)):
            run = at(runs, lane)
            Policy.remember(policy, runs, arms, lane, run.choice, run.reward)


class FixedDelayFeedback(Feedback):
    """All rewards have the same delay, so the update is vectorised across runs."""

    is_delayed = True

    def __init__(self, batch: int, delay: int | Delay, steps: int) -> None:
        self.batch, self.delay, self.steps = batch, delay, steps
        self.max_pending = min(int(self.delays[-1]) + batch, steps)
        if self.max_pending > MAX_PENDING:
            raise InputError(
                f"leave up to {self.max_pending:,} rewards pending, and the limit is "
                f"{MAX_PENDING:,}; lower batch, delay or steps",
                "batch and delay",
            )

    @cached_property
    def delays(self) -> Any:
        count = 2**QUANTILE_BITS
        if isinstance(self.delay, Delay):
            durations = self.delay.invert_cdf((np.arange(count) + 0.5) / count)
        else:
            durations = np.array([self.delay])
        return np.minimum(durations, self.steps).round().astype(np.int64)

    @staticmethod
    def on_pull(policy: Record, arm: Record, run: Record, reward: float) -> None:
        arm.total_with_pending += reward
        Policy.refresh(policy, arm, run)

    @staticmethod
    def deliver_rewards(
        policy: Record, runs: Record, arms: Record, queue: RewardQueue, block: int
    ) -> None:
        pulls, pull_count = queue.pulls[block], runs.step + 1
        _store_pulls(runs, pulls[runs.step % len(pulls)])
        if pull_count % queue.batch == 0:
            due = pull_count - queue.delays[0]
            for step in range(max(due - queue.batch, 0), due):
                _learn_in_all_lanes(policy, runs, arms, pulls[step % len(pulls)])
            _restore_pulls(runs, pulls[runs.step % len(pulls)])


class RandomDelayFeedback(FixedDelayFeedback):
    """Each boundary has a bucket: a linked list of the pulls, of any run, that are due there."""

    @staticmethod
    def deliver_rewards(
        policy: Record, runs: Record, arms: Record, queue: RewardQueue, block: int
    ) -> None:
        pulls, buckets, width = queue.pulls[block], get_rows(queue.buckets, block), len(runs.choice)
        ring_index, bucket_mask = runs.step % len(pulls), queue.buckets.shape[1] - 1
        _store_pulls(runs, pulls[ring_index])
        _assign_boundaries(runs, queue)
        for lane in range(width):
            bucket = buckets[at(runs, lane).due_boundary & bucket_mask]
            number = ring_index * width + lane + 1
            if bucket.first:
                _get_pull(pulls, bucket.last, width).next_pull = number
            else:
                bucket.first = number
            bucket.last = number
        if (runs.step + 1) % queue.batch == 0:
            bucket = buckets[(runs.step + 1) // queue.batch & bucket_mask]
            while bucket.first:
                pull = _get_pull(pulls, bucket.first, width)
                apply_delayed_reward(policy, runs, arms, (bucket.first - 1) % width, pull)
                bucket.first = pull.next_pull


@cache
def _get_pull_layout(width: int, terms: tuple[str, ...], real: type) -> Any:
    fields = {"arm": int32, "next_pull": uint32, "pending_reward": float}
    return create_layout(width, fields | dict.fromkeys(terms, real))


def _store_pulls(runs: Record, pulls: Record) -> None:
    for lane in lanes(runs):
        run, pull = at(runs, lane), at(pulls, lane)
        copy_fields(run, pull, True, "")
        pull.arm, pull.pending_reward, pull.next_pull = run.choice, run.reward, 0


def _restore_pulls(runs: Record, pulls: Record) -> None:
    for lane in lanes(runs):
        run, pull = at(runs, lane), at(pulls, lane)
        copy_fields(pull, run, True, "")
        run.choice = pull.arm


def _learn_in_all_lanes(policy: Record, runs: Record, arms: Record, pulls: Record) -> None:
    _restore_pulls(runs, pulls)
    gather_pulled_arm(runs, arms)
    for lane in lanes(runs):
        run = at(runs, lane)
        run.pulled.seen += 1
        apply_reward(policy, run.pulled, run, at(pulls, lane).pending_reward)
    scatter_pulled_arm(runs, arms)
    for lane in range(len(runs.choice)):
        pull = at(pulls, lane)
        Policy.remember(policy, runs, arms, lane, pull.arm, pull.pending_reward)


def _assign_boundaries(runs: Record, queue: RewardQueue) -> None:
    for lane in lanes(runs):
        run = at(runs, lane)
        run.due_boundary = draw_due_boundary(run, queue)


def draw_due_boundary(run: Record, queue: RewardQueue) -> Any:
    """Return the index of the batch boundary at which this step's reward is observed."""
    quantile = uint64(next_uint32(run.delay_rng)) & uint64(len(queue.delays) - 1)
    return np.int64(np.ceil((run.step + 1 + queue.delays[quantile]) / queue.batch))


def _get_pull(pulls: Record, number: Any, width: int) -> Record:
    return at(pulls[uint64(number - 1) // uint64(width)], uint64(number - 1) % uint64(width))


def create_feedback(batch: int | None, delay: int | Delay | None, steps: int) -> Feedback:
    if not delay and batch in (None, 1):
        return Feedback()
    feedback_class = RandomDelayFeedback if isinstance(delay, Delay) else FixedDelayFeedback
    return feedback_class(batch or 1, delay or 0, steps)
