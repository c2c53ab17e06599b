"""Seed one run of a stepped environment, and find how often that environment needs seeding."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tameshi.core.errors import InputError, format_user_exception
from tameshi.engine.isolation.generators import RunGenerators, find_generators, seed_generators
from tameshi.engine.isolation.global_generators import isolate_random_state, seed_globals
from tameshi.engine.isolation.probe import Trial, diagnose_seeding
from tameshi.mdp import gym_spaces

if TYPE_CHECKING:
    from tameshi.mdp.problems import Gymnasium

_PROBE_EPISODES, _PROBE_EPISODE_STEPS = 8, 25
_CONSTRUCTOR_KEY = 0x5BD1E995 << 32  # so that `step` does not repeat the constructor's draws
_SNAPSHOT_EPISODES = 2  # the first reset, which gets a seed, and one that may not


class Seeding(Enum):
    """In order of increasing cost."""

    FIRST_RESET = auto()  # Gymnasium's convention
    EVERY_RESET = auto()  # for a `reset` that reseeds even when seed is None
    AFTER_EVERY_RESET = auto()  # for a `reset` that makes or seeds a generator regardless of seed


class SeededEnvironment:
    """A new environment, whose generators all derive from `seed`."""

    def __init__(self, problem: Gymnasium, seeding: Seeding, seed: int) -> None:
        with isolate_random_state(), _wrap_environment_errors():
            self.env = problem.make_env(seed ^ _CONSTRUCTOR_KEY)
            self._generators = RunGenerators(self.env, seed)
        self._seeding, self._seed = seeding, seed
        self._episode_seeds = random.Random(f"episode {seed}")
        self._reset_count = self._activation_count = 0

    @contextmanager
    def activate(self) -> Iterator[None]:
        """The environment may be used only within this context."""
        with isolate_random_state(), self._generators.activate(), _wrap_environment_errors():
            seed_globals(self._seed + self._activation_count)
            self._activation_count += 1
            yield

    def reset(self, trial: Trial | None = None) -> tuple[Any, dict[str, Any]]:
        """Start an episode. `trial` records the generators as `reset` left them."""
        if self._seeding is not Seeding.FIRST_RESET:
            observation, info = self.env.reset(seed=self._episode_seeds.getrandbits(32))
        elif self._reset_count:
            observation, info = self.env.reset()
        else:
            try:
                observation, info = self.env.reset(seed=self._seed)
            except ValueError, OverflowError:  # NumPy's legacy generator takes only 32 bits
                observation, info = self.env.reset(seed=self._seed % 2**32)
        if trial:
            trial.record_generators(self.env, "reset()", self._reset_count)
        self._reset_count += 1
        if self._seeding is Seeding.AFTER_EVERY_RESET:
            seed = self._episode_seeds.getrandbits(64)
            seed_globals(seed)
            seed_generators(self.env, find_generators(self.env), seed)
        return observation, info

    def close(self) -> None:
        with self.activate():
            self.env.close()


def choose_seeding(problem: Gymnasium) -> Seeding:
    """The cheapest seeding that gives repeatable, independent runs. Raises if there is none."""
    for seeding in Seeding:
        strict = seeding is not Seeding.AFTER_EVERY_RESET
        if not (diagnosis := diagnose_seeding(partial(_run_trial, problem, seeding), strict)):
            return seeding
    raise InputError(f"the environment {diagnosis}", "problem")


def _run_trial(problem: Gymnasium, seeding: Seeding, seed: int) -> Trial:
    """Run a few short episodes, with the same random legal actions for every seed."""
    trial, action_generator = Trial(), random.Random(0)
    environment = SeededEnvironment(problem, seeding, seed)
    with environment.activate(), environment.env as env:
        for episode in range(_PROBE_EPISODES):
            observation, info = environment.reset(trial if episode < _SNAPSHOT_EPISODES else None)
            trial.trajectory.append(repr(observation))
            for _ in range(_PROBE_EPISODE_STEPS):
                legal: Any = range(len(problem.actions))
                if (mask := problem.get_mask(info)) is not None:
                    legal = np.flatnonzero(gym_spaces.flatten_mask(mask, env.action_space)).tolist()
                if not legal:  # an error that the run itself reports
                    break
                action = gym_spaces.from_member(
                    problem.actions[action_generator.choice(legal)], env.action_space
                )
                observation, reward, terminated, truncated, info = env.step(action)
                trial.trajectory.append(repr((legal, observation, reward, terminated, truncated)))
                if terminated or truncated:
                    break
        trial.record_generators(env, "reset() or step()")
    return trial


@contextmanager
def _wrap_environment_errors() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(format_user_exception(error, "the environment"), "problem") from error
