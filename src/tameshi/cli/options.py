"""Parse command-line option values into the tables of an experiment file."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tameshi.cli.app import ExperimentOverrides
from tameshi.core.declaration import normalize_keys
from tameshi.core.errors import InputError
from tameshi.experiments.description import as_problem, read_experiment_file
from tameshi.experiments.description.log_problem import is_log
from tameshi.logs.numbers import parse_number

_NAME_PARAMETERS = (  # their values may be names, which are kept as text
    "arm",
    "names",
    "reward",
    "trials",
    "columns",
    "propensity",
    "sheet",
    "time",
    "unit",
    "exclude",
    "start",
    "policy",
)


def build_experiment_table(file: Path | None, overrides: ExperimentOverrides) -> dict[str, Any]:
    if not (file or overrides.arms or overrides.problem or overrides.log):
        raise InputError("give an experiment file, or --arms 0.3,0.7 --policy ucb1 --steps 1000")
    table = read_table_with_problem(
        file, overrides.problem, overrides.arms, overrides.names, overrides.log
    )
    for name in ("steps", "episodes", "batch", "runs", "seed", "traces"):
        if (text := getattr(overrides, name)) is not None:
            table[name] = _parse_scalar(text)
    if overrides.delay is not None:
        table["delay"] = parse_delay(overrides.delay)
    for name in ("policy", "learner"):
        if texts := getattr(overrides, name):
            table[name] = [parse_kind(text, f"--{name}") for text in texts]
    return table


def read_table_with_problem(
    file: Path | None,
    problem: str | None,
    arms: str | None = None,
    names: str | None = None,
    log: str | None = None,
) -> dict[str, Any]:
    """Return the file's table, with its problem overridden by the other arguments."""
    table = normalize_keys(read_experiment_file(file)) if file else {}
    changes = parse_kind(problem, "--problem") if problem else {}
    if arms is not None:
        parsed = _parse_scalar(arms) if arms.strip().isdecimal() else parse_values(arms)
        is_count = isinstance(parsed, int)
        changes |= {"arms": parsed if is_count else None, "means": None if is_count else parsed}
    if names is not None:
        changes["names"] = [name.strip() for name in names.split(",")]
    if log or is_log(changes):
        table["problem"] = changes | ({"kind": "log", "path": log} if log else {})
    elif changes:
        table["problem"] = (
            {"kind": "bernoulli"} | normalize_keys(table.get("problem", {})) | changes
        )
    if "problem" in table:
        table["problem"] = as_problem(table["problem"])  # now, to free a long table's memory
    return table


def parse_kind(text: str, option: str) -> dict[str, Any]:
    """Parse `kind:name=value,name=value,value` into a table. Several values make a list.

    >>> parse_kind("epsilon-greedy:epsilon=0.01,0.1,ties=first", "--policy")
    {'kind': 'epsilon-greedy', 'epsilon': [0.01, 0.1], 'ties': 'first'}
    >>> parse_kind("fixed:arm=1,01,1.10,true", "--policy")
    {'kind': 'fixed', 'arm': [1, '01', '1.10', 'true']}
    """
    kind, _, parameters = text.partition(":")
    texts_by_name: dict[str, list[str]] = {}
    for part in filter(None, parameters.split(",")):
        name, equals, value = part.partition("=")
        if equals and name.strip() in (*texts_by_name, "kind"):
            raise InputError(f"gives {name.strip()} twice in {text!r}", option)
        if equals:
            texts_by_name[name.strip()] = [value]
        elif texts_by_name:
            next(reversed(texts_by_name.values())).append(part)
        else:
            raise InputError(f"should look like ucb1:alpha=0.5 (got {text!r})", option)
    table: dict[str, Any] = {"kind": kind}
    for name, parts in texts_by_name.items():
        joined = ",".join(parts)
        values = parse_values(joined, _parse_name if name in _NAME_PARAMETERS else _parse_scalar)
        is_list = len(values) != 1 or "[" in joined
        parsed = joined if name in ("label", "path") else values if is_list else values[0]
        outer, dot, inner = name.partition(".")
        if dot and not isinstance(table.get(outer, {}), dict):
            raise InputError(f"gives {outer} twice in {text!r}", option)
        table[outer] = {**table.get(outer, {}), inner: parsed} if dot else parsed
    return table


def parse_delay(text: str) -> Any:
    return parse_kind(text, "--delay") if text[:1].isalpha() else _parse_scalar(text)


def parse_search(texts: list[str]) -> dict[str, Any]:
    """Parse `--search`: a range becomes a tuple, and a bare name becomes None.

    >>> parse_search(["epsilon=0.01..1", "decay", "ties=first,random"])
    {'epsilon': (0.01, 1), 'decay': None, 'ties': ['first', 'random']}
    """
    search: dict[str, Any] = {}
    for name, _, text in (each.partition("=") for each in texts):
        bounds = tuple(map(_parse_scalar, text.split("..")))
        search[name.strip().replace("-", "_")] = (
            bounds if len(bounds) > 1 else parse_values(text) or None
        )
    return search


def parse_rates(text: str) -> list[Any]:
    """Parse comma-separated numbers or percentages.

    >>> parse_rates("1.5%, 0.02")
    [0.015, 0.02]
    """
    return [
        parse_number(part, "point") if "%" in part else _parse_scalar(part)
        for part in text.split(",")
    ]


def parse_split(text: str) -> list[Any] | dict[str, Any]:
    """Parse a traffic split, with or without arm names.

    >>> parse_split("90/10"), parse_split("A=75%,B=25%")
    ([90, 10], {'A': 75, 'B': 25})
    """
    if "=" not in text:
        return [_parse_scalar(part.strip("% ")) for part in re.split("[,/:]", text)]
    pairs = (part.rpartition("=") for part in text.split(","))
    return {name.strip(): _parse_scalar(share.strip("% ")) for name, _, share in pairs}


def parse_values(text: str, parse: Callable[[str], Any] | None = None) -> list[Any]:
    return [(parse or _parse_scalar)(part) for part in text.strip("[] ").split(",") if part.strip()]


def _parse_name(text: str) -> Any:
    """Keep names such as 01 and 1.10 as text. A number in canonical form may be an index."""
    text = text.strip()
    return value if str(value := _parse_scalar(text)) == text and text[:1].isdigit() else text


def _parse_scalar(text: str) -> Any:
    """Parse a number or a Boolean. Other text is returned for the declaration to validate."""
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(unicodedata.normalize("NFKC", text))
    return {"true": True, "false": False}.get(text.strip().lower(), text.strip())
