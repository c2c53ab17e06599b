"""Digests that identify a version of this package, or the inputs of a computation."""

import hashlib
import sys
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


@cache
def get_code_digest() -> str:
    """Hash the package's source, since two checkouts may share a version number."""
    files = sorted(Path(__file__).parents[2].rglob("*.py"), key=lambda file: file.parts)
    return hashlib.sha256("".join(file.read_text("utf-8") for file in files).encode()).hexdigest()


@cache
def get_environment_digest() -> str:
    """Hash this package and the versions of the libraries whose arithmetic a result depends on."""
    libraries = map(version, ("llvmlite", "numba", "numpy", "scipy"))
    return hash_values(get_code_digest(), sys.version, *libraries)


def hash_values(*values: object) -> str:
    """A SHA-256 of arrays' layouts and contents, and of the `repr` of other values."""
    digest = hashlib.sha256()
    for value in values:
        if isinstance(value, np.ndarray):
            digest.update(repr((value.dtype, value.shape)).encode())
            for column in _split_fields(value):
                digest.update(np.ascontiguousarray(column))
        else:
            digest.update(f"{value!r}\n".encode())
    return digest.hexdigest()[:32]


def _split_fields(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """The padding between a record's fields may hold anything."""
    if array.dtype.names is None:
        yield array
    for name in array.dtype.names or ():
        yield from _split_fields(array[name])
