"""Resolve `self.helper(...)` and `super().hook(...)` before compiling.

In compiled code `self` is a record of numbers, without a class. So the bytecode is rewritten to
load each method as a global, and to pass `self` as its first argument.
"""

import dis
import inspect
from collections.abc import Iterator
from itertools import chain, pairwise, repeat
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from tameshi.core.introspection import is_built_in

_CONSTANT_TYPES = (int, float, str, tuple, np.generic, np.ndarray)
_CACHE_COUNTS = {"LOAD_GLOBAL": 4, "CALL": 3}  # inline cache entries after each instruction

type _Operation = tuple[str, int]


def is_method(function: Any) -> bool:
    code = function.__code__
    return bool(code.co_argcount and code.co_varnames[0] == "self")


def resolve_methods(function: Any, owner: type) -> tuple[CodeType, dict[str, Any]]:
    """Return the rewritten code of a method of `owner`, and the globals that it now loads."""
    resolver = _Resolver(function, owner)
    return resolver.rewrite_code(function.__code__), resolver.attributes


def iterate_self_accesses(code: CodeType, opname: str) -> Iterator[dis.Instruction]:
    """Yield each instruction `opname`, such as STORE_ATTR, whose operand is `self`."""
    for previous, instruction in pairwise(dis.get_instructions(code)):
        is_load = "LOAD_FAST" in previous.opname or previous.opname == "LOAD_DEREF"
        name = (
            previous.argval[-1] if is_load and type(previous.argval) is tuple else previous.argval
        )
        if instruction.opname == opname and is_load and name == "self":
            yield instruction


class _Resolver:
    def __init__(self, function: Any, owner: type) -> None:
        self.function, self.owner = function, owner
        self.attributes: dict[str, Any] = {}

    def rewrite_code(self, code: CodeType) -> CodeType:
        bytecode, names = bytearray(code.co_code), [*code.co_names]

        def add_global(name: str, value: Any) -> int:
            """Return the argument of a LOAD_GLOBAL. Its lowest bit also pushes NULL."""
            self.attributes[name] = getattr(value, "fget", getattr(value, "__func__", value))
            if name not in names:
                names.append(name)
            return names.index(name) << 1

        for load in iterate_self_accesses(code, "LOAD_ATTR"):
            value = inspect.getattr_static(self.owner, load.argval, None)
            is_call = bool(load.arg and load.arg & 1)
            if self._is_resolvable(value, is_call):
                argument = add_global(f"self.{load.argval}", value)
                _overwrite(bytecode, load, load, _replace_load(value, argument, is_call))

        instructions = list(dis.get_instructions(code))
        for index, load in enumerate(instructions):
            if load.opname == "LOAD_SUPER_ATTR" and load.arg and load.arg & 1:
                load_super, load_class, load_self = instructions[index - 3 : index]
                value = self._find_inherited(load_class, load.argval)
                if load_super.argval == "super" and isinstance(value, FunctionType):
                    argument = add_global(f"super({load_class.argval}).{load.argval}", value)
                    operations = [("LOAD_GLOBAL", argument), (load_self.opname, load_self.arg or 0)]
                    _overwrite(bytecode, load_super, load, operations)

        constants = (
            self.rewrite_code(each) if isinstance(each, CodeType) else each
            for each in code.co_consts
        )
        return code.replace(
            co_code=bytes(bytecode),
            co_names=tuple(names),
            co_consts=tuple(constants),
            co_stacksize=code.co_stacksize + 1,
        )

    def _is_resolvable(self, value: Any, is_call: bool) -> bool:
        if is_call:
            return isinstance(value, FunctionType | staticmethod)
        # A built-in class may use one name for a class attribute and for a field of `self`.
        return not is_built_in(self.function) and isinstance(value, (property, *_CONSTANT_TYPES))

    def _find_inherited(self, load_class: dis.Instruction, name: str) -> Any:
        """Look up `name` after the class that is the first argument of `super`, in the MRO."""
        cells = zip(
            self.function.__code__.co_freevars, self.function.__closure__ or (), strict=True
        )
        scope = self.function.__globals__ | {key: cell.cell_contents for key, cell in cells}
        bases = self.owner.__mro__
        if (current := scope.get(load_class.argval)) not in bases:
            return None
        later_bases = bases[bases.index(current) + 1 :]
        return next((vars(base)[name] for base in later_bases if name in vars(base)), None)


def _replace_load(value: Any, argument: int, is_call: bool) -> list[_Operation]:
    """Return the operations that replace a LOAD_ATTR, with `self` on top of the stack."""
    if isinstance(value, FunctionType):
        return [("LOAD_GLOBAL", argument), ("SWAP", 2)]
    if isinstance(value, property):
        return [("LOAD_GLOBAL", argument), ("SWAP", 2), ("CALL", 0)]
    return [("POP_TOP", 0), ("LOAD_GLOBAL", argument | is_call)]


def _overwrite(
    bytecode: bytearray, first: dis.Instruction, last: dis.Instruction, operations: list[_Operation]
) -> None:
    """Pad with NOPs to the same length, so that jumps and line numbers stay valid."""
    encoded = b"".join(
        bytes([dis.opmap[opname], argument]) + bytes(2 * _CACHE_COUNTS.get(opname, 0))
        for opname, argument in operations
    )
    padding = repeat((dis.opmap["NOP"], 0), (last.end_offset - first.offset - len(encoded)) // 2)
    bytecode[first.offset : last.end_offset] = encoded + bytes(chain.from_iterable(padding))
