"""The checkpoint of `run`, whose manifest protects one experiment's work from another's."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tameshi.core.errors import InputError
from tameshi.core.files import write_text
from tameshi.engine.execution.checkpoint import (
    READ_ERRORS,
    Checkpoint,
    CheckpointPath,
    open_checkpoint,
)
from tameshi.experiments.description import Experiment
from tameshi.experiments.result import to_json_text

FORMAT = 3


def describe_conflict(saved: dict[str, Any], requested: dict[str, Any]) -> str:
    """Say why the `requested` experiment neither repeats nor extends `saved`, or return ""."""
    if omit_runs_and_title(saved) != omit_runs_and_title(requested):
        return "another experiment"
    if saved["runs"] > requested["runs"]:
        return f"this experiment with more runs, {saved['runs']:,}"
    return ""


def omit_runs_and_title(description: dict[str, Any]) -> dict[str, Any]:
    """Keep only the keys that affect an individual run."""
    return description | {"runs": None, "title": None}


@contextmanager
def open_experiment_checkpoint(
    path: CheckpointPath, experiment: Experiment, overwrite: bool
) -> Iterator[Checkpoint]:
    with open_checkpoint(path, "run") as checkpoint:
        if checkpoint.directory:
            requested = json.loads(to_json_text(experiment.describe()))
            manifest_path = checkpoint.directory / "experiment.json"
            if checkpoint.list_files() and (conflict := _find_conflict(manifest_path, requested)):
                if not overwrite:
                    raise InputError(
                        f"holds work on {conflict}; choose another directory, or add --overwrite",
                        str(path),
                    )
                checkpoint.remove_unused_files()
            manifest = {"tameshi_checkpoint_format": FORMAT, "experiment": requested}
            write_text(manifest_path, json.dumps(manifest))
        yield checkpoint


def _find_conflict(manifest_path: Path, requested: dict[str, Any]) -> str:
    try:
        return describe_conflict(json.loads(manifest_path.read_bytes())["experiment"], requested)
    except (*READ_ERRORS, TypeError):
        return "an experiment whose description is damaged"
