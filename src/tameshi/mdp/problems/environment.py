"""Gymnasium environments with discrete spaces."""

import dataclasses
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from tameshi.core.errors import InputError, suggest_choice
from tameshi.engine.isolation.copying import copy_isolated
from tameshi.engine.isolation.generators import RunGenerators
from tameshi.engine.isolation.global_generators import isolate_random_state, seed_globals
from tameshi.engine.isolation.rollback import roll_back_writes
from tameshi.mdp.enumeration import MAX_OUTCOMES, format_label
from tameshi.mdp.model import GridMap, Model, Spaces
from tameshi.mdp.problem import MDP, Outcome

if TYPE_CHECKING:
    from tameshi.mdp.seeding import Seeding

_TOY_TEXT = "gymnasium.envs.toy_text"
_VERIFIED_OPTIONS = {  # the tests compare each table with its `step`, under these options
    f"{_TOY_TEXT}.frozen_lake.FrozenLakeEnv": {
        *("desc", "map_name", "is_slippery", "success_rate", "reward_schedule")
    },
    f"{_TOY_TEXT}.cliffwalking.CliffWalkingEnv": {"is_slippery"},
    f"{_TOY_TEXT}.taxi.TaxiEnv": {"is_rainy", "rainy_probability"},
}
_TRANSPARENT_WRAPPERS = {
    f"gymnasium.wrappers.common.{name}"
    for name in ("TimeLimit", "OrderEnforcing", "PassiveEnvChecker")
}
_LAKE_MOVES = {"0": (0, -1), "1": (1, 0), "2": (0, 1), "3": (-1, 0)}
_CLIFF_MOVES = {"0": (-1, 0), "1": (0, 1), "2": (1, 0), "3": (0, -1)}


class Gymnasium(MDP):
    """A Gymnasium environment: compiled if its transition table is verified, and else stepped."""

    id: Any = Field(description='a registered name, such as "FrozenLake-v1"; or an environment')
    options: dict[str, Any] = Field(default={}, description="passed to gymnasium.make")
    action_mask: bool | None = Field(
        default=None,
        description='whether info["action_mask"] restricts actions; if unset, yes except in Taxi',
    )

    @classmethod
    def get_parameter_names(cls) -> tuple[str, ...]:  # type: ignore[override]
        """`action_mask` is last, so that `discount` and `max_steps` keep their positions."""
        return tuple(sorted(super().get_parameter_names(), key=lambda name: name == "action_mask"))

    def make_env(self, seed: int = 0) -> Any:
        """A new environment, which shares no instance state. `seed` is for its constructor."""
        import gymnasium  # slow to import

        with isolate_random_state():
            seed_globals(seed)
            if not isinstance(self.id, gymnasium.Env):
                return self._make_registered(seed)
            if self.options:
                raise InputError("require a registered id, not an instance", "problem.options")
            try:
                return copy_isolated(self.id)
            except Exception as error:
                raise InputError(
                    f"the environment cannot be copied for each run ({error!r}); "
                    "register it with gymnasium.register, and give its name",
                    "problem.id",
                ) from error

    def _make_registered(self, seed: int) -> Any:
        import gymnasium
        from gymnasium.envs.registration import load_env_creator

        self._check_name([name for name in gymnasium.registry if not name.startswith("GymV")])
        limit: Any = {"max_episode_steps": self.max_steps} if self.max_steps else {}
        spec = gymnasium.registry[self.id]
        try:
            with warnings.catch_warnings(action="ignore"):
                creator: Any = spec.entry_point
                creator = load_env_creator(creator) if isinstance(creator, str) else creator
                options = copy_isolated(spec.kwargs | self.options)
                with RunGenerators((creator, options), seed).activate():
                    return gymnasium.make(
                        self.id, **options | limit | {"disable_env_checker": True}
                    )
        except Exception as error:
            reason = str(error).partition(" was raised from")[0]
            raise InputError(
                f"Gymnasium cannot make {self.id} ({type(error).__name__}: {reason})",
                "problem.options" if self.options else "problem.id",
            ) from error

    @cached_property
    def seeding(self) -> Seeding:
        """How to seed a stepped run. Raises if no way makes runs repeatable and independent."""
        from tameshi.mdp.seeding import choose_seeding

        with isolate_random_state(), roll_back_writes(self.sample_env):
            return choose_seeding(self)

    @cached_property
    def _uses_masks(self) -> bool:
        if self.action_mask is not None:
            return self.action_mask
        # Taxi's mask is advisory: the masked actions are part of the published problem.
        method = getattr(self.sample_env.unwrapped, "action_mask", None)
        return _get_defining_module(method) != f"{_TOY_TEXT}.taxi"

    def get_mask(self, info: Any) -> Any:
        """The action mask to respect, from the `info` of a reset or a step; or None."""
        return info.get("action_mask") if info and self._uses_masks else None

    def _check_name(self, registered: list[str]) -> None:
        """`gymnasium.make` imports the module in an id such as "os:x", and GymV* forward an id."""
        if self.id not in registered:
            other_versions = [
                name for name in registered if _strip_version(name) == _strip_version(self.id)
            ]
            hint = (
                f"did you mean {other_versions[-1]!r}?"
                if other_versions
                else suggest_choice(self.id, registered)
            )
            raise InputError(f"{self.id!r} is not registered; {hint}", "problem.id")
        if "render_mode" in self.options:
            raise InputError("is not supported; remove it", "problem.options.render_mode")
        if self.options.get("map_name", "") is None and self.options.get("desc") is None:
            raise InputError(
                "would generate a different map for each run; give desc", "problem.options.map_name"
            )

    @cached_property
    def sample_env(self) -> Any:
        """An instance for inspection. No run uses it."""
        return self.make_env()

    @cached_property
    def step_limit(self) -> int | None:
        limits = [vars(each).get("_max_episode_steps") for each in _iterate_layers(self.sample_env)]
        return min(filter(None, [self.max_steps, *limits]), default=None)

    @cached_property
    def spaces(self) -> Spaces:
        if self._has_verified_table():
            return _sort_actions(self._enumerate_model())
        state_count, action_count = len(self.observations), len(self.actions)
        if state_count * action_count > MAX_OUTCOMES:
            raise InputError(f"has over {MAX_OUTCOMES:,} state-action pairs", "problem.id")
        pair_indices = np.divmod(np.arange(state_count * action_count), action_count)
        state_labels, action_labels = [
            [format_label(each) for each in space] for space in (self.observations, self.actions)
        ]
        return Spaces(state_labels, [], action_labels, pair_indices[0], pair_indices[1], None)

    @cached_property
    def observations(self) -> list[Any]:
        return self._enumerate_space("observation")

    @cached_property
    def actions(self) -> list[Any]:
        return self._enumerate_space("action")

    def _enumerate_space(self, noun: str) -> list[Any]:
        from tameshi.mdp.gym_spaces import enumerate_space

        return enumerate_space(getattr(self.sample_env, f"{noun}_space"), f"{noun}s")

    def _has_verified_table(self) -> bool:
        *wrappers, base_env = layers = list(_iterate_layers(self.sample_env))
        arguments = getattr(base_env.spec, "kwargs", {})
        options = {
            name for name, value in arguments.items() if value is not False and value is not None
        }
        return (
            _get_class_name(base_env) in _VERIFIED_OPTIONS
            and options <= _VERIFIED_OPTIONS[_get_class_name(base_env)]
            and not getattr(base_env, "fickle_passenger", False)
            and all(_get_class_name(wrapper) in _TRANSPARENT_WRAPPERS for wrapper in wrappers)
            and all(map(_has_original_methods, layers))
            and self._table_matches_spaces()
        )

    def _table_matches_spaces(self) -> bool:
        transitions, actions = self.sample_env.unwrapped.P, set(self.actions)
        return (
            type(transitions) is dict
            and transitions.keys() == set(self.observations)
            and all(type(row) is dict and row.keys() == actions for row in transitions.values())
        )

    def get_declared_states(self) -> list[int]:
        return list(self.sample_env.unwrapped.P)

    def starts(self) -> dict[int, float]:
        return dict(enumerate(self.sample_env.unwrapped.initial_state_distrib))

    def outcomes(self, state: int) -> Iterator[Outcome]:
        base_env = self.sample_env.unwrapped
        is_masked = self._uses_masks and hasattr(base_env, "action_mask")
        mask = base_env.action_mask(state) if is_masked else None
        for action, outcomes in base_env.P[state].items():
            if mask is None or mask[action]:
                for probability, next_state, reward, done in outcomes:
                    yield Outcome(action, int(next_state), probability, reward, done)

    def get_grid_map(self, states: list[int]) -> GridMap | None:
        base_env = self.sample_env.unwrapped
        if type(base_env).__name__ == "FrozenLakeEnv":
            lines, moves = [b"".join(row).decode() for row in base_env.desc], _LAKE_MOVES
        elif type(base_env).__name__ == "CliffWalkingEnv":
            rows, columns = base_env.shape
            lines, moves = ["." * columns] * (rows - 1) + [f"S{'C' * (columns - 2)}G"], _CLIFF_MOVES
        else:
            return None
        if sum(map(len, lines)) != len(states):  # the map was altered without the table
            return None
        return GridMap(lines, [divmod(state, len(lines[0])) for state in states], moves)


def _iterate_layers(env: Any) -> Iterator[Any]:
    while env is not env.unwrapped:
        yield env
        env = env.env
    yield env


def _sort_actions(model: Model) -> Model:
    """Actions are enumerated as they occur, which under a mask is not Gymnasium's order."""
    labels = sorted(model.actions, key=int)
    indices = np.array([labels.index(name) for name in model.actions])
    return dataclasses.replace(model, actions=labels, pair_action=indices[model.pair_action])


def _has_original_methods(layer: Any) -> bool:
    """Whether no method that defines the dynamics was replaced, on the instance or its class."""
    return all(
        name not in vars(layer)
        and _get_defining_module(getattr(type(layer), name)).startswith("gymnasium.")
        for name in ("step", "reset", "action_mask")
        if name in vars(layer) or hasattr(type(layer), name)
    )


def _get_defining_module(function: Any) -> str:
    """Unlike `__module__`, this is not overwritten by `functools.wraps`."""
    return str(getattr(function, "__globals__", {}).get("__name__"))


def _get_class_name(instance: Any) -> str:
    return f"{type(instance).__module__}.{type(instance).__name__}"


def _strip_version(name: Any) -> str:
    return str(name).lower().partition("-v")[0]
