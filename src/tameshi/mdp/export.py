"""Export a tabular model as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from tameshi.engine.rng.categorical import sample_categorical
from tameshi.mdp.model import Model
from tameshi.mdp.state import ModelArrays


class TableEnv(gymnasium.Env[Any, Any]):
    """An observation is an index into `places`: the states, followed by the terminal states.

    An action is an index into `actions`, and `info["action_mask"]` marks the legal ones. An illegal
    action is replaced by the state's first legal action, so the optimal values do not change.
    """

    def __init__(self, model: Model, max_steps: int | None) -> None:
        self.places, self.actions = [*model.states, *model.terminal_states], model.actions
        self.observation_space = gymnasium.spaces.Discrete(len(self.places))
        self.action_space = gymnasium.spaces.Discrete(len(self.actions))
        arguments = {"model": model, "max_steps": max_steps}
        self.spec = EnvSpec("tameshi/Table-v0", f"{__name__}:TableEnv", kwargs=arguments)
        self._model, self._max_steps = model, max_steps
        self._arrays = ModelArrays(
            *(records.view(np.recarray) for records in ModelArrays.from_spaces(model))
        )
        self._state: int | None = None
        self._step_count = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        starts = self._arrays.starts
        self._state = int(
            starts.state[sample_categorical(starts, 0, len(starts), self.np_random.random())]
        )
        self._step_count = 0
        return self._state, self._get_info(self._state)

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        model = self._model
        if self._state is None:
            raise gymnasium.error.ResetNeeded("call reset() to start an episode")
        if not 0 <= action < len(self.actions):
            raise gymnasium.error.InvalidAction(
                f"should be below {len(self.actions)} (got {action})"
            )
        start, stop = model.pair_offsets[self._state : self._state + 2]
        pair = self._arrays.pairs[start + np.argmax(model.pair_action[start:stop] == action)]
        row = sample_categorical(
            self._arrays.outcomes, pair["first"], pair["count"], self.np_random.random()
        )
        observation, reward, done = int(model.next[row]), model.reward[row], bool(model.done[row])
        self._state, self._step_count = None if done else observation, self._step_count + 1
        truncated = not done and self._max_steps is not None and self._step_count >= self._max_steps
        return observation, float(reward), done, truncated, self._get_info(observation)

    def _get_info(self, observation: int) -> dict[str, Any]:
        model, mask = self._model, np.zeros(len(self.actions), np.int8)
        if observation < len(model.states):
            mask[model.pair_action[slice(*model.pair_offsets[observation : observation + 2])]] = 1
        return {"label": self.places[observation], "action_mask": mask}
