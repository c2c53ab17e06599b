"""A kernel returns the correct result even if the compile cache is corrupt or unwritable."""

import errno

import numba
import pytest

from tameshi.engine.jit.cache import enable_disk_cache


def halve(number):
    return number / 2


@pytest.fixture
def create_kernel(monkeypatch, tmp_path):
    """A function that creates the kernel as a new process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def create_kernel():
        enable_disk_cache(kernel := numba.njit(halve))
        return kernel

    return create_kernel


@pytest.mark.parametrize("pattern", ["*.nbc", "*.nbi"])
def test_a_truncated_file_is_recompiled(create_kernel, tmp_path, pattern):
    create_kernel()(3)
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(file.read_bytes()[:60])
    assert create_kernel()(3) == 1.5
    kernel = create_kernel()
    assert kernel(3) == 1.5
    assert kernel.stats.cache_hits


def test_code_for_other_types_under_the_same_name_is_not_run(create_kernel, tmp_path):
    kernel = create_kernel()
    assert (kernel(3), kernel(5.5)) == (1.5, 2.75)
    for_ints, for_floats = sorted(tmp_path.rglob("*.nbc"))
    for_floats.write_bytes(for_ints.read_bytes())
    assert create_kernel()(5.5) == 2.75


def test_a_full_disk_is_not_an_error(create_kernel, monkeypatch):
    def fail(*_arguments):
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.save", fail)
    assert create_kernel()(3) == 1.5
