"""Give each run its own state for every random generator that user code can reach."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tameshi.engine.isolation.references import walk_references

GLOBAL_GENERATORS = {
    "random": vars(random)["_inst"],
    "numpy.random": vars(np.random.mtrand)["_rand"],
}
_GENERATOR_TYPES = (np.random.BitGenerator, np.random.RandomState, random.Random)
_UNUSED_MT_POSITION = 624  # a Mersenne Twister's position between seeding and its first draw
_NESTED_INDEX = 2**16  # above the index of any direct attribute


def find_generators(*roots: Any) -> list[Any]:
    """All but the global ones. A NumPy `Generator` is represented by its bit generator."""
    generators: list[Any] = []
    excluded = {*map(id, GLOBAL_GENERATORS.values()), id(np.random.get_bit_generator())}
    for value in walk_references(*roots):
        kind = type(value)
        _create_lazy_generator(value)
        if not issubclass(kind, _GENERATOR_TYPES) or issubclass(kind, random.SystemRandom):
            continue
        if id(value) not in excluded:
            generators.append(value)
        if isinstance(value, np.random.RandomState):
            excluded.add(id(value._bit_generator))
    return generators


def _create_lazy_generator(value: Any) -> None:
    """Gymnasium's spaces and environments would otherwise create an unseeded one on first use."""
    if not (gymnasium := sys.modules.get("gymnasium")):
        return
    if issubclass(type(value), gymnasium.Env):
        _ = value.unwrapped.np_random
    elif issubclass(type(value), gymnasium.Space) and value._np_random is None:
        value._np_random = np.random.default_rng()  # `np_random` would also reseed the subspaces


def get_state(generator: Any) -> Any:
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    if isinstance(generator, random.Random):
        return generator.getstate()
    return generator.__getstate__()  # includes the seed sequence, which `spawn` uses


def is_unused(generator: Any) -> bool:
    """Whether nothing has been drawn since its owner seeded it."""
    if isinstance(generator, random.Random):
        return bool(generator.getstate()[1][-1] == _UNUSED_MT_POSITION)
    if isinstance(generator, np.random.RandomState):
        generator = generator._bit_generator
    if generator.seed_seq is None:  # legacy seeding
        return bool(generator.state["state"]["pos"] == _UNUSED_MT_POSITION)
    return repr(generator.state) == repr(type(generator)(generator.seed_seq).state)


def seed_generators(root: Any, generators: list[Any], seed: int) -> None:
    """Seed `generators` in place, so that aliases and bound methods follow."""
    # A direct attribute is keyed by its index, so it is independent of what else is reachable.
    indices = {
        id(value.bit_generator if isinstance(value, np.random.Generator) else value): index
        for index, value in enumerate(getattr(root, "__dict__", {}).values())
    }
    for nested_index, generator in enumerate(generators, _NESTED_INDEX):
        entropy = [seed, indices.get(id(generator), nested_index)]
        if isinstance(generator, np.random.BitGenerator):
            _set_state(generator, get_state(type(generator)(entropy)))
        else:
            generator.seed(int(np.random.default_rng(entropy).integers(2**32)))


class RunGenerators:
    """One run's states of the generators reachable from `root`.

    The states are installed only within `activate`, because a generator in a class attribute, a
    module global or a closure is shared with other runs and with the caller.
    """

    def __init__(self, root: Any, seed: int) -> None:
        self._generators = find_generators(root)
        self._states = list(map(get_state, self._generators))
        with self.activate():
            seed_generators(root, self._generators, seed)

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Requires `isolate_random_state`, which excludes other threads."""
        self._swap_states()
        try:
            yield
        finally:
            self._swap_states()

    def _swap_states(self) -> None:
        incoming, self._states = self._states, list(map(get_state, self._generators))
        for generator, state in zip(self._generators, incoming, strict=True):
            _set_state(generator, state)


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    elif isinstance(generator, random.Random):
        generator.setstate(state)
    else:
        generator.__setstate__(state)
