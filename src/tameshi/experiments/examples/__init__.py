"""The experiment files that ship with the package."""

from pathlib import Path

from tameshi.core.errors import InputError, suggest_choice

_DIRECTORY = Path(__file__).parent
NAMES = sorted(file.stem for file in _DIRECTORY.glob("*.toml"))


def get_path(name: str) -> Path:
    if name not in NAMES:
        raise InputError(f"there is no {name!r}; {suggest_choice(name, NAMES)}", "example")
    return _DIRECTORY / f"{name}.toml"
