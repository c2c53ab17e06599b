"""The unit of work: one learner's batch of runs, which gives mergeable statistics."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from tameshi.core.errors import InputError
from tameshi.engine.execution.batch_statistics import BatchStatistics
from tameshi.engine.execution.jobs import TARGET_BATCH_NANOSECONDS, ResumeState, split_runs
from tameshi.engine.execution.moments import compute_moments
from tameshi.engine.execution.thread_pool import iterate_time_slices
from tameshi.engine.jit.compiler import Kernel
from tameshi.engine.jit.lanes import Record
from tameshi.mdp.control import Control
from tameshi.mdp.interpreted import InterpretedRun, check_agent_seeding
from tameshi.mdp.learner import Learner
from tameshi.mdp.model import Model, create_greedy_policy
from tameshi.mdp.problem import MDP
from tameshi.mdp.problems import Gymnasium
from tameshi.mdp.python_learner import PythonLearner
from tameshi.mdp.recording import EpisodeGrids, Recorder
from tameshi.mdp.state import LearnerState, ModelArrays, count_cells, create_learner_state

_EPISODE_TIMEOUT = 10**6  # steps; it applies only if the problem has no step limit
_MAX_CELLS = 200_000  # keeps a batch's tables to a few megabytes
_INTERPRETER_SLOWDOWN = 1000


@dataclass(frozen=True)
class Batch:
    problem: MDP
    learner: Learner
    python_learner: PythonLearner | None  # if given, `learner` is its proxy
    kernel: Kernel | None  # None if the runs are interpreted
    model: ModelArrays
    reference: Record
    seed: int
    grids: EpisodeGrids
    runs: range

    def execute(self, resume_state: ResumeState) -> Generator[int, None, BatchStatistics]:
        learner_state, recorder = self.create_state()
        mask_sums: dict[str, Any] = {}
        if self.kernel:
            progress = self._run_compiled(self.kernel, learner_state, recorder, resume_state)
        else:
            progress = self._run_interpreted(learner_state, recorder, mask_sums)
        reported_count = 0
        for _ in progress:
            episode_count = int(learner_state.runs["episode"].sum())
            yield episode_count - reported_count
            reported_count = episode_count
        return self._collect_statistics(learner_state, recorder, mask_sums)

    def create_state(self) -> tuple[LearnerState, Recorder]:
        problem, episodes = self.problem, int(self.grids.episode[-1])
        settings = {
            "discount": problem.discount,
            "episodes": episodes,
            "final_episode_count": max(episodes // 10, 1),
            "max_episode_length": problem.step_limit or _EPISODE_TIMEOUT,
            "has_step_limit": bool(problem.step_limit),
            "timeout_state": -1,
        }
        learner_state = create_learner_state(
            self.learner, problem.spaces, settings, self.seed, self.runs
        )
        return learner_state, Recorder.create(self.grids, self.reference)

    def create_interpreted_run(
        self, learner_state: LearnerState, recorder: Recorder
    ) -> InterpretedRun:
        if isinstance(self.problem.spaces, Model):
            return InterpretedRun(self, learner_state, recorder)
        from tameshi.mdp.stepped import SteppedRun  # Gymnasium is slow to import

        return SteppedRun(self, learner_state, recorder)

    def _run_compiled(
        self,
        kernel: Kernel,
        learner_state: LearnerState,
        recorder: Recorder,
        resume_state: ResumeState,
    ) -> Iterator[None]:
        arrays = *learner_state, *(each for each in recorder if each is not recorder.reference)
        resume_state.restore(arrays)  # each run's counters hold its position
        first_run, initial_size = 0, int(1e6 / self.learner.estimate_step_nanoseconds())
        for start, stop in iterate_time_slices(2**62, initial_size):
            first_run = kernel.call(learner_state, self.model, recorder, first_run, stop - start)
            resume_state.save(arrays, first_run)
            yield
            if first_run == len(self.runs):
                self._check_final_state(learner_state)
                return

    def _run_interpreted(
        self, learner_state: LearnerState, recorder: Recorder, mask_sums: dict[str, Any]
    ) -> Iterator[None]:
        if self.python_learner and self.runs.start == 0:
            check_agent_seeding(self)
        with closing(self.create_interpreted_run(learner_state, recorder)) as run:
            yield from run.run_episodes()
        self._check_final_state(learner_state)
        if run.agent_q is not None:
            learner_state.tables["value"] = run.agent_q
        mask_sums |= run.summarize_masks()

    def _check_final_state(self, learner_state: LearnerState) -> None:
        kind = (self.python_learner or self.learner).kind
        if (state := learner_state.constants["timeout_state"][0]) >= 0:
            raise InputError(
                f"is required: an episode of {kind} had not ended after "
                f"{_EPISODE_TIMEOUT:,} steps, in state {self.problem.spaces.states[state]!r}",
                "problem.max_steps",
            )
        if not (abs(learner_state.tables["value"]) < 1e100).all():
            raise InputError(f"the estimates of {kind} diverged; reduce it", "step_size")

    def _collect_statistics(
        self, learner_state: LearnerState, recorder: Recorder, mask_sums: dict[str, Any]
    ) -> BatchStatistics:
        curves = {
            "episode_return": recorder.returns,
            "error": recorder.errors,
            "value": recorder.values,
        }
        moments = {name: np.stack([each["mean"], each["squares"]]) for name, each in curves.items()}
        sums = mask_sums | {"updates": learner_state.tables["visits"].sum(axis=0)}
        if isinstance(self.learner, Control):
            q, pair_state = learner_state.tables["value"], self.problem.spaces.pair_state
            moments["action_value"] = compute_moments(q)
            sums["updates"] = np.bincount(pair_state, sums["updates"])
            sums["action_share"] = create_greedy_policy(q, pair_state).sum(axis=0)
        final_episode_count = learner_state.constants["final_episode_count"][0]
        transcript_count = int(self.runs.start == 0)
        by_run = {
            "run_final_return": [learner_state.runs["final_return"] / final_episode_count],
            "transcript_episodes": [recorder.transcript_episodes[None][:transcript_count]],
            "transcript_steps": [recorder.transcript_steps[None][:transcript_count]],
        }
        return BatchStatistics(self.runs, moments, sums, by_run)


def plan_batches(
    learner: Learner, problem: MDP, grids: EpisodeGrids, run_count: int, interpreted: bool
) -> Iterator[tuple[range, int]]:
    """Split the runs into batches, whose bounds depend on neither the workers nor `run_count`."""
    if isinstance(problem, Gymnasium) and not isinstance(problem.spaces, Model):
        _ = problem.seeding  # probe once here, and not again on each worker of a cluster
    state_count = len(problem.spaces.states)
    episode_length = min(problem.step_limit or np.inf, 2 * state_count**0.5)  # a rough estimate
    step_count = int(grids.episode[-1]) * episode_length
    snapshot_nanoseconds = 2 * state_count * len(grids.value_episode)
    nanoseconds = step_count * learner.estimate_step_nanoseconds() + snapshot_nanoseconds
    if interpreted:
        return split_runs(range(run_count), 1, _INTERPRETER_SLOWDOWN * nanoseconds)
    size = min(
        TARGET_BATCH_NANOSECONDS / nanoseconds, _MAX_CELLS / count_cells(learner, problem.spaces)
    )
    return split_runs(range(run_count), int(min(max(size, 1), 8192)), nanoseconds)
