"""Random streams, one for each run and purpose: xoshiro128++ in lanes, SplitMix64 for one run.

A stream depends only on the seed, the run's number and its purpose, so a run's numbers do not
change with the workers, the other runs or the other policies.
"""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy import float64, uint32, uint64
from numpy.typing import NDArray

from tameshi.engine.jit.compiler import compile_kernel
from tameshi.engine.jit.lanes import Record, create_layout
from tameshi.engine.jit.vector_math import reinterpret

STATE_WORDS = ("s0", "s1", "s2", "s3")
_ONE_BITS = float64(1).view(uint64)
GOLDEN_GAMMA = uint64(0x9E3779B97F4A7C15)


class Purpose(IntEnum):
    """What a stream is used for. Renumbering these would change every result."""

    PROBLEM = 1
    REWARDS = 2
    POLICY = 3
    AGENT = 4
    TRANSITIONS = 5
    LEARNER = 6
    DRIFT = 7
    DELAY = 8
    PRIOR = 9
    THINNING = 10
    SEARCH = 11
    MOVES = 12


def generate_keyed_bits(seed: int, purpose: Purpose, runs: NDArray[Any], count: int) -> Any:
    """Return `count` 64-bit words for each run, on a new last axis: SplitMix64 from its key."""
    words = np.empty((runs.size, count), uint64)
    compile_kernel(_fill_words)(words, uint64(seed), uint64(purpose), runs.astype(uint64).ravel())
    return words.reshape(*runs.shape, count)


def _fill_words(words: Any, seed: Any, purpose: Any, runs: Any) -> None:
    key = mix_bits(mix_bits(seed) + purpose)
    for row in range(len(runs)):
        counter = mix_bits(key + runs[row] * GOLDEN_GAMMA)
        for column in range(words.shape[1]):
            counter += GOLDEN_GAMMA
            words[row, column] = mix_bits(counter)


def generate_keyed_uniforms(seed: int, purpose: Purpose, runs: NDArray[Any], count: int) -> Any:
    """Like `generate_keyed_bits`, as numbers strictly between 0 and 1."""
    return ((generate_keyed_bits(seed, purpose, runs, count) >> uint64(12)) + 0.5) * 2.0**-52


def mix_bits(z: Any) -> Any:
    """The output function of SplitMix64."""
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return z ^ (z >> uint64(31))


def create_stream_layout(width: int) -> np.dtype[np.void]:
    return create_layout(width, dict.fromkeys(STATE_WORDS, uint32))


def seed_streams(streams: Record, seed: int, purpose: Purpose, runs: NDArray[Any]) -> None:
    """Start each lane's stream from the index of the run that the lane holds."""
    words = generate_keyed_bits(seed, purpose, runs, 2).view(uint32)
    for index, name in enumerate(STATE_WORDS):
        streams[name] = words[..., index]


def next_uint32(rng: Record) -> Any:
    """The next 32 random bits (Blackman and Vigna's xoshiro128++)."""
    s0, s1 = rng.s0, rng.s1
    s2, s3 = uint32(rng.s2 ^ s0), uint32(rng.s3 ^ s1)
    total = uint32(s0 + rng.s3)
    rng.s0 = s0 ^ s3
    rng.s1 = s1 ^ s2
    rng.s2 = s2 ^ (s1 << 9)
    rng.s3 = uint32(s3 << 11) | uint32(s3 >> 21)
    return uint32(uint32(uint32(total << 7) | uint32(total >> 25)) + s0)


def uniform(rng: Record) -> Any:
    """Uniform on [0, 1) with 52 bits, so that a probability of 10⁻¹² is representable."""
    return _combine_words(next_uint32(rng), rng.s2)


def _combine_words(high: Any, low: Any) -> Any:
    """Combine two 32-bit words into a number in [0, 1)."""
    return reinterpret(_ONE_BITS | (uint64(high) << uint64(20)) | uint64(low >> 12), float64) - 1


def next_uint64(stream: Record) -> Any:
    """The next 64 bits of a stream whose state is a `counter` from `generate_keyed_bits`."""
    stream.counter += GOLDEN_GAMMA
    return mix_bits(stream.counter)


def next_double(stream: Record) -> float:
    """Uniform on [0, 1), with 52 bits."""
    return float(reinterpret(_ONE_BITS | (next_uint64(stream) >> uint64(12)), float64) - 1)


def scale_to_range(random_bits: Any, limit: Any) -> Any:
    """Map 32 random bits to a uniform integer from 0 to limit - 1."""
    return uint32((uint64(random_bits) * uint64(uint32(limit))) >> uint64(32))
