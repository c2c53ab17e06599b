"""One run that calls Python at every step, for a stepped environment or a Python agent."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from tameshi.core.errors import InputError
from tameshi.engine.isolation.probe import Trial, diagnose_seeding
from tameshi.engine.isolation.rollback import roll_back_writes
from tameshi.engine.jit.compiler import bind_arguments, compile_kernel
from tameshi.engine.rng.streams import Purpose, generate_keyed_bits
from tameshi.mdp.kernel import apply_action
from tameshi.mdp.model import BoolArray, FloatArray, maximize_over_actions
from tameshi.mdp.python_learner import AgentDriver, ProxyLearner
from tameshi.mdp.recording import Recorder
from tameshi.mdp.state import LearnerState

if TYPE_CHECKING:
    from tameshi.mdp.batch import Batch

_STEPS_PER_REPORT = 2000
_PROBE_STEPS = 50


class InterpretedRun:
    """A Python agent on a tabular model. `SteppedRun` extends this to an environment."""

    def __init__(self, batch: Batch, learner_state: LearnerState, recorder: Recorder) -> None:
        self.batch, self.learner_state, self.recorder = batch, learner_state, recorder
        self.driver: AgentDriver | None = None
        if batch.python_learner:
            seed = self.derive_seed(Purpose.AGENT)
            self.driver = AgentDriver(batch.python_learner, batch.problem.spaces, seed)
        self.agent_q: FloatArray | None = None  # [pair], at the latest snapshot
        self._snapshot_count = 0

    def derive_seed(self, purpose: Purpose) -> int:
        return int(
            generate_keyed_bits(self.batch.seed, purpose, np.asarray(self.batch.runs), 1)[0, 0]
        )

    def run_episodes(self) -> Iterator[None]:
        """Yields at intervals, outside `activate`."""
        steps, step_count = self.generate_steps(), _STEPS_PER_REPORT
        while step_count == _STEPS_PER_REPORT:
            with self.activate():
                step_count = sum(1 for _ in islice(steps, _STEPS_PER_REPORT))
            yield

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Install the random state of the run's Python code."""
        with self.driver.activate() if self.driver else nullcontext():
            yield

    def generate_steps(self) -> Iterator[int]:
        """Compile the kernel, and return an iterator that executes and identifies each action."""
        arrays = self.learner_state, self.batch.model, self.recorder
        pair_actions = self.batch.problem.spaces.pair_action
        call_kernel = bind_arguments(
            compile_kernel(apply_action, ProxyLearner), (*arrays, pair_actions), (0,)
        )
        return self._step_model(call_kernel)

    def _step_model(self, call_kernel: Any) -> Iterator[int]:
        episode, action = self.learner_state.runs["episode"], -1
        episodes = self.learner_state.constants["episodes"]
        while episode[0] < episodes[0]:
            yield (action := self.call_agent(*call_kernel(action)))

    def call_agent(self, state: int, reward: float, done: bool, is_last: bool) -> int:
        """Pass an observation that the kernel has processed to the agent, and return its action."""
        assert self.driver
        action = self.driver.process_observation(state, reward, done, is_last)
        if is_last and self.learner_state.runs["snapshot_index"][0] > self._snapshot_count:
            self._record_agent_values(self.driver)
        return action

    def get_reported_pairs(self) -> BoolArray:
        """[pair]: whether it counts towards its state's reported value."""
        return np.ones(len(self.batch.problem.spaces.pair_state), bool)

    def summarize_masks(self) -> dict[str, Any]:
        return {}

    def close(self) -> None:
        pass

    def _record_agent_values(self, driver: AgentDriver) -> None:
        """Overwrite the snapshot that the kernel took of the proxy. A batch has only this run."""
        recorder, is_reported = self.recorder, self.get_reported_pairs()
        self.agent_q = driver.read_q(is_reported)
        reported_q = np.where(is_reported, self.agent_q, -np.inf)
        values = maximize_over_actions(reported_q, self.batch.problem.spaces.pair_state)
        squared_error = recorder.reference["weight"] @ (values - recorder.reference["value"]) ** 2
        recorder.values["mean"][self._snapshot_count] = values
        recorder.errors["mean"][self._snapshot_count] = np.sqrt(squared_error)
        self._snapshot_count += 1


def check_agent_seeding(batch: Batch) -> None:
    """Raise unless the seed determines all the randomness of the batch's Python agent."""

    def run_trial(seed: int) -> Trial:
        trial, reseeded = Trial(), replace(batch, seed=seed)
        run = reseeded.create_interpreted_run(*reseeded.create_state())
        assert run.driver
        steps = run.generate_steps()
        with closing(run), run.activate():
            trial.trajectory = list(islice(steps, _PROBE_STEPS))
            trial.record_generators(run.driver.agent, "get_action() or update()")
        return trial

    learner, environment = batch.python_learner, getattr(batch.problem, "sample_env", None)
    assert learner
    with roll_back_writes(type(learner).agent_factory, *vars(learner).values(), environment):
        diagnosis = diagnose_seeding(run_trial)
    if diagnosis:
        raise InputError(f"the agent {diagnosis}", learner.kind)
