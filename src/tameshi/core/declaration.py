"""Declarations: the name, parameters and limits of a kind are written once, as a class.

Validation, experiment files, sweeps and `tameshi list` all derive from that class.
"""

import inspect
import re
import reprlib
import textwrap
import unicodedata
from annotationlib import Format, get_annotations
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Any, ClassVar, Self

import pydantic
from pydantic_core import ErrorDetails

from tameshi.core.errors import InputError, suggest_choice
from tameshi.core.hook_check import check_hook_names, reject_attribute
from tameshi.core.introspection import is_built_in
from tameshi.core.labels import LabeledList, convert_array


class FrozenModel(pydantic.BaseModel):
    """Validated, immutable parameters. Invalid values raise an `InputError`."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, defer_build=True)

    def __init__(self, /, *values: Any, **named: Any) -> None:
        names = self.get_parameter_names()
        if len(values) > len(names):
            raise InputError(f"{type(self).__name__} takes at most {len(names)} positional values")
        positional = dict(zip(names, values, strict=False))
        if duplicates := positional.keys() & named.keys():
            raise InputError("is given twice", duplicates.pop())
        try:
            super().__init__(
                **{key: _convert_to_builtin(value) for key, value in (positional | named).items()}
            )
        except pydantic.ValidationError as invalid:
            # A misspelt key also causes a missing-key error, which is less informative.
            primary = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
            raise self._convert_error(primary) from None

    @classmethod
    @lru_cache(maxsize=256)
    def get_parameter_names(cls) -> tuple[str, ...]:
        """Return the names in positional order: a class's own fields before inherited ones."""
        annotations = (get_annotations(each, format=Format.FORWARDREF) for each in cls.__mro__)
        declared = chain.from_iterable(annotations)
        return tuple(name for name in dict.fromkeys(declared) if name in cls.model_fields)

    @classmethod
    def from_table(cls, table: Any) -> Self:
        """Validate a table from an experiment file, whose keys may be in any letter case."""
        if isinstance(table, cls):
            return table
        field_names = {name.lower(): name for name in cls.model_fields}
        return cls(
            **{field_names.get(key, key): value for key, value in normalize_keys(table).items()}
        )

    @classmethod
    def _convert_error(cls, error: ErrorDetails) -> InputError:
        field, *subpath = error["loc"] or [""]
        path = str(field) + "".join(f"[{index}]" for index in subpath if isinstance(index, int))
        cause = error.get("ctx", {}).get("error")
        if isinstance(cause, InputError):
            return cause.with_parent_field(path)
        if error["type"] == "extra_forbidden":
            return InputError(
                f"unknown key; {suggest_choice(path, cls.get_parameter_names())}", path
            )
        if error["type"] == "missing":
            hint = cls.model_fields[str(field)].description
            return InputError(f"is missing; add it ({hint})", path)
        return InputError(format_validation_error(error), path)


def format_validation_error(error: ErrorDetails) -> str:
    """Return the message for a pydantic error, with the rejected value."""
    context = error.get("ctx", {})
    reason = str(context.get("error") or _ERROR_MESSAGES.get(error["type"], "").format(**context))
    return f"{(reason or error['msg']).removeprefix('Input ')} (got {reprlib.repr(error['input'])})"


_ERROR_MESSAGES = {
    "list_type": "should be a list, such as [0.3, 0.7]",
    "too_short": "is too short; give at least {min_length}",
    "too_long": "should have at most {max_length:,} entries",
    "string_too_short": "should not be empty",
    "string_pattern_mismatch": "should be one line, without control characters",
    "int_from_float": "should be a whole number",
    "int_parsing": "should be a whole number",
    "float_parsing": "should be a number",
    "bool_type": "should be true or false",
    "bool_parsing": "should be true or false",
}


def to_kebab_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|_", "-", name.strip("_<>")).lower()


class Declaration(FrozenModel):
    """One kind of problem, policy or learner. Files name it by its class name in kebab-case."""

    kind: ClassVar[str]
    source: ClassVar[str] = ""
    """The source code of a user's class, which is stored in the result."""

    catalogue: ClassVar[dict[str, Any] | None] = None
    """Where users' subclasses are registered by kind. See `create_catalogue`."""

    def __init_subclass__(cls, register: bool = True, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kind" not in vars(cls):
            cls.kind = to_kebab_case(cls.__name__)
        if "__init__" in vars(cls) and not is_built_in(cls):
            problem = (
                "sets {name}; declare parameters as annotated attributes, such as c: float = 2.0"
            )
            constructor = vars(cls)["__init__"]
            public_names = {name for name in constructor.__code__.co_names if name[0] != "_"}
            reject_attribute([constructor], "STORE_ATTR", public_names, problem)
        if register and not is_built_in(cls):
            with suppress(OSError, TypeError):  # defined interactively
                cls.source = textwrap.dedent(inspect.getsource(cls))
            cls.register()

    @classmethod
    def register(cls) -> None:
        """Add this kind to its catalogue, or leave that to `create_catalogue` if there is none."""
        if cls.catalogue is not None:
            register_kind(cls, cls.catalogue)

    def model_post_init(self, _context: Any) -> None:
        if not is_built_in(type(self)):
            check_hook_names(type(self))

    @classmethod
    def get_short_description(cls) -> str:
        """Return the first paragraph of the docstring, on one line."""
        return " ".join(inspect.cleandoc(cls.__doc__ or "").split("\n\n")[0].split())

    def describe(self) -> dict[str, Any]:
        """Return the table that declares this object in an experiment file."""
        values = {name: getattr(self, name) for name in self.get_parameter_names()}
        return {"kind": self.kind} | {
            name: list(value) if isinstance(value, Sweep) else value
            for name, value in values.items()
            if value is not None
        }


class Sweep(tuple[Any, ...]):
    """The values that a parameter takes in turn."""


def create_catalogue[Kind: Declaration](
    base: type[Kind], built_in: Iterable[type[Kind]]
) -> dict[str, type[Kind]]:
    """Return the `built_in` kinds by name. Users' subclasses of `base` are registered in it."""
    base.catalogue = catalogue = {each.kind: each for each in built_in}
    subclasses = base.__subclasses__()
    for each in subclasses:  # some may have been defined before the catalogue was imported
        subclasses += each.__subclasses__()
        if not is_built_in(each):
            register_kind(each, catalogue)
    return catalogue


def register_kind[Kind: Declaration](
    declaration: type[Kind], catalogue: dict[str, type[Kind]]
) -> None:
    """Let files and saved agents name a user's kind. The latest definition of a name wins."""
    declaration.kind = get_user_kind(declaration.kind, catalogue)
    catalogue[declaration.kind] = declaration


def get_user_kind(name: str, catalogue: Mapping[str, type[Declaration]]) -> str:
    """Prefix a user's kind with `my-` if a built-in has that name, since results store kinds."""
    built_in = {normalize_name(kind) for kind, each in catalogue.items() if is_built_in(each)}
    return f"my-{name}" if normalize_name(name) in built_in else name


def parse_declaration[Kind: Declaration](table: Any, kinds: Mapping[str, type[Kind]]) -> Kind:
    """Validate `table` as the class among `kinds` that its `kind` key names."""
    table = normalize_keys(table)
    if "kind" not in table:
        for key in table:
            if suggest_choice(key, ["kind"]).startswith("did"):
                raise InputError("unknown key; did you mean 'kind'?", key)
        raise InputError(f"is missing; choose from {', '.join(kinds)}", "kind")
    given = table.pop("kind")
    for name, declared in kinds.items():
        if normalize_name(name) == normalize_name(str(given)):
            return declared.from_table(table)
    raise InputError(f"unknown kind {given!r}; {suggest_choice(given, kinds)}", "kind")


def normalize_name(name: str) -> str:
    """Normalise case and character width, and remove hyphens, underscores and spaces."""
    return re.sub(r"[-_\s]", "", unicodedata.normalize("NFKC", name).lower())


def normalize_keys(table: Any) -> dict[str, Any]:
    """Return a copy of `table` with its keys in lower snake_case."""
    if not isinstance(table, Mapping):
        raise InputError(f"should be a table of keys and values (got {reprlib.repr(table)})")
    normalized: dict[str, Any] = {}
    for key, value in table.items():
        name = str(key).strip().lower().replace("-", "_")
        if name in normalized:
            raise InputError("is given twice", name)
        normalized[name] = value
    return normalized


def _convert_to_builtin(value: Any) -> Any:
    """Convert arrays, series, tuples and ranges to Python numbers and lists.

    A labeled series becomes a `LabeledList`, whose labels a validator may read.
    """
    if type(value) in (int, float, str):
        return value
    if (
        type(value) is list and value and type(value[0]) in (dict, float)
    ):  # fast path for long lists
        return value
    if isinstance(value, list | tuple | range) and not isinstance(value, LabeledList):
        return [_convert_to_builtin(each) for each in value]
    return convert_array(value)
