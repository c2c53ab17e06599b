"""Compile a plain Python function together with everything that it calls.

Numba's own cache notices changes to one file only, and would serve stale code after an edit to a
helper or a constant. So each function is compiled as a private copy, bound to the current values of
the names it uses, and named after a digest of them all. Any change produces a new name.
"""

import dis
import hashlib
import os
import random
import sys
import uuid
from annotationlib import Format, get_annotations
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from functools import cache, lru_cache, partial
from itertools import dropwhile, pairwise
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import is_jitted

from tameshi.core.introspection import get_parameters, is_built_in
from tameshi.engine.jit.cache import enable_disk_cache
from tameshi.engine.jit.diagnostics import (
    CompileError,
    UnseededRandomnessError,
    UserCodeCompiler,
    describe_failure,
)
from tameshi.engine.jit.methods import is_method, iterate_self_accesses, resolve_methods
from tameshi.engine.jit.namespaces import get_qualified_fields, qualify_attributes
from tameshi.engine.jit.vectorization import VectorizingCompiler, compile_inline, get_vector_width

_CONSTANT_TYPES = (int, float, complex, str, bytes, np.generic, np.dtype, type(None))
_KERNEL_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "pipeline_class": VectorizingCompiler,
    "_nrt": False,  # a kernel allocates nothing, and counting references to its arrays is slow
}
_USER_OPTIONS = {"forceinline": True, "error_model": "numpy", "boundscheck": True, "_nrt": True}
# A digest has one of these prefixes if any of its parts does.
_OPAQUE = "opaque"  # a value whose content cannot be hashed, so the kernel is not cached
_UNHINTED = "unhinted"  # code that may not vectorise; LLVM would warn about a forced width
_compiled: dict[Any, Any] = {}


class Speculative(NamedTuple):
    """As a class attribute, the method `name`, linked with each `when_speculating` variant."""

    name: str


def compile_kernel(entry: Callable[..., Any], *classes: type) -> Any:
    """Return `entry` as a kernel that releases the GIL. Its first call compiles or loads it.

    Where the code names a base of one of `classes`, as in `Policy.score(...)`, it gets that class.
    In a user's method, a class means itself, as in plain Python.
    """
    if all(map(is_built_in, (entry, *classes))):
        return _link_built_in(entry, classes)
    return _link(entry, classes)


def _link(entry: Callable[..., Any], classes: tuple[type, ...]) -> Any:
    linker = _Linker(classes, _compiled)
    copy, digest = linker.copy_function(entry, _Context())
    key = digest, *linker.user_locations
    if key not in _compiled:
        kernel = numba.njit(copy, **_KERNEL_OPTIONS)
        if not digest.startswith(_OPAQUE) and not entry.__closure__:  # Numba would pickle cells
            enable_disk_cache(kernel)
        _compiled[key] = kernel
    # Code that has only moved reuses its kernel, unless that failed and would report old lines.
    if not (digest in _compiled and _compiled[digest].signatures):
        _compiled[digest] = _compiled[key]
    return _compiled[digest]


_link_built_in = cache(_link)  # built-in code does not change while a program runs


class Kernel:
    """A picklable kernel. The receiving process links and compiles its own."""

    def __init__(self, entry: Callable[..., Any], *classes: type) -> None:
        self.link_arguments, self.call = (entry, *classes), compile_kernel(entry, *classes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, self.link_arguments

    @property
    def digest(self) -> str:
        """A hash of all the code and constants that it uses, or "" if some cannot be hashed."""
        name: str = self.call.py_func.__qualname__
        return "" if _OPAQUE in name else name


def bind_arguments(kernel: Any, fixed: tuple[Any, ...], examples: tuple[Any, ...]) -> Any:
    """Bind the kernel's first arguments and skip type dispatch, which dominates a short call."""
    return partial(kernel.compile(tuple(map(numba.typeof, (*fixed, *examples)))), *fixed)


def find_callees(owner: type, name: str) -> set[FunctionType]:
    """Return a method of `owner`, and every function that compiling it would include."""
    linker = _Linker((owner,), {})
    linker.link_function(getattr(owner, name), _Context(owner))
    return {function for function, _ in linker.functions}


class _Linked(NamedTuple):
    value: Any
    digest: str
    user_locations: tuple[tuple[str, int], ...] = ()


class _Context(NamedTuple):
    """How the linker reached a function."""

    owner: Any = None  # the class of `self`
    is_speculative: bool = False
    in_user_method: bool = False


class _CodeSummary(NamedTuple):
    digest: str  # of the content, without the position in the file
    global_names: tuple[str, ...]
    attribute_names: tuple[str, ...]
    direct_attribute_names: frozenset[str]  # those loaded directly from a global


class _UnseededGenerator(Exception):
    """The code refers to `random` or `numpy.random`."""


class _Linker:
    def __init__(self, classes: tuple[type, ...], compiled: dict[Any, Any]) -> None:
        self.classes, self.compiled = classes, compiled
        self.functions: dict[tuple[Any, _Context], _Linked] = {}
        self.user_locations: list[tuple[str, int]] = []

    def copy_function(self, function: Any, context: _Context) -> tuple[Any, str]:
        """Return a copy of the function that refers only to linked values, and its digest."""
        code, methods = function.__code__, dict[str, Any]()
        is_user_code = not is_built_in(function)
        has_owner = context.owner is not None and is_method(function)
        if has_owner:
            code, methods = resolve_methods(function, context.owner)
        if is_user_code:
            self.user_locations.append((code.co_filename, code.co_firstlineno))
            if has_owner:
                _check_self_is_read_only(code)
        summary = _summarize_code(code)
        link_value = partial(
            self.link_value,
            summary=summary,
            context=context._replace(in_user_method=is_user_code and has_owner),
        )
        values = {
            name: scope[name]
            for name in summary.global_names
            for scope in (function.__globals__, methods)
            if name in scope
        }
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        try:
            linked_globals = {name: link_value(value) for name, value in values.items()}
            linked_cells = [
                link_value(None if name == "__class__" else cell.cell_contents)
                for name, cell in cells
            ]
        except _UnseededGenerator:
            raise _create_randomness_error(code) from None
        defaults = link_value(_get_defaults(function))
        vector_width = get_vector_width(function)
        fields = get_qualified_fields(context.owner) if is_user_code else ()
        if fields:
            code = qualify_attributes(code, fields)
        prefix = _UNHINTED if is_user_code or not vector_width else ""
        dependencies = (each.digest for each in (*linked_globals.values(), *linked_cells, defaults))
        options = repr((vector_width, returns_number := vars(function).get("returns_number")))
        digest = _combine_digests(
            [_hash_engine(), options, prefix + summary.digest, *fields, *dependencies]
        )
        argument_count = code.co_argcount + code.co_kwonlyargcount  # Numba lacks keyword-only
        copy = FunctionType(
            code.replace(co_argcount=argument_count, co_kwonlyargcount=0),
            {"__name__": __name__} | {name: each.value for name, each in linked_globals.items()},
            argdefs=defaults.value,
            closure=tuple(CellType(cell.value) for cell in linked_cells),
        )
        vars(copy).update(
            vector_width=0 if digest.startswith((_UNHINTED, _OPAQUE)) else vector_width,
            returns_number=returns_number,
        )
        copy.__qualname__ = f"{code.co_name.strip('<>')}_{digest}"
        return copy, digest

    def link_function(self, function: Any, context: _Context) -> _Linked:
        key = function, context._replace(in_user_method=False)
        if key not in self.functions:
            self.functions[key] = _Linked(function, "recursive")  # what a recursive call finds
            location_count = len(self.user_locations)
            copy, digest = self.copy_function(*key)
            locations = tuple(self.user_locations[location_count:])
            if (digest, locations) not in self.compiled:  # errors must quote the current lines
                self.compiled[digest, locations] = _create_dispatcher(function, copy, context.owner)
            self.functions[key] = _Linked(self.compiled[digest, locations], digest, locations)
        else:
            self.user_locations += self.functions[key].user_locations
        return self.functions[key]

    def link_value(self, value: Any, summary: _CodeSummary, context: _Context) -> _Linked:
        if isinstance(value, Speculative):
            value, context = (
                getattr(context.owner, value.name),
                context._replace(is_speculative=True),
            )
        if isinstance(value, FunctionType):
            value = vars(value).get("when_compiled", value)
        if isinstance(value, FunctionType) and context.is_speculative:
            value = vars(value).get("when_speculating", value)
        if isinstance(value, (*_CONSTANT_TYPES, Enum)):
            return _Linked(value, repr(value))
        if isinstance(value, np.ndarray):
            content = hashlib.sha256(value.tobytes()).hexdigest()
            return _Linked(value.copy(), f"{value.dtype}{value.shape}{content}")
        if isinstance(value, tuple):
            items = [self.link_value(item, summary, context) for item in value]
            rebuild = getattr(value, "_make", tuple)
            parts = [repr(getattr(value, "_fields", ())), *(item.digest for item in items)]
            return _Linked(rebuild(item.value for item in items), _combine_digests(parts))
        if isinstance(value, type) and issubclass(value, tuple):  # a named tuple's class
            return _Linked(value, repr((value, getattr(value, "_fields", ()))))
        if is_jitted(value):
            return self.link_function(value.py_func, context)
        if _is_unseeded_generator(value, summary.attribute_names):
            raise _UnseededGenerator
        if name := get_library_name(value):
            return _Linked(value, name)
        if isinstance(value, FunctionType):
            return self.link_function(value, context)
        if isinstance(value, ModuleType | type):
            return self.link_namespace(value, summary, context)
        return _Linked(value, f"{_OPAQUE}{uuid.uuid4()}")

    def link_namespace(self, source: Any, summary: _CodeSummary, context: _Context) -> _Linked:
        """Return a proxy for a module or class, with the attributes that the code may load."""
        if isinstance(source, type):
            subclass = next((each for each in self.classes if source in each.__mro__[:-1]), source)
            source = source if context.in_user_method else subclass
            context = context._replace(owner=subclass)
        names = summary.attribute_names
        if source is sys.modules["tameshi"]:  # `arm.plan` must not import and link `tm.plan`
            names = tuple(name for name in names if name in summary.direct_attribute_names)
        proxy, parts = ModuleType(getattr(source, "__name__", "")), []
        for name in names:
            if hasattr(source, name):
                # Modules may refer to each other, so each step removes a name.
                others = tuple(each for each in summary.attribute_names if each != name)
                linked = self.link_value(
                    getattr(source, name), summary._replace(attribute_names=others), context
                )
                setattr(proxy, name, linked.value)
                parts += [name, linked.digest]
        return _Linked(proxy, _combine_digests(parts))


def _create_dispatcher(function: Any, copy: Any, owner: Any) -> Any:
    if is_built_in(function):
        is_public = vars(function).get("accepts_keywords")
        return numba.njit(copy, **_USER_OPTIONS) if is_public else compile_inline(copy)
    vars(copy)["returns_number"] = copy.returns_number or _overrides_numeric_hook(function, owner)
    return numba.njit(copy, pipeline_class=UserCodeCompiler, **_USER_OPTIONS)


def _overrides_numeric_hook(function: Any, owner: Any) -> bool:
    """Whether `function` overrides a built-in method that is annotated as returning a scalar."""
    bases = getattr(owner, "__mro__", ())
    names = {
        name
        for base in bases
        for name, value in vars(base).items()
        if (value.__func__ if isinstance(value, staticmethod) else value) is function
    }
    hooks = (getattr(base, name, None) for base in filter(is_built_in, bases) for name in names)
    return any(
        get_annotations(hook, format=Format.FORWARDREF).get("return") in (float, int, bool)
        for hook in hooks
        if isinstance(hook, FunctionType)
    )


def _check_self_is_read_only(code: CodeType) -> None:
    successors = {first.offset: second for first, second in pairwise(dis.get_instructions(code))}
    copies = iterate_self_accesses(code, "COPY")  # `self.x += 1` copies `self`, and then loads `x`
    updates = [successors[each.offset] for each in copies]
    updates = [each for each in updates if each.opname == "LOAD_ATTR"]
    for store in (*iterate_self_accesses(code, "STORE_ATTR"), *updates):
        problem = f"assigns self.{store.argval}, which all runs share; declare it as state instead"
        raise CompileError(describe_failure(code, problem, store.line_number))


def _create_randomness_error(code: CodeType) -> UnseededRandomnessError:
    lines = (each.line_number for each in dis.get_instructions(code) if each.argval == "random")
    problem = "draws random numbers that the seed does not control; use tm.rng with run.rng"
    return UnseededRandomnessError(describe_failure(code, problem, next(lines, None)))


def _get_defaults(function: Any) -> tuple[Any, ...]:
    if not (function.__defaults__ or function.__kwdefaults__):
        return ()
    parameters = get_parameters(function, follow_wrapped=False).values()
    optional = dropwhile(lambda parameter: parameter.default is parameter.empty, parameters)
    return tuple(None if each.default is each.empty else each.default for each in optional)


def _is_unseeded_generator(value: Any, attribute_names: tuple[str, ...]) -> bool:
    if isinstance(value, ModuleType):
        return value in (random, np.random) or (value is np and "random" in attribute_names)
    return isinstance(getattr(value, "__self__", None), random.Random | np.random.RandomState)


def get_library_name(value: Any) -> str | None:
    """Return the full name of something that Numba implements itself, such as `math.sqrt`."""
    if isinstance(value, numba.core.extending._Intrinsic):
        return repr(value)
    name = getattr(value, "__name__", None)
    module = name if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return f"{module}.{name}" if name and _is_library(str(module).partition(".")[0]) else None


def _is_library(package: str) -> bool:
    """A user's `profile.py` may shadow the standard library's."""
    if package not in sys.stdlib_module_names:
        return package in ("numba", "numpy")
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return not file.endswith(".py") or file.startswith(os.path.dirname(os.__file__))


@lru_cache(maxsize=1024)
def _summarize_code(code: CodeType) -> _CodeSummary:
    parts = list(iterate_nested_code(code))
    instructions = [each for part in parts for each in dis.get_instructions(part)]
    content = [
        (each.opname, each.arg if isinstance(each.argval, CodeType) else each.argval)
        for each in instructions
    ]
    arguments = [(part.co_varnames, part.co_argcount, part.co_flags) for part in parts]

    def find_operands(opname: str) -> tuple[str, ...]:
        return tuple(sorted({each.argval for each in instructions if each.opname == opname}))

    direct_names = frozenset(
        second.argval
        for first, second in pairwise(instructions)
        if first.opname in ("LOAD_GLOBAL", "LOAD_DEREF") and second.opname == "LOAD_ATTR"
    )
    digest = _combine_digests([repr((code.co_name, arguments, content))])
    return _CodeSummary(
        digest, find_operands("LOAD_GLOBAL"), find_operands("LOAD_ATTR"), direct_names
    )


def iterate_nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iterate_nested_code(constant)


def _combine_digests(parts: Iterable[str]) -> str:
    parts = list(parts)
    prefixes = (each for each in (_OPAQUE, _UNHINTED) if any(p.startswith(each) for p in parts))
    return next(prefixes, "") + hashlib.sha256("\n".join(parts).encode()).hexdigest()[:24]


@cache
def _hash_engine() -> str:
    """Intrinsics and compiler options are not in any linked bytecode, so hash their files."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    return _combine_digests([np.__version__, *(file.read_text("utf-8") for file in files)])
