"""The netCDF file that stores a result's dataset.

A SHA-256 of the whole file follows the netCDF content, where other netCDF readers ignore it. It is
verified before HDF5 parses anything. Files from 0.1.0 have no checksum, nor do those that
another netCDF writer saved again.
"""

import hashlib
import mmap
import os
import re
from pathlib import Path

import xarray as xr

from tameshi.core.errors import InputError
from tameshi.core.files import check_replaceable, write_atomically

FORMAT = 1
_SIGNATURE = re.compile(rb"\x89HDF.*?tameshi_format", re.DOTALL)
_CHECKSUM_ATTRIBUTE = "tameshi_checksum"  # so that an overwritten trailer is noticed
_TRAILER_PREFIX = b"\ntameshi_sha256="
_TRAILER_SIZE = len(_TRAILER_PREFIX) + 64
_END_ADDRESS_OFFSETS = (40, 44, 28, 28)  # in the HDF5 superblock, by its version in byte 8
_DAMAGED = "is not a result file, or is damaged; restore a copy, or run it again"


def write_dataset(data: xr.Dataset, path: str | os.PathLike[str]) -> None:
    check_replaceable(path, _SIGNATURE.match, "result")
    data = data.assign_attrs({_CHECKSUM_ATTRIBUTE: "sha256, in the last 64 bytes"})
    # Serialized in memory first, since HDF5 crashes if a disk fills under it.
    with (
        data.to_netcdf(engine="h5netcdf") as content,
        write_atomically(path) as temporary,
        temporary.open("wb") as file,
    ):
        file.writelines([content, _compute_trailer(content)])


def read_dataset(path: str | os.PathLike[str]) -> xr.Dataset:
    if not os.path.isfile(path):
        raise InputError("there is no such file", str(path))
    try:
        is_complete = _verify_trailer(Path(path))
        data = xr.load_dataset(path, engine="h5netcdf")
    except PermissionError as error:
        raise InputError(f"cannot be read: {error.strerror}", str(path)) from None
    except MemoryError:
        raise
    except Exception:  # HDF5 and its wrappers raise many types on damaged input
        raise InputError(_DAMAGED, str(path)) from None
    if "tameshi_format" not in data.attrs:
        raise InputError("is a netCDF file, but not a Tameshi result", str(path))
    if data.attrs["tameshi_format"] > FORMAT:
        written_by = data.attrs.get("tameshi_version")
        raise InputError(f"was saved by a newer Tameshi, {written_by}; upgrade to it", str(path))
    if data.attrs.pop(_CHECKSUM_ATTRIBUTE, None) and not is_complete:
        raise InputError(_DAMAGED, str(path))
    return data.drop_encoding()


def _compute_trailer(content: memoryview) -> bytes:
    return _TRAILER_PREFIX + hashlib.sha256(content).hexdigest().encode()


def _verify_trailer(path: Path) -> bool:
    """Whether the file ends with a trailer or its HDF5 content. Raises if the checksum differs."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        trailer = mapped[-_TRAILER_SIZE:]
        if not trailer.startswith(_TRAILER_PREFIX):
            offset = _END_ADDRESS_OFFSETS[mapped[8]]
            return int.from_bytes(mapped[offset : offset + 8], "little") == len(mapped)
        with memoryview(mapped)[:-_TRAILER_SIZE] as content:
            if trailer != _compute_trailer(content):
                raise ValueError("checksum mismatch")
    return True
