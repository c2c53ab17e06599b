"""One run through a Gymnasium environment's own `step`, with the compiled learner in the loop."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from tameshi.core.errors import InputError
from tameshi.engine.jit.compiler import bind_arguments, compile_kernel
from tameshi.engine.rng.streams import Purpose
from tameshi.mdp import gym_spaces
from tameshi.mdp.actions import MaskedActions
from tameshi.mdp.control import Control
from tameshi.mdp.interpreted import InterpretedRun
from tameshi.mdp.kernel import process_observation
from tameshi.mdp.learners import DynaQ
from tameshi.mdp.masked_results import compute_greedy_shares
from tameshi.mdp.masks import MaskTable
from tameshi.mdp.model import BoolArray
from tameshi.mdp.problems import Gymnasium
from tameshi.mdp.recording import Recorder
from tameshi.mdp.seeding import SeededEnvironment
from tameshi.mdp.state import BETWEEN_EPISODES, LearnerState

if TYPE_CHECKING:
    from tameshi.mdp.batch import Batch


class SteppedRun(InterpretedRun):
    def __init__(self, batch: Batch, learner_state: LearnerState, recorder: Recorder) -> None:
        super().__init__(batch, learner_state, recorder)
        assert isinstance(batch.problem, Gymnasium)
        self.problem, seed = batch.problem, self.derive_seed(Purpose.TRANSITIONS)
        self.environment = SeededEnvironment(self.problem, self.problem.seeding, seed)
        self.masks = MaskTable(batch.model, self.environment.env.action_space)

    @contextmanager
    def activate(self) -> Iterator[None]:
        with self.environment.activate(), super().activate():
            yield

    def close(self) -> None:
        self.environment.close()

    def generate_steps(self) -> Iterator[int]:
        # Not part of the generator, so that a compile error is not blamed on the environment.
        kernel = compile_kernel(process_observation, type(self.batch.learner), MaskedActions)
        arrays = self.learner_state, self.masks.model, self.recorder
        return self._step_environment(
            bind_arguments(kernel, arrays, (0, 0, 0, 0.0, False, False)).func
        )

    def _step_environment(self, call_kernel: Any) -> Iterator[int]:
        learner_state, recorder, masks = self.learner_state, self.recorder, self.masks
        problem, env, has_agent = self.problem, self.environment.env, self.driver is not None
        indices = {observation: index for index, observation in enumerate(problem.observations)}
        actions = [gym_spaces.from_member(action, env.action_space) for action in problem.actions]
        get_mask, observe_mask = problem.get_mask, masks.observe_mask
        replays_transitions = isinstance(self.batch.learner, DynaQ)
        current_pair = learner_state.runs["pair"]

        def choose_next_pair(
            observation: Any, reward: float, done: bool, truncated: bool, info: Any
        ) -> Any:
            try:
                state = indices[observation]
            except KeyError, TypeError:
                state = indices.get(gym_spaces.to_member(observation), len(indices))
                if state == len(indices) and not done:
                    raise InputError(
                        f"gave {observation!r}, which is not in its observation_space", "problem"
                    ) from None
            # `view` is the row of `masks.model.states` with the legal actions of this visit.
            view = state if done else observe_mask(state, get_mask(info), truncated)
            # A learner that replays this transition later needs the mask of this visit.
            next_row = view if replays_transitions else state
            pair = call_kernel(
                learner_state, masks.model, recorder, state, view, next_row, reward, done, truncated
            )
            if has_agent:
                action = self.call_agent(state, reward, done, pair == BETWEEN_EPISODES)
                if pair != BETWEEN_EPISODES and masks.is_legal(view, action):
                    pair = current_pair[0] = state * len(actions) + action
            return pair

        episode, episodes = learner_state.runs["episode"], learner_state.constants["episodes"]
        while episode[0] < episodes[0]:
            observation, info = self.environment.reset()
            pair = choose_next_pair(observation, 0.0, False, False, info)
            while pair != BETWEEN_EPISODES:
                observation, reward, done, truncated, info = env.step(actions[pair % len(actions)])
                if not math.isfinite(reward):
                    raise InputError(f"gave the reward {reward}; it should be finite", "problem")
                pair = choose_next_pair(
                    observation, float(reward), bool(done), bool(truncated), info
                )
                yield pair

    def get_reported_pairs(self) -> BoolArray:
        """The pairs that were legal at any visit, and all those of an unvisited state."""
        is_legal, pair_state = self.masks.get_legal_pairs(), self.problem.spaces.pair_state
        return np.asarray(is_legal | (np.bincount(pair_state, is_legal) == 0)[pair_state])

    def summarize_masks(self) -> dict[str, Any]:
        """This run's terms of the sums that `finalize_masked_sums` reads."""
        is_legal = self.masks.get_legal_pairs()
        if isinstance(self.batch.learner, Control):
            q = self.learner_state.tables["value"][0]
            shares = compute_greedy_shares(q, is_legal, self.problem.spaces.pair_state)
        else:
            shares = self.masks.sum_policy()
        return {
            "masked_run_count": np.array([float(self.masks.has_masks)]),
            "legal_run_count": is_legal.astype(float),
            "legal_share": shares,
        }
