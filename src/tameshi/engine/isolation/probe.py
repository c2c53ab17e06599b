"""Detect randomness that a run's seed does not control, by comparing three short trials."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tameshi.engine.isolation.generators import (
    GLOBAL_GENERATORS,
    find_generators,
    get_state,
    is_unused,
)

_SEEDS = (0x2545F491, 0x2545F491, 0x4F6CDD1D)


class _Snapshot(NamedTuple):
    name: str
    location: str
    state: bytes
    is_unused: bool


@dataclass
class Trial:
    """What user code did under one seed."""

    trajectory: list[Any] = field(default_factory=list)
    snapshots: dict[tuple[str, int], _Snapshot] = field(default_factory=dict)

    def record_generators(self, root: Any, location: str, index: int = 0) -> None:
        """Snapshot the generators of `root`. `location` names the method that has just run."""
        owned = [
            (f"its own {type(each).__name__} generator", each) for each in find_generators(root)
        ]
        for number, (name, generator) in enumerate([*GLOBAL_GENERATORS.items(), *owned]):
            state = pickle.dumps(get_state(generator))
            snapshot = _Snapshot(name, location, state, is_unused(generator))
            self.snapshots[f"{location} {index}", number] = snapshot


def diagnose_seeding(run_trial: Callable[[int], Trial], strict: bool = False) -> str | None:
    """Why runs would not be repeatable and independent, or None if they would.

    `strict` also reports generators that the seed does not control but the trials did not use.
    """
    first, repeat, other = map(run_trial, _SEEDS)
    for key, snapshot in first.snapshots.items():
        if snapshot.is_unused and not strict:
            continue
        name, location, state, _ = snapshot
        if key in other.snapshots and other.snapshots[key].state == state:
            return (
                f"seeds {name} with a constant in {location}, so every run would draw the same "
                "numbers; remove that seed, or move it to __init__"
            )
        # An unrelated thread may draw from a global generator, so that alone is no error.
        is_checked = strict or name not in GLOBAL_GENERATORS
        if is_checked and repeat.snapshots.get(key, snapshot).state != state:
            return (
                f"is not repeatable: {location} draws from {name} in a state that the seed does "
                "not determine; create the generator once, in __init__"
            )
    if first.trajectory != repeat.trajectory:
        return (
            "is not repeatable: two trials with the same seed differed. Either its constructor "
            "draws from an unseeded generator (seed it, or pass an instance), or it shares state "
            "between instances (keep state on self), or it uses a source that cannot be seeded, "
            "such as the clock or a temporary generator (draw from one kept on self)"
        )
    return None
