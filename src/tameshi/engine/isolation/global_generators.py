"""Users' Python often draws from the global generators. We seed them, and then put them back."""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from tameshi.core.errors import InputError

# Reentrant, because an agent or an environment may itself run a simulation.
_GLOBAL_GENERATOR_LOCK = threading.RLock()
_lock_owners: list[int] = []  # the owning thread's id, once for each level of nesting
_DEADLOCK_TIMEOUT = 60.0  # seconds
_entropy: Iterator[int] = iter(())


def seed_globals(seed: int) -> None:
    global _entropy
    _entropy = _generate_entropy(seed)
    random.seed(seed)
    np.random.seed([seed % 2**32, (seed >> 32) % 2**32])


@contextmanager
def isolate_random_state() -> Iterator[None]:
    """Exclusive use of the global generators. Do not yield from a generator while holding it."""
    global _entropy
    with _lock_global_generators():
        python, numpy, entropy = random.getstate(), np.random.get_state(), _entropy
        seeding = vars(np.random.bit_generator)
        randbits, seeding["randbits"] = seeding["randbits"], _draw_entropy
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)
            seeding["randbits"], _entropy = randbits, entropy


def _generate_entropy(seed: int) -> Iterator[int]:
    generator = random.Random(f"entropy {seed}")
    while True:
        yield generator.getrandbits(128)


def _draw_entropy(bit_count: int) -> int:
    """Replaces NumPy's source of seeds, so that the run's seed determines `default_rng()`."""
    seeded = next(_entropy, None) if threading.get_ident() in _lock_owners else None
    return random.SystemRandom().getrandbits(bit_count) if seeded is None else seeded


@contextmanager
def _lock_global_generators() -> Iterator[None]:
    previous_frame = None
    while not _GLOBAL_GENERATOR_LOCK.acquire(timeout=_DEADLOCK_TIMEOUT):
        # An owner that stays in one blocking call is probably waiting for this thread.
        frame = sys._current_frames().get(next(iter(_lock_owners), 0))
        if frame and frame is previous_frame and frame.f_code.co_filename == threading.__file__:
            raise InputError(
                "deadlock: a Python agent or environment is waiting for another thread, which "
                "needs the global random generators to simulate; call Tameshi from the agent's "
                "own thread, or from another process"
            )
        previous_frame = frame
    _lock_owners.append(threading.get_ident())
    try:
        yield
    finally:
        _lock_owners.pop()
        _GLOBAL_GENERATOR_LOCK.release()
