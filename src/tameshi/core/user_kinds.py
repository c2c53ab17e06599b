"""Turn a user's function or class into a declared kind, whose arguments are its parameters."""

import inspect
import textwrap
from contextlib import suppress
from typing import Any

import pydantic

from tameshi.core.declaration import Declaration, get_user_kind, to_kebab_case
from tameshi.core.errors import InputError
from tameshi.core.values import Integer, Number


def declare_kind[Base: Declaration](
    source: Any,
    base: type[Base],
    arguments: list[inspect.Parameter],
    numbers_only: bool = False,
) -> type[Base]:
    """Return an unregistered subclass of `base`, named after `source`, with these parameters."""
    name = source.__name__.strip("<>")
    fields: dict[str, Any] = {}
    for argument in arguments:
        if argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
            raise InputError("name each argument, without * or **", f"{name}.{argument.name}")
        if argument.name in (*dir(base), *base.get_parameter_names()) or argument.name.startswith(
            "_"
        ):
            raise InputError(
                "this name is reserved; rename the argument", f"{name}.{argument.name}"
            )
        default = ... if argument.default is argument.empty else argument.default
        description = "a parameter with no default" if default is ... else None
        field = pydantic.Field(default, description=description, validate_default=numbers_only)
        fields[argument.name] = _infer_number_type(argument) if numbers_only else Any, field
    declared = pydantic.create_model(
        name,
        __base__=base,
        __module__=str(source.__module__),
        __doc__=source.__doc__,
        __cls_kwargs__={"register": False},
        **fields,
    )
    declared.kind = get_user_kind(to_kebab_case(name), base.catalogue or {})
    with suppress(OSError, TypeError):  # typed at a prompt
        declared.source = textwrap.dedent(inspect.getsource(source))
    return declared


def _infer_number_type(argument: inspect.Parameter) -> Any:
    if isinstance(argument.default, bool) or argument.annotation in (bool, "bool"):
        return bool
    return Integer if argument.annotation in (int, "int") else Number
