"""The statistics that the kernel records. Their size does not grow with runs × episodes."""

import math
from typing import Any, NamedTuple

import numpy as np

from tameshi.engine.execution.moments import add_sample
from tameshi.engine.execution.step_grids import compute_window_ends, create_step_grid
from tameshi.engine.jit.lanes import Record
from tameshi.engine.jit.record_tables import create_table, get_rows
from tameshi.mdp.learner import AgentState, Learner
from tameshi.mdp.model import IntArray

TRANSCRIPT_EPISODES = 5  # a transcript has this many episodes from each end of the first run
TRANSCRIPT_STEPS = 200

_MOMENTS = dict.fromkeys(("count", "mean", "squares"), np.float64)


class EpisodeGrids(NamedTuple):
    episode: IntArray  # the end of each window of episodes, within which returns are averaged
    value_episode: IntArray  # the episodes after which there is a snapshot of the values

    @classmethod
    def create(cls, episodes: int, state_count: int) -> EpisodeGrids:
        # A snapshot costs about one step for each state.
        points = min(max(20_000 // state_count, 6), 240)
        return cls(
            compute_window_ends(episodes), create_step_grid(episodes, points, dense=points // 8)
        )


class Recorder(NamedTuple):
    """The output arrays of a batch of runs."""

    returns: Record  # [window]: moments, its `end` episode and its `length`
    errors: Record  # [snapshot]: moments, and its `episode`
    values: Record  # [snapshot, state]: moments
    reference: Record  # [state]: its exact `value`, and its `weight` in the mean squared error
    transcript_episodes: Record  # [row]
    transcript_steps: Record  # [row, step]

    @classmethod
    def create(cls, grids: EpisodeGrids, reference: Record) -> Recorder:
        ends, snapshots, row_count = grids.episode, grids.value_episode, 2 * TRANSCRIPT_EPISODES
        return cls(
            create_table(len(ends), end=ends, length=np.diff(ends, prepend=0), **_MOMENTS),
            create_table(len(snapshots), episode=snapshots, **_MOMENTS),
            create_table((len(snapshots), len(reference)), **_MOMENTS),
            reference,
            # These fields are named after the dataset's `told_*` and `move_*` variables.
            create_table(row_count, episode=int, steps=int, done=int, earned=float, total=float),
            create_table((row_count, TRANSCRIPT_STEPS), pair=int, next=int, reward=float),
        )


def select_transcript_row(learner: Any, run: Learner.Run) -> None:
    """Set the transcript row of the episode that is starting, or -1 if it has none."""
    row_from_end = run.episode - learner.episodes + 2 * TRANSCRIPT_EPISODES
    late_row = row_from_end if row_from_end >= TRANSCRIPT_EPISODES else -1
    run.transcript_row = (
        (run.episode if run.episode < TRANSCRIPT_EPISODES else late_row)
        if run.has_transcript
        else -1
    )


def record_transcript_step(
    recorder: Recorder, run: Learner.Run, observation: int, reward: float, done: bool
) -> None:
    if run.step < TRANSCRIPT_STEPS:
        step = get_rows(recorder.transcript_steps)[run.transcript_row * TRANSCRIPT_STEPS + run.step]
        step.pair, step.next, step.reward = run.pair, observation, reward
    row = get_rows(recorder.transcript_episodes)[run.transcript_row]
    row.episode, row.steps, row.done = run.episode + 1, run.step + 1, done
    row.earned, row.total = run.episode_return, run.total_return + run.episode_return


def record_episode(learner: Any, agent: AgentState, recorder: Recorder) -> None:
    """Record the statistics that are due after `run.episode` episodes."""
    run = agent.run
    run.total_return += run.episode_return
    run.window_return += run.episode_return
    if run.episode > learner.episodes - learner.final_episode_count:
        run.final_return += run.episode_return

    window = get_rows(recorder.returns)[run.window_index]
    if run.episode == window.end:
        add_sample(window, run.window_return / window.length)
        run.window_return = 0
        run.window_index += 1

    snapshot = get_rows(recorder.errors)[run.snapshot_index]
    if run.episode == snapshot.episode:
        state_count, squared_error = len(recorder.reference), 0.0
        for state in range(state_count):
            value = Learner.get_reported_value(learner, agent, state)
            exact = get_rows(recorder.reference)[state]
            add_sample(get_rows(recorder.values)[run.snapshot_index * state_count + state], value)
            squared_error += exact.weight * (value - exact.value) ** 2
        add_sample(snapshot, math.sqrt(squared_error))
        run.snapshot_index += 1
