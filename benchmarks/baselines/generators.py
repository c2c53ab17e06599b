"""One SFC64 `Generator` per thread, which is up to 3 times faster than `np.random.*` in Numba."""

from collections.abc import Sequence
from functools import cache

import numba
from numpy.random import SFC64, Generator


@cache
def get_generators() -> Sequence[Generator]:
    """Cached, so that the warm-up call constructs them and no timed call does."""
    return numba.typed.List([Generator(SFC64(seed)) for seed in range(numba.get_num_threads())])
