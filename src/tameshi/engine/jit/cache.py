"""A fault-tolerant version of Numba's disk cache: after any failure the kernel is recompiled."""

from contextlib import suppress
from typing import Any

from numba.core import sigutils
from numba.core.caching import FunctionCache


class _FaultTolerantCache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            overload = super().load_overload(signature, context)
        except Exception:  # unpickling a truncated file can raise anything
            with suppress(OSError):
                self.flush()
            return None
        # Two processes that save at once may give one file name to kernels for different types.
        expected_types, _ = sigutils.normalize_signature(signature)
        return overload if overload and overload.signature.args == tuple(expected_types) else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # such as a full disk
            super().save_overload(signature, compiled)


def enable_disk_cache(kernel: Any) -> None:
    with suppress(RuntimeError):  # no directory is writable
        kernel._cache = _FaultTolerantCache(kernel.py_func)
