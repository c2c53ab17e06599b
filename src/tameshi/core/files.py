"""Write a file atomically and durably, and detect the encoding of one that is read."""

import mmap
import os
import stat
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tameshi.core.errors import InputError


@contextmanager
def translate_os_errors(path: str | os.PathLike[str]) -> Iterator[None]:
    """Raise an `OSError` from writing `path` as an `InputError` that names it."""
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        raise InputError(f"cannot be written: {reason}", str(path)) from None


@contextmanager
def write_atomically(
    path: str | os.PathLike[str], temporary_directory: Path | None = None
) -> Iterator[Path]:
    """Yield a temporary path to write. It then replaces `path`, keeping its mode and owner."""
    target = Path(path).resolve()
    temporary = (temporary_directory or target.parent) / f".{uuid.uuid4().hex}{target.suffix}"
    with translate_os_errors(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        previous = target.stat() if target.exists() else None
        try:
            temporary.touch(0o600 if previous else 0o666)  # the previous file may be private
            yield temporary
            _sync(temporary, os.O_RDWR)
            if previous:
                _copy_permissions(previous, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    with suppress(OSError):  # Windows and some network file systems cannot sync a directory
        _sync(target.parent, os.O_RDONLY)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with write_atomically(path) as temporary:
        temporary.write_text(text, "utf-8")


def check_replaceable(
    path: str | os.PathLike[str], is_own: Callable[[Any], object], description: str
) -> None:
    """Refuse an existing file unless it is empty or `is_own` accepts its memory-mapped bytes."""
    path = Path(path)
    with translate_os_errors(path):
        if path.exists() and not (path.is_file() and _is_empty_or_own(path, is_own)):
            raise InputError(
                f"exists and is not a Tameshi {description}; move it, or choose another path",
                str(path),
            )


def _is_empty_or_own(path: Path, is_own: Callable[[Any], object]) -> bool:
    if not path.stat().st_size:
        return True
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return bool(is_own(content))


def _copy_permissions(previous: os.stat_result, path: Path) -> None:
    for owner in ((-1, previous.st_gid), (previous.st_uid, -1)):
        with suppress(PermissionError, AttributeError):  # needs privileges; absent on Windows
            os.chown(path, *owner)
    path.chmod(stat.S_IMODE(previous.st_mode))


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def detect_encoding(content: bytes) -> str:
    """The encoding of a log or an experiment file, from its first bytes."""
    import chardet

    # Repeated labels skew chardet's statistics, so it sees each label in only one line.
    lines: dict[bytes, bytes] = {}
    for line in content.split(b"\n"):
        lines.setdefault(line.translate(None, bytes(range(128))), line)
    content = b"\n".join(lines.values())
    encodings = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp932", "euc-jp", "cp1252"]
    found = chardet.detect(content, include_encodings=encodings, no_match_encoding="cp932")
    # UTF-8 may follow ASCII later in the file. None means binary data, which the caller rejects.
    return "utf-8" if found["encoding"] in ("ascii", None) else str(found["encoding"])
