"""`tameshi list`: the catalogue, read from the declarations."""

import inspect
from collections.abc import Iterator, Mapping

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table

from tameshi.bandits.catalogue import POLICIES, PROBLEMS
from tameshi.board_games.specification import BOARD_GAMES, PLAYERS
from tameshi.core.declaration import Declaration
from tameshi.experiments import examples
from tameshi.experiments.description import read_experiment_file
from tameshi.figures import FIGURES
from tameshi.mdp.catalogue import LEARNERS, MDPS

_CATALOGUES: dict[str, Mapping[str, type[Declaration]]] = {
    "Bandits": PROBLEMS,
    "Policies": POLICIES,
    "Problems with states": MDPS,
    "Learners": LEARNERS,
    "Board games": BOARD_GAMES,
    "Players": PLAYERS,
}


def format_markdown() -> str:
    """Return the text of docs/catalogue.md."""
    lines = ["# Catalogue", "", "`tameshi list --markdown` writes this page from the declarations."]
    for heading, kinds in _CATALOGUES.items():
        lines += ["", f"## {heading}"]
        for kind, kind_class in kinds.items():
            docstring = inspect.cleandoc(kind_class.__doc__ or "")
            lines += ["", f"### `{kind}`, `tm.{kind_class.__name__}`", "", docstring]
            if rows := [f"- `{name}`: {text}" for name, text in _describe_parameters(kind_class)]:
                lines += ["", *rows]
    return "\n".join(lines)


def print_catalogue() -> None:
    sections = {
        **{heading: _list_kind_rows(kinds) for heading, kinds in _CATALOGUES.items()},
        "Figures": [(name, kind.title) for name, kind in FIGURES.items()],
        "Examples": [
            (name, read_experiment_file(examples.get_path(name))["title"])
            for name in examples.NAMES
        ],
    }
    console = Console(markup=False, emoji=False, highlight=False)
    for heading, rows in sections.items():
        table = Table.grid(Column(style="cyan", no_wrap=True), Column(), padding=(0, 2))
        for row in rows:
            table.add_row(*row)
        console.print(heading, style="bold")
        console.print(Padding(table, (0, 0, 1, 2), expand=False))


def _list_kind_rows(kinds: Mapping[str, type[Declaration]]) -> list[tuple[str, str]]:
    rows = []
    for kind, kind_class in kinds.items():
        rows.append((kind, kind_class.get_short_description()))
        rows += [(f"    {name}", f"    {text}") for name, text in _describe_parameters(kind_class)]
    return rows


def _describe_parameters(kind_class: type[Declaration]) -> Iterator[tuple[str, str]]:
    for name in kind_class.get_parameter_names():
        field = kind_class.model_fields[name]
        has_default = not field.is_required() and field.default not in (None, {})
        if name not in ("label", "reading"):
            yield name + f" = {field.default}" * has_default, field.description or ""
