"""Everything under `tm.` documents its parameters, which the generated reference then shows."""

import inspect
import re
from annotationlib import Format

import pytest

import tameshi as tm
from tameshi.core.declaration import Declaration


def iterate_exports(module, prefix):
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from iterate_exports(value, f"{prefix}.{name}")
        else:
            yield f"{prefix}.{name}", value


def parse_parameter_names(docstring, title="Parameters"):
    """Return the names described in the section `title` of a NumPy-style docstring."""
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}$", docstring, flags=re.MULTILINE)
    section = dict(zip(parts[::2], parts[1::2], strict=True)).get(title, "")
    entries = re.findall(r"^([*\w][*\w, ]*)(?::.*)?\n +\S", section, flags=re.MULTILINE)
    return {name for entry in entries for name in re.findall(r"\w+", entry)}


EXPORTS = dict(iterate_exports(tm, "tm"))
DECLARED = [
    name
    for name, value in EXPORTS.items()
    if inspect.isclass(value) and issubclass(value, Declaration)
]
CALLABLES = [name for name, value in EXPORTS.items() if callable(value) and name not in DECLARED]


def test_exports_include_functions_classes_and_declared_kinds():
    assert {"tm.simulate", "tm.LiveAgent"} <= set(CALLABLES)
    assert {"tm.UCB1", "tm.Bernoulli", "tm.QLearning"} <= set(DECLARED)


def test_parser_reads_only_described_entries_of_the_parameters_section():
    docstring = """Summary that mentions steps.

    Parameters
    ----------
    a, b : float
        The prior.
    undescribed : int
    **options
        Passed to `run`.

    Returns
    -------
    index : float
        The index.
    """
    assert parse_parameter_names(inspect.cleandoc(docstring)) == {"a", "b", "options"}


@pytest.mark.parametrize("name", CALLABLES)
def test_docstring_describes_every_parameter(name):
    value = EXPORTS[name]
    assert value.__doc__
    documented = parse_parameter_names(inspect.getdoc(value))
    if inspect.isclass(value):  # a dataclass's parameters are its attributes
        documented |= parse_parameter_names(inspect.getdoc(value), "Attributes")
        documented |= parse_parameter_names(inspect.getdoc(value.__init__) or "")
    signature = inspect.signature(value, annotation_format=Format.STRING)
    assert set(signature.parameters) - documented == set()


@pytest.mark.parametrize("name", DECLARED)
def test_every_declared_field_has_a_description(name):
    declared = EXPORTS[name]
    assert declared.__doc__
    assert [key for key, field in declared.model_fields.items() if not field.description] == []
