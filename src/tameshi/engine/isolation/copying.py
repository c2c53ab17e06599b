"""A deep copy that also copies the state held by functions, which `copy.deepcopy` shares.

It is an in-memory pickle round trip, since only pickle has hooks for functions. Classes are passed
by reference: cloudpickle would overwrite the attributes of the caller's classes as it loads.
"""

import copy
import copyreg
import io
import pickle
from contextlib import suppress
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from tameshi.engine.isolation.generators import GLOBAL_GENERATORS
from tameshi.engine.isolation.references import (
    SCALAR_TYPES,
    get_code_names,
    is_service,
    is_user_function,
    walk_references,
)

_PROTOCOL = 4  # protocol 5 would give the copy of a read-only array the same flag
_PICKLED_TYPES = (SCALAR_TYPES | {list, tuple, dict, set}) - {object}


def copy_isolated[Value](value: Value) -> Value:
    """Copy `value` with its closures and the globals of its functions.

    What cannot be copied, such as a lock or an open file, is shared with the original.
    """
    copier = _Copier(value, bypass_ezpickle=True)
    if copier.has_ezpickle and copier.has_uncopyable:
        copier = _Copier(value, bypass_ezpickle=False)  # only its constructor can make the handles
    copied: Value = copier.load_copy()
    return copied


class _Reference:
    """Marks a value that passes through the round trip unchanged."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _GlobalsOverlay(dict[str, Any]):
    """A copied function's globals. Names that were not copied resolve in the original module."""

    def __init__(self, original: dict[str, Any]) -> None:
        super().__init__({name: original[name] for name in original if name.startswith("__")})
        self._original = original

    def __missing__(self, name: str) -> Any:
        return self._original[name]


class _Copier(pickle.Pickler):
    def __init__(self, root: Any, bypass_ezpickle: bool) -> None:
        self._buffer = io.BytesIO()
        super().__init__(self._buffer, _PROTOCOL)
        self.has_ezpickle = self.has_uncopyable = False
        self._bypass_ezpickle = bypass_ezpickle
        self._references: list[Any] = []
        self._deepcopy_memo: dict[int, Any] = {}
        self._overlays: dict[int, _GlobalsOverlay] = {}
        # Methods are not copied, so the variables that they use must stay shared with them.
        classes = [each for each in walk_references(root) if issubclass(type(each), type)]
        methods = [each for each in walk_references(*classes) if type(each) is FunctionType]
        self._shared_ids = {id(cell) for method in methods for cell in method.__closure__ or ()}
        self._shared_ids |= set(map(id, GLOBAL_GENERATORS.values()))
        self._shared_globals = {
            (id(method.__globals__), name)
            for method in filter(is_user_function, methods)
            for name in get_code_names(method.__code__).global_names
        }
        self.dump(root)

    def load_copy(self) -> Any:
        references = self._references

        class Loader(pickle.Unpickler):
            def persistent_load(self, index: int) -> Any:
                return references[index]

        return Loader(io.BytesIO(self._buffer.getvalue())).load()

    def persistent_id(self, value: Any) -> int | None:
        if type(value) in _PICKLED_TYPES or not self._is_shared(value):
            return None
        self._references.append(value.value if type(value) is _Reference else value)
        return len(self._references) - 1

    def _is_shared(self, value: Any) -> bool:
        kind = type(value)
        if kind is FunctionType:
            return not is_user_function(value) and "<locals>" not in value.__code__.co_qualname
        if kind is BuiltinFunctionType:
            return isinstance(value.__self__, ModuleType | type | None)
        return (
            kind is object
            or issubclass(kind, (type, ModuleType, CodeType, _Reference, _GlobalsOverlay))
            or id(value) in self._shared_ids
            or is_service(value)
        )

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is FunctionType:
            return self._reduce_function(value)
        if kind is MethodType:
            return MethodType, (value.__func__, value.__self__)
        if kind is CellType:
            with suppress(ValueError):  # an empty cell
                return CellType, (), (value.cell_contents,), None, None, _fill_cell
            return CellType, ()
        if self._bypass_ezpickle and any(base.__name__ == "EzPickle" for base in kind.__mro__):
            # EzPickle reruns the constructor, which loses changes and redraws a random layout.
            self.has_ezpickle = True
            return object.__new__, (kind,), vars(value), None, None, _fill_attributes
        try:
            if hasattr(kind, "__deepcopy__") and not kind.__module__.startswith("numpy"):
                return _return_value, (_Reference(copy.deepcopy(value, self._deepcopy_memo)),)
            reducer = copyreg.dispatch_table.get(kind)
            reduced = reducer(value) if reducer else value.__reduce_ex__(_PROTOCOL)
        except TypeError, ValueError, RuntimeError, pickle.PicklingError:
            self.has_uncopyable = True
            return _return_value, (_Reference(value),)
        return (_return_value, (_Reference(value),)) if isinstance(reduced, str) else reduced

    def _reduce_function(self, function: FunctionType) -> tuple[Any, ...]:
        namespace, copied_globals = function.__globals__, {}
        if is_user_function(function):
            copied_globals = {
                name: namespace[name]
                for name in get_code_names(function.__code__).global_names
                if name in namespace and (id(namespace), name) not in self._shared_globals
            }
            namespace = self._overlays.setdefault(id(namespace), _GlobalsOverlay(namespace))
        names = ("__defaults__", "__kwdefaults__", "__dict__", "__name__", "__qualname__")
        state = copied_globals, {name: getattr(function, name) for name in names}
        arguments = function.__code__, _Reference(namespace), None, None, function.__closure__
        return FunctionType, arguments, state, None, None, _fill_function


def _return_value(value: Any) -> Any:
    return value


def _fill_cell(cell: CellType, state: tuple[Any]) -> None:
    (cell.cell_contents,) = state


def _fill_attributes(instance: Any, attributes: dict[str, Any]) -> None:
    vars(instance).update(attributes)


def _fill_function(function: FunctionType, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
    copied_globals, attributes = state
    function.__globals__.update(copied_globals)
    for name, value in attributes.items():
        setattr(function, name, value)
