"""Check the methods of a user's subclass for a misspelt hook name or a wrong signature."""

import difflib
import dis
import inspect
from annotationlib import Format
from collections.abc import Container, Iterable, Iterator
from functools import lru_cache
from types import FunctionType
from typing import cast

import pydantic

from tameshi.core.errors import InputError, format_source_line, suggest_choice
from tameshi.core.introspection import get_parameters, is_built_in


@lru_cache(maxsize=256)
def check_hook_names(subclass: type[pydantic.BaseModel]) -> None:
    """A method that is not a hook is rejected only if nothing calls it and it resembles one."""
    methods, hooks = get_methods(subclass, built_in=False), get_methods(subclass, built_in=True)
    unused_hooks = {name: hook for name, hook in hooks.items() if name not in methods}
    called = {name for each in _find_callers(subclass, methods) for name in each.__code__.co_names}
    called.update(subclass.__pydantic_decorators__.model_validators)
    for name in sorted(methods.keys() - hooks.keys() - called):
        if not name.startswith("_") and (hint := _suggest_hook(name, methods[name], unused_hooks)):
            raise _create_error(subclass, name, f"is not a hook, and nothing calls it; {hint}")
    for name in get_overridden_hooks(subclass):
        expected = hooks[name].__code__.co_varnames[: hooks[name].__code__.co_argcount]
        if not _accepts_count(methods[name], len(expected)):
            decorator = "be a @staticmethod and " * (expected[:1] != ("self",))
            problem = f"should {decorator}take the arguments ({', '.join(expected)})"
            raise _create_error(subclass, name, problem)
        actual = methods[name].__code__.co_varnames[: len(expected)]
        if actual != expected and sorted(actual) == sorted(expected):
            problem = f"should take its arguments in the order ({', '.join(expected)})"
            raise _create_error(subclass, name, problem)


def reject_attribute(
    functions: Iterable[FunctionType], opname: str, names: Container[str], problem: str
) -> None:
    """Raise at the first LOAD_ATTR or STORE_ATTR of one of `names`. `problem` may hold {name}."""
    for function in functions:
        for instruction in dis.get_instructions(function):
            if instruction.opname == opname and (name := instruction.argval) in names:
                line = format_source_line(
                    function.__code__.co_filename, instruction.line_number or 0
                )
                location = function.__qualname__.rpartition("<locals>.")[2]
                raise InputError(f"{problem.format(name=repr(name))}\n{line}", location)


def get_overridden_hooks(subclass: type) -> list[str]:
    """Return the names of the public built-in methods that a user's class overrides."""
    if is_built_in(subclass):
        return []
    hooks = get_methods(subclass, built_in=True)
    return [name for name in get_methods(subclass, False) if name in hooks and name[0] != "_"]


def _accepts_count(method: FunctionType, count: int) -> bool:
    try:
        inspect.signature(method, annotation_format=Format.FORWARDREF).bind(*range(count))
    except TypeError:
        return False
    return True


def _create_error(subclass: type, name: str, problem: str) -> InputError:
    code = get_methods(subclass, built_in=False)[name].__code__
    line = format_source_line(code.co_filename, code.co_firstlineno)
    return InputError(f"{problem}\n{line}", f"{subclass.__name__}.{name}")


def get_methods(subclass: type, built_in: bool) -> dict[str, FunctionType]:
    """Return the methods that built-in classes define, or else those of the user's classes."""
    return {
        name: value if isinstance(value, FunctionType) else cast(FunctionType, value.__func__)
        for each in reversed(subclass.__mro__)
        if is_built_in(each) == built_in and not each.__module__.startswith("pydantic")
        for name, value in vars(each).items()
        if isinstance(value, FunctionType | staticmethod) and not name.startswith("__annotate")
    }


def _find_callers(subclass: type, methods: dict[str, FunctionType]) -> Iterator[FunctionType]:
    """Yield the methods, and the functions in their modules that name one of the user's classes."""
    class_names = {each.__name__ for each in subclass.__mro__ if not is_built_in(each)}
    for method in methods.values():
        yield method
        for value in list(method.__globals__.values()):
            if isinstance(value, FunctionType) and class_names & {*value.__code__.co_names}:
                yield value


def _suggest_hook(name: str, method: FunctionType, hooks: dict[str, FunctionType]) -> str:
    parameters = list(get_parameters(method))
    signatures = {hook: list(get_parameters(function)) for hook, function in hooks.items()}
    same_arity = [hook for hook, each in signatures.items() if len(each) == len(parameters)]
    same_parameters = [hook for hook, each in signatures.items() if each == parameters]
    if matches := difflib.get_close_matches(name.lower(), same_arity, n=1, cutoff=0.8):
        return f"did you mean {matches[0]!r}?"
    if len(same_parameters) == 1 and len(parameters) > 2:
        return f"did you mean {same_parameters[0]!r}?"
    event_hooks = [hook for hook in hooks if hook.startswith("on_")]
    return suggest_choice(name, event_hooks) if name.startswith("on_") and event_hooks else ""
