"""Serialize tasks for Dask workers: libraries by reference, and the user's modules by value."""

import importlib.metadata
import site
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import ModuleType
from typing import Any

from tameshi.core.errors import InputError


def serialize_task(task: Any) -> tuple[bytes, list[str]]:
    """Return the pickled task, and the directories outside site-packages that hold libraries.

    Workers need not have the user's modules. They must be able to import the libraries.
    """
    import cloudpickle

    modules = list(_iterate_external_modules())
    libraries = {"tameshi"} | {
        package
        for module, package, root in modules
        if package in _get_installed_packages(root)
        or "site-packages" in root.parts
        or str(module.__file__).endswith(tuple(EXTENSION_SUFFIXES))
    }
    user_modules = [module for module, package, _ in modules if package not in libraries]
    directories = dict.fromkeys(str(root) for _, package, root in modules if package in libraries)
    for module in user_modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(task)), list(directories)
    except Exception as error:
        raise InputError(
            f"your own code cannot be sent to the workers ({error})", "scheduler"
        ) from None
    finally:
        for module in user_modules:
            cloudpickle.unregister_pickle_by_value(module)


def _iterate_external_modules() -> Iterator[tuple[ModuleType, str, Path]]:
    """Yield (module, top-level package, import root) outside the interpreter's own directories."""
    for name, module in list(sys.modules.items()):
        if (
            name == getattr(module, "__name__", None) != "__main__"
            and isinstance(file := getattr(module, "__file__", None), str)
            and (root := _find_import_root(name, file))
        ):
            yield module, name.partition(".")[0], root


@cache
def _find_import_root(module_name: str, file: str) -> Path | None:
    """Return the `sys.path` entry of a module, or None for the stdlib and site directories."""
    path = Path(file).absolute()
    depth = module_name.count(".") + path.name.startswith("__init__.")
    root = path.parents[min(depth, len(path.parents) - 1)]
    return None if _is_interpreter_directory(root) else root


@cache
def _is_interpreter_directory(directory: Path) -> bool:
    known = [*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), *site.getsitepackages()]
    return any(directory.resolve().is_relative_to(Path(each).resolve()) for each in known)


@cache
def _get_installed_packages(root: Path) -> frozenset[str]:
    """Return the top-level names that an installer put in `root`, as `pip --target` does."""
    # Only RECORD counts: the .egg-info of a source checkout marks the user's own project.
    return frozenset(
        line.partition(",")[0].partition("/")[0].partition(".")[0]
        for distribution in importlib.metadata.distributions(path=[str(root)])
        for line in (distribution.read_text("RECORD") or "").splitlines()
    )
