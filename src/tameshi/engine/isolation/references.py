"""Traverse the objects that user code can reach, through its data and through its code."""

import dis
import gc
import sys
from collections import deque
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

SCALAR_TYPES = frozenset(
    {type(None), bool, int, float, complex, str, bytes, object, *np.sctypeDict.values()}
)
_CONTAINER_TYPES = frozenset({list, tuple, set, frozenset, deque})
# Instances from these packages are process-wide services, which refer to most of the heap.
_SERVICE_PACKAGES = frozenset(
    {"_io", "asyncio", "concurrent", "logging", "threading", "IPython", "ipykernel", "_pytest"}
    | {"distributed", "matplotlib", "numba", "rich", "tqdm"}
)
# The classes and module globals of these packages hold no state of a run.
_LIBRARY_PACKAGES = (
    sys.stdlib_module_names
    | _SERVICE_PACKAGES
    | {"gymnasium", "numpy", "pandas", "polars", "pydantic", "scipy", "tameshi"}
    | {"jax", "sklearn", "tensorflow", "torch"}
) - {"__main__"}
_TRANSPARENT_PACKAGES = frozenset({"builtins", "collections", "functools", "gymnasium", "types"})


class CodeNames(NamedTuple):
    global_names: tuple[str, ...]
    attribute_names: tuple[str, ...]
    assigned_global_names: frozenset[str]


def is_service(value: Any) -> bool:
    return _get_package(type(value).__module__) in _SERVICE_PACKAGES


def is_transparent(value: Any) -> bool:
    """Whether it is a user's object, or a plain holder of them, and not a library's internals."""
    kind = type(value)
    return (
        issubclass(kind, type)
        or is_user_class(kind)
        or _get_package(kind.__module__) in _TRANSPARENT_PACKAGES
    )


def is_user_class(kind: type) -> bool:
    return _is_user_module(kind.__module__)


def is_user_function(function: FunctionType) -> bool:
    return _is_user_module(function.__globals__.get("__name__"))


@lru_cache(maxsize=4096)
def get_code_names(code: CodeType) -> CodeNames:
    """The globals and attributes that `code` and its nested functions use, in a fixed order."""
    instructions = list(dis.get_instructions(code))
    global_names = [each.argval for each in instructions if each.opname.endswith("_GLOBAL")]
    attribute_names = [each.argval for each in instructions if each.opname == "LOAD_ATTR"]
    assigned = {each.argval for each in instructions if each.opname == "STORE_GLOBAL"}
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            nested = get_code_names(constant)
            global_names += nested.global_names
            attribute_names += nested.attribute_names
            assigned |= nested.assigned_global_names
    return CodeNames(
        tuple(dict.fromkeys(global_names)),
        tuple(dict.fromkeys(attribute_names)),
        frozenset(assigned),
    )


def walk_references(
    *roots: Any, should_enter: Callable[[Any], bool] | None = None
) -> Iterator[Any]:
    """Yield each reachable object once, in an order that does not depend on addresses.

    Instance data comes first, so its order is unaffected by what classes and modules accumulate.
    """
    data, code = deque(roots), deque[Any]()
    visited: dict[int, Any] = {}  # the values keep temporary objects' ids from being reused
    while data or code:
        value = (data or code).popleft()
        if id(value) in visited:
            continue
        visited[id(value)] = value
        yield value
        if should_enter and not should_enter(value):
            continue
        for child in _get_children(value):
            if (kind := type(child)) not in SCALAR_TYPES:
                (code if issubclass(kind, (type, FunctionType)) else data).append(child)


def _get_children(value: Any) -> Any:
    kind = type(value)
    if kind in _CONTAINER_TYPES:
        return value
    if kind is dict:
        return value.values()
    if kind is FunctionType:
        return _get_function_children(value)
    if issubclass(kind, type):
        return [*vars(value).values(), *value.__bases__] if is_user_class(value) else ()
    if issubclass(kind, np.ndarray):
        return value.flat if value.dtype == object else ()
    if issubclass(kind, (ModuleType, FrameType, CodeType)) or is_service(value):
        return ()
    children = vars(value).values() if kind.__dictoffset__ else ()
    return [*children, *gc.get_referents(value)]  # covers __slots__, methods, cells and partials


def _get_function_children(function: FunctionType) -> list[Any]:
    children: list[Any] = [function.__closure__, function.__defaults__, function.__kwdefaults__]
    if not is_user_function(function):
        return children
    global_names, attribute_names, _ = get_code_names(function.__code__)
    children += [vars(function), *map(function.__globals__.get, global_names)]
    children += gc.get_referents(*function.__closure__ or ())
    modules = set[ModuleType]()
    for child in children:  # grows, to follow `package.module.rng`
        if type(child) is ModuleType and _is_user_module(child.__name__) and child not in modules:
            modules.add(child)
            children += map(vars(child).get, attribute_names)
    return children


def _is_user_module(name: Any) -> bool:
    return _get_package(name) not in _LIBRARY_PACKAGES


def _get_package(module_name: Any) -> str:
    return str(module_name).partition(".")[0]
