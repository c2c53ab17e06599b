"""Separate namespaces for the state that users' classes declare and the kernel's own.

A field `total` that a user's policy declares is stored as `policy.total`. That policy's functions
access it as `run.total`, while the kernel's access their own field of that name.
"""

import dis
from collections.abc import Container, Iterable
from itertools import chain, pairwise
from types import CodeType
from typing import Any

import numpy as np

from tameshi.core.introspection import is_built_in


def qualify_terms(owner: Any, declaration: str) -> list[str]:
    """Return the record names of the fields that `owner` lists in, say, its "arm_terms"."""
    built_in_bases = filter(is_built_in, owner.__mro__)
    inherited = {name for base in built_in_bases for name in vars(base).get(declaration, ())}
    return [
        name if name in inherited else f"{owner.term_scope}.{name}"
        for name in getattr(owner, declaration)
    ]


def find_aliases(fields: Iterable[str], reserved: Container[str]) -> dict[str, str]:
    """Map the plain name of each qualified field to that field, unless the name is `reserved`."""
    plain_names = {_unqualify(field): field for field in fields}
    return {name: field for name, field in plain_names.items() if name not in reserved}


def get_qualified_fields(owner: Any) -> tuple[str, ...]:
    """Return the qualified names of all the fields that a user's class declares."""
    if hasattr(owner, "get_state_fields"):
        names: Iterable[str] = (field.record_name for field in owner.get_state_fields())
    else:
        declarations = getattr(owner, "term_declarations", ())
        names = chain.from_iterable(qualify_terms(owner, each) for each in declarations)
    return tuple(name for name in names if "." in name)


def qualify_attributes(code: CodeType, fields: tuple[str, ...]) -> CodeType:
    """Rewrite `x.total` as `x.<policy.total>`, unless `x` is a global or `total` a method."""
    indices = {_unqualify(field): index for index, field in enumerate(fields, len(code.co_names))}
    bytecode = bytearray(code.co_code)
    is_global = False  # whether the operand is a global, or an attribute of one such as `tm.rng`
    for previous, instruction in pairwise(dis.get_instructions(code)):
        is_global = previous.opname == "LOAD_GLOBAL" or (
            is_global and previous.opname == "LOAD_ATTR"
        )
        if instruction.opname == "STORE_ATTR" and instruction.argval in indices:
            bytecode[instruction.offset + 1] = indices[instruction.argval]
        elif instruction.opname == "LOAD_ATTR" and instruction.argval in indices:
            is_method = bytecode[instruction.offset + 1] & 1
            if not (is_method or is_global):
                bytecode[instruction.offset + 1] = indices[instruction.argval] << 1
    constants = (
        qualify_attributes(each, fields) if isinstance(each, CodeType) else each
        for each in code.co_consts
    )
    return code.replace(
        co_code=bytes(bytecode), co_names=code.co_names + fields, co_consts=tuple(constants)
    )


def resolve_field(fields: Container[str], name: str) -> str:
    """A user's run field `pulls` is not in the arm's record, so `arm.pulls` stays the kernel's."""
    return name if name in fields else _unqualify(name)


def view_in_scope(records: Any, scope: str) -> Any:
    """Return a view of NumPy records in which plain names resolve to the fields of `scope`."""
    fields = records.dtype.fields
    scoped = {_unqualify(name): fields[name] for name in fields if name.startswith(f"{scope}.")}
    if not scoped:
        return records
    visible = {**fields, **scoped}
    formats, offsets = zip(*visible.values(), strict=True)
    layout = {"names": [*visible], "formats": formats, "offsets": offsets}
    return records.view(np.dtype(layout | {"itemsize": records.itemsize}))  # type: ignore[call-overload]


def _unqualify(field: str) -> str:
    return field.rpartition(".")[2]
