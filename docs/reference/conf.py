"""Sphinx configuration. The directives are generated from `tameshi.__all__` and appended to
index.rst, so a new export needs no edit here.
"""

import inspect
import sys
from annotationlib import Format, get_annotations
from collections import defaultdict
from collections.abc import Iterator
from importlib.metadata import version as get_version
from types import ModuleType
from typing import Any, get_args

from sphinx.application import Sphinx

import tameshi
from tameshi.board_games.player import Player
from tameshi.core.declaration import Declaration

project = "Tameshi"
release = get_version("tameshi")
extensions = ["sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "code"  # docstrings quote names in single backticks, as Markdown does
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give the types
napoleon_custom_sections = [("Attributes", "params_style")]  # allows entries such as "a, b : int"
toc_object_entries_show_parents = "hide"
html_show_copyright = False
html_show_sourcelink = False
html_sidebars = {"**": ["searchfield.html", "localtoc.html"]}


def iterate_exports(module: ModuleType, prefix: str) -> Iterator[tuple[str, Any]]:
    """Yield the public name and value of each export of `module` and its exported modules."""
    for name in module.__all__:
        value = getattr(module, name)
        yield f"{prefix}.{name}", value
        if inspect.ismodule(value):
            yield from iterate_exports(value, f"{prefix}.{name}")


def iterate_classes(annotation: Any) -> Iterator[type]:
    """Yield the classes of Tameshi in an annotation such as `list[A | B]`."""
    if inspect.isclass(annotation) and annotation.__module__.startswith("tameshi."):
        yield annotation
    for argument in get_args(annotation):
        yield from iterate_classes(argument)


def is_declared(value: Any) -> bool:
    return inspect.isclass(value) and issubclass(value, Declaration)


def is_registered(declared: type[Declaration]) -> bool:
    return declared in (declared.catalogue or {}).values()


def format_directive(name: str, value: Any) -> str:
    if inspect.ismodule(value):
        return f".. automodule:: {name}"
    if not inspect.isclass(value):
        return f".. auto{'function' if callable(value) else 'data'}:: {name}"
    if issubclass(value, Player) or (is_declared(value) and is_registered(value)):
        return f".. autoclass:: {name}"  # hooks are documented on the base classes only
    hidden_bases = [
        base.__name__
        for base in value.__mro__
        if base in Declaration.__mro__ or not base.__module__.startswith("tameshi.")
    ]
    lines = [f".. autoclass:: {name}", ":members:", f":inherited-members: {','.join(hidden_bases)}"]
    if is_declared(value):
        # Nested state classes are shared by subclasses, and Sphinx rejects duplicate entries.
        nested = [key for key in dir(value) if inspect.isclass(inspect.getattr_static(value, key))]
        hidden = [*dir(Declaration), *value.model_fields, *nested]
        lines.append(f":exclude-members: {','.join(hidden)}")
    return "\n   ".join(lines)


def append_directives(_app: Sphinx, _document: str, source: list[str]) -> None:
    exports = dict(iterate_exports(tameshi, "tameshi"))
    sections, returned = defaultdict(list), {}
    for name, value in exports.items():
        module_name = name if inspect.ismodule(value) else name.rpartition(".")[0]
        if module_name == "tameshi":
            module_name = sys.modules[value.__module__].__package__
        sections[module_name.removeprefix("tameshi.")].append(format_directive(name, value))
        if inspect.isfunction(value):
            annotation = get_annotations(value, format=Format.FORWARDREF).get("return")
            returned |= {f"{c.__module__}.{c.__name__}": c for c in iterate_classes(annotation)}
    sections = dict(sorted(sections.items()))
    sections["Other return types"] = [
        format_directive(f"{name}()", value)  # without the signature: users do not construct them
        for name, value in sorted(returned.items())
        if value not in exports.values() and not is_declared(value)
    ]
    for title, directives in sections.items():
        source[0] += "\n\n".join(["", f"{title}\n{'-' * len(title)}", *directives])


def format_signature(_app: Sphinx, _what: str, _name: str, value: Any, *_: Any) -> Any:
    """List a declared class's parameters in positional order, which is not pydantic's order."""
    if not is_declared(value):
        return None
    fields = {name: value.model_fields[name] for name in value.get_parameter_names()}
    parameters = (
        name if field.is_required() else f"{name}={field.get_default(call_default_factory=True)!r}"
        for name, field in fields.items()
    )
    return f"({', '.join(parameters)})", None


def append_parameters(
    _app: Sphinx, _what: str, _name: str, value: Any, _options: Any, lines: list[str]
) -> None:
    """Document a declared class's parameters with its fields' descriptions."""
    if is_declared(value):
        fields = value.model_fields
        entries = [
            f":param {name}: {fields[name].description}" for name in value.get_parameter_names()
        ]
        index = next(
            (i for i, line in enumerate(lines) if line.startswith(".. rubric")), len(lines)
        )
        lines[index:index] = ["", *entries, ""]  # before the Examples section


def setup(app: Sphinx) -> None:
    app.connect("source-read", append_directives)
    app.connect("autodoc-process-signature", format_signature)
    app.connect("autodoc-process-docstring", append_parameters)
