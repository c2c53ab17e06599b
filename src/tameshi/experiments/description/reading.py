"""Read an experiment file."""

import os
from pathlib import Path
from typing import Any

import tomli  # unlike tomllib, it reads TOML 1.1 and is compiled, which halves the parse time

from tameshi.core.errors import InputError
from tameshi.core.files import detect_encoding
from tameshi.experiments.description.log_problem import resolve_log_paths

MAX_FILE_BYTES = 128 * 2**20


def read_experiment_file(path: str | os.PathLike[str]) -> dict[str, Any]:
    """An experiment file's contents, not yet validated."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InputError(f"is over {MAX_FILE_BYTES >> 20} MB; is it the experiment?", str(path))
        text = content.decode(detect_encoding(content))
        if "\0" in text:
            raise UnicodeError
        return resolve_log_paths(tomli.loads(text), Path(path).parent)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", str(path)) from None
    except UnicodeError:
        raise InputError("is not text; give a TOML experiment file", str(path)) from None
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"is not valid TOML: {error}", str(path)) from None
