"""Undo what a probe writes to the caller's variables, such as a list in which an agent logs."""

import operator
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from types import CellType, FunctionType
from typing import Any

import numpy as np

from tameshi.engine.isolation.references import (
    get_code_names,
    is_transparent,
    is_user_class,
    is_user_function,
    walk_references,
)


@contextmanager
def roll_back_writes(*roots: Any) -> Iterator[None]:
    """On exit, restore the containers, arrays and variables reachable from `roots` that changed.

    The internals of library objects are left alone, since restoring a part could corrupt them.
    """
    with ExitStack() as stack:
        for value in walk_references(*roots, should_enter=is_transparent):
            for restore in _save_state(value):
                stack.callback(restore)
        yield


def _save_state(value: Any) -> Iterator[Callable[[], None]]:
    kind = type(value)
    if issubclass(kind, dict) and is_transparent(value):
        yield partial(_restore_dict, value, dict(value))
    elif kind in (list, deque, set):
        yield partial(_restore_items, value, list(value))
    elif kind is np.ndarray and value.flags.writeable:
        yield partial(np.copyto, value, value.copy())
    elif kind is CellType:
        with suppress(ValueError):  # an empty cell
            yield partial(_restore_attribute, value, "cell_contents", value.cell_contents)
    elif kind is FunctionType and is_user_function(value):
        namespace, names = value.__globals__, get_code_names(value.__code__).assigned_global_names
        yield partial(
            namespace.update, {name: namespace[name] for name in names & namespace.keys()}
        )
    elif issubclass(kind, type):
        for name, attribute in vars(value).items() if is_user_class(value) else ():
            if not hasattr(type(attribute), "__get__") and not name.startswith("__"):
                yield partial(_restore_attribute, value, name, attribute)
    elif kind.__dictoffset__ and is_transparent(value):
        yield partial(_restore_dict, vars(value), dict(vars(value)))


def _restore_dict(target: dict[Any, Any], saved: dict[Any, Any]) -> None:
    if not _are_identical([*target, *target.values()], [*saved, *saved.values()]):
        target.clear()
        for key, value in saved.items():  # a Counter's `update` adds
            target[key] = value


def _restore_items(target: Any, saved: list[Any]) -> None:
    if not _are_identical(target, saved):
        target.clear()
        (target.update if isinstance(target, set) else target.extend)(saved)


def _restore_attribute(target: Any, name: str, saved: Any) -> None:
    if getattr(target, name, None) is not saved:
        setattr(target, name, saved)


def _are_identical(items: Any, saved: list[Any]) -> bool:
    return len(items) == len(saved) and all(map(operator.is_, items, saved, strict=True))
