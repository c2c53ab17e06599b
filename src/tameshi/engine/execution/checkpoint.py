"""Save the runner's work as it proceeds, so that an interrupted or extended command can resume.

A checkpoint is a cache. Each file's name holds a digest of all the code and inputs behind it, so
work is reused only if none of them changed. A row without a fingerprint is never saved. A damaged
file fails its CRC, and its work is repeated.
"""

import os
import re
import time
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from tameshi.core.files import translate_os_errors, write_atomically
from tameshi.core.output_directory import OutputDirectory
from tameshi.engine.execution.batch_statistics import Accumulator, BatchStatistics
from tameshi.engine.execution.fingerprints import get_environment_digest, hash_values
from tameshi.engine.execution.jobs import Job, ResumeState, Workload

type CheckpointPath = str | os.PathLike[str] | None

READ_ERRORS = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)
_ROW_FILE_NAME = re.compile(r"(row-\w+)\.(\d+)\.npz")  # the row's key, and its number of runs
_STATE_DIRECTORY = "in-progress"  # separate from the rows, which may be too many to glob often
_ACCUMULATOR_PARTS = ("finished_groups", "current_group", "latest")
_SAVE_INTERVAL_SECONDS = 2.0


@contextmanager
def open_checkpoint(path: CheckpointPath, command: str) -> Iterator[Checkpoint]:
    """Lock the checkpoint of `command` under `path`. With no `path`, nothing is saved.

    Work that the command did not use is deleted only once the command has succeeded.
    """
    if not path:
        yield Checkpoint(None)
        return
    directory = OutputDirectory(Path(path), command)
    with directory.reserve():
        name = "checkpoint" if command == "run" else f"checkpoint-{command}"
        checkpoint = Checkpoint(directory.private_path / name)
        yield checkpoint
        checkpoint.remove_unused_files()


class Checkpoint:
    """A directory with a file for each row and each number of runs that was requested of it."""

    def __init__(self, directory: Path | None) -> None:
        self.directory, self._writer = directory, _ThrottledWriter()
        self._used_files: set[Path] = set()
        self._run_counts = defaultdict[str, set[int]](set)
        for file in self.list_files():
            if match := _ROW_FILE_NAME.fullmatch(file.name):
                self._run_counts[match[1]].add(int(match[2]))

    def list_files(self) -> list[Path]:
        return list(self.directory.rglob("row-*.npz")) if self.directory else []

    def remove_unused_files(self) -> None:
        for file in set(self.list_files()) - self._used_files:
            with translate_os_errors(file):
                file.unlink(missing_ok=True)

    def open_row(
        self, workload: Workload, first_job: Job, runs: range, inputs: object
    ) -> RowCheckpoint:
        if not (self.directory and (fingerprint := workload.compute_fingerprint(first_job.row))):
            return RowCheckpoint([], self._writer)
        # The first batch determines where all the others start, and so the rounding of merges.
        digest = hash_values(get_environment_digest(), inputs, fingerprint, first_job.runs)
        key = f"row-{first_job.row}_{digest}"
        self._run_counts[key].add(len(runs))
        run_counts = sorted(count for count in self._run_counts[key] if count <= len(runs))
        paths = [self.directory / f"{key}.{count}.npz" for count in reversed(run_counts)]
        # A short trial must not delete the work of a longer request.
        kept_counts = (count for count in self._run_counts[key] if count >= len(runs))
        self._used_files.update(self.directory / f"{key}.{count}.npz" for count in kept_counts)
        return RowCheckpoint(paths, self._writer)


class RowCheckpoint:
    """One row's file, followed by those of the same row with fewer runs. Without any, a no-op."""

    def __init__(self, paths: list[Path], writer: _ThrottledWriter) -> None:
        self._paths, self._writer = paths, writer

    def load_accumulator(self, batch_size: int) -> Accumulator:
        for path in self._paths:
            with suppress(*READ_ERRORS):
                arrays = _read_arrays(path)
                accumulator = Accumulator(group_index=int(arrays["group_index"]))
                for part in _ACCUMULATOR_PARTS:
                    setattr(accumulator, part, _deserialize_statistics(arrays, part))
                if path != self._paths[0] and accumulator.run_count % batch_size:
                    accumulator.latest = None  # a partial batch, which now has more runs
                return accumulator
        return Accumulator()

    def save_accumulator(self, accumulator: Accumulator, force: bool) -> None:
        if not (self._paths and (force or self._writer.is_due())):
            return
        arrays: dict[str, Any] = {"group_index": accumulator.group_index}
        for part in _ACCUMULATOR_PARTS:
            if statistics := getattr(accumulator, part):
                arrays |= _serialize_statistics(statistics, part)
                next_run = statistics.runs.stop
        self._writer.write_arrays(self._paths[0], arrays)
        pattern = self._get_state_path("*")
        for file in pattern.parent.glob(pattern.name):
            if int(file.name.split(".")[1]) < next_run:
                file.unlink()

    def open_resume_state(self, runs: range) -> ResumeState:
        if not self._paths:
            return ResumeState()
        return _ResumeFile(self._get_state_path(f"{runs.start}.{runs.stop}"))

    def _get_state_path(self, batch_name: str) -> Path:
        key = self._paths[0].name.partition(".")[0]
        return self._paths[0].parent / _STATE_DIRECTORY / f"{key}.{batch_name}.npz"


class _ThrottledWriter:
    """A save is due every few seconds, but saving takes at most a twentieth of the time."""

    def __init__(self) -> None:
        self._due_time = time.monotonic() + _SAVE_INTERVAL_SECONDS

    def is_due(self) -> bool:
        return time.monotonic() >= self._due_time

    def write_arrays(self, path: Path, arrays: dict[str, Any]) -> None:
        start_time = time.monotonic()
        with write_atomically(path) as temporary:
            np.savez(temporary, **arrays)
        now = time.monotonic()
        self._due_time = now + max(_SAVE_INTERVAL_SECONDS, 20 * (now - start_time))


class _ResumeFile(ResumeState):
    def __init__(self, path: Path) -> None:
        self._path = path

    def restore(self, arrays: Sequence[Any]) -> int:
        self._writer = _ThrottledWriter()  # the interval starts when the batch does
        try:
            saved = _read_arrays(self._path)
            sources = [saved[str(index)] for index in range(len(arrays))]
        except READ_ERRORS:
            return 0
        for array, source in zip(arrays, sources, strict=True):
            _view_bytes(array)[:] = source
        return int(saved["position"])

    def save(self, arrays: Sequence[Any], position: int) -> None:
        if self._writer.is_due():
            named = {str(index): _view_bytes(array) for index, array in enumerate(arrays)}
            self._writer.write_arrays(self._path, named | {"position": position})


def _read_arrays(path: Path) -> dict[str, Any]:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
        return dict(saved)


def _view_bytes(array: Any) -> Any:
    if not array.size:
        return np.zeros(0, np.uint8)
    return np.frombuffer(array.view(f"V{array.itemsize}"), np.uint8)


def _serialize_statistics(statistics: BatchStatistics, part: str) -> dict[str, Any]:
    by_run = {name: statistics.concatenate_rows(name) for name in statistics.by_run}
    sections = {"moments": statistics.moments, "sums": statistics.sums, "by_run": by_run}
    return {part: [statistics.runs.start, statistics.runs.stop]} | {
        f"{part} {section} {name}": array
        for section, arrays in sections.items()
        for name, array in arrays.items()
    }


def _deserialize_statistics(arrays: dict[str, Any], part: str) -> BatchStatistics | None:
    if part not in arrays:
        return None
    moments, sums, by_run = (
        {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}
        for prefix in (f"{part} moments ", f"{part} sums ", f"{part} by_run ")
    )
    chunks = {name: [rows] for name, rows in by_run.items()}
    return BatchStatistics(range(*arrays[part]), moments, sums, chunks)
