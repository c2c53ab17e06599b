"""The owner of an output directory. It replaces or deletes only files that it wrote.

The `.tameshi` subdirectory holds the locks, temporary files, and a manifest with the SHA-256 of
each file written. A file whose content differs from the manifest belongs to the user.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Literal

import pydantic

from tameshi.core.errors import InputError
from tameshi.core.files import translate_os_errors, write_atomically, write_text

_MAX_LISTED_FILES = 5


class _Entry(pydantic.BaseModel, defer_build=True):
    command: str
    sha256: list[str]  # the latest content, and the one that it replaced


class _Manifest(pydantic.BaseModel, defer_build=True):
    tameshi_manifest_format: Literal[1] = 1
    files: dict[str, _Entry] = {}


class OutputDirectory:
    """Writes the files of one `command` to `path`. Other commands may share the directory."""

    def __init__(self, path: Path, command: str) -> None:
        self.path, self.command = path, command
        self.private_path = path / ".tameshi"
        self._manifest_path = self.private_path / "manifest.json"
        self._temporary_directory = self.private_path / "temporary"

    def check_names(self, names: Iterable[str] = ()) -> None:
        """Before the work: refuse an unwritable directory, or a user's file among `names`."""
        nearest = next(filter(os.path.lexists, (self.path, *self.path.resolve().parents)))
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"{nearest} is not a writable directory", "--out")
        with self.lock() if self.private_path.exists() else nullcontext():
            self._check_conflicts(names)

    def reserve(self) -> AbstractContextManager[object]:
        """Refuse any other process that runs the same command here, until the context exits."""
        return self._acquire_lock(f"{self.command}.lock", blocking=False)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Wait for exclusive access. `write` and `remove_files` must be called within it."""
        with self._acquire_lock("write.lock", blocking=True):
            with translate_os_errors(self.path):
                for leftover in self._temporary_directory.glob("*"):  # of a killed process
                    leftover.unlink()
            yield

    @contextmanager
    def write(self, name: str) -> Iterator[Path]:
        """Yield a temporary path to write, which then becomes the file `name`."""
        with translate_os_errors(self.path):
            self._temporary_directory.mkdir(exist_ok=True)
        with write_atomically(self.path / name, self._temporary_directory) as temporary:
            yield temporary
            self._check_conflicts([name])  # the user may have saved a file during the work
            # Recorded before the rename, so that either version is recognised after a crash.
            versions = filter(Path.exists, (temporary, self.path / name))
            manifest = self._read_manifest()
            manifest.files[name] = _Entry(command=self.command, sha256=[*map(_hash_file, versions)])
            write_text(self._manifest_path, manifest.model_dump_json(indent=1))

    def write_text(self, name: str, text: str) -> None:
        with self.write(name) as temporary:
            temporary.write_text(text, "utf-8")

    def remove_files(self, keep: str = "") -> None:
        """Delete the unmodified files that this command wrote earlier, except `keep`."""
        entries = self._read_manifest().files
        with translate_os_errors(self.path):
            for name in (entries.keys() - {keep}) & set(os.listdir(self.path)):
                if entries[name].command == self.command and self._is_own_file(name):
                    (self.path / name).unlink()

    def _acquire_lock(self, name: str, blocking: bool) -> AbstractContextManager[object]:
        from filelock import FileLock, Timeout

        with translate_os_errors(self.path):
            self.private_path.mkdir(parents=True, exist_ok=True)
            try:
                return FileLock(self.private_path / name).acquire(blocking=blocking)
            except Timeout:
                raise InputError(
                    f"another {self.command} is writing here; wait, or choose another directory",
                    str(self.path),
                ) from None

    def _check_conflicts(self, names: Iterable[str]) -> None:
        with translate_os_errors(self.path):
            conflicts = [
                str(self.path / name)
                for name in dict.fromkeys(names)
                if os.path.lexists(self.path / name) and not self._is_own_file(name)
            ]
        if conflicts:
            unlisted_count = len(conflicts[_MAX_LISTED_FILES:])
            listed = ", ".join(conflicts[:_MAX_LISTED_FILES])
            listed += f" and {unlisted_count} more" if unlisted_count else ""
            pronoun = "it" if len(conflicts) == 1 else "them"
            raise InputError(
                f"would replace {listed}, which this version of Tameshi did not write or which "
                f"changed since; move {pronoun}, or choose another path",
                "--out",
            )

    def _is_own_file(self, name: str) -> bool:
        path, entry = self.path / name, self._read_manifest().files.get(name)
        if not entry or path.is_symlink() or not path.is_file():
            return False
        return _hash_file(path) in entry.sha256

    def _read_manifest(self) -> _Manifest:
        try:
            return _Manifest.model_validate_json(self._manifest_path.read_bytes())
        except FileNotFoundError, pydantic.ValidationError:
            return _Manifest()  # so no existing file is replaced


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
