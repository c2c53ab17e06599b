"""Read a log: open it, infer its layout from a sample, then build it from every row."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from tameshi.core.errors import InputError
from tameshi.logs.ambiguity import AmbiguityError, Choice, format_choice
from tameshi.logs.building import LogBuilder
from tameshi.logs.columns import profile_columns
from tameshi.logs.infer_arm import infer_arm
from tameshi.logs.infer_reward import infer_reward
from tameshi.logs.layout import Layout
from tameshi.logs.log import Log
from tameshi.logs.options import LogOptions
from tameshi.logs.reshape import concatenate_tables, reshape_table
from tameshi.logs.sources import open_table
from tameshi.logs.table import HEAD_ROWS, Table, create_table
from tameshi.logs.times import infer_time
from tameshi.logs.vocabulary import find_metric_stem

_MAX_CHOICES = 8
_MAX_PREVIEW_ARMS = 3


def read_log(source: Any, options: LogOptions, known: Collection[str] = ()) -> Log:
    """Read a path, a DataFrame or a list of paths.

    `known` holds a live agent's arm names. These are never totals or other spellings of an arm,
    and with them a column named ticket is used.
    """
    sources = list(source) if isinstance(source, list | tuple) else [source]
    are_paths = all(isinstance(each, str | os.PathLike) for each in sources)
    if not sources or (len(sources) > 1 and not are_paths):
        raise InputError("should be a file's path, a list of paths, or a DataFrame", "log")
    tables = []
    for each in sources:
        with _attribute_errors(str(each) if are_paths else "log"):
            tables.append(reshape_table(open_table(each, options), options))
    with _attribute_errors(", ".join(map(str, sources)) if are_paths else "log"):
        table = concatenate_tables([*map(Path, sources)], tables) if tables[1:] else tables[0]
        try:
            return _read_table(table, options, set(known))
        except AmbiguityError as error:
            raise _describe_choices(error, table, options, set(known)) from None


@contextmanager
def _attribute_errors(source_name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(str(error), source_name) from None


def _read_table(table: Table, options: LogOptions, known: Collection[str]) -> Log:
    layout = Layout(profile_columns(table), options, known)
    layout.assign_named_roles()
    infer_arm(layout)
    if layout.shape != "columns":
        infer_reward(layout)
    infer_time(layout)
    builder = LogBuilder(table, layout)
    log = builder.build()
    roles = {role: column.name for role, column in layout.roles.items()}
    if "arm" in roles and layout.roles["arm"].index == table.label_column:
        log.reading["arm_source"] = roles.pop("arm").rstrip("_")
    stem = find_metric_stem(log.names) if log.shape == "columns" else ""
    unused = [each for each in layout.get_unassigned() if each.index != table.label_column]
    log.reading |= table.metadata | {
        "shape": log.shape,
        "columns": roles,
        "metric": roles.get("reward") or roles.get("rate") or stem,
        "unused": [each.name for each in unused if each.name],
        "left_out": builder.rows.left_out,
        "notes": builder.rows.notes,
    }
    return log


def _describe_choices(
    error: AmbiguityError, table: Table, options: LogOptions, known: Collection[str]
) -> InputError:
    """Try each choice on the sample, so that the error shows what it would give."""
    sampled = create_table(pd.DataFrame(table.sample, dtype=object), table.names)
    sampled = replace(table, read=sampled.read, is_preview=True)
    attempts = 3 * _MAX_CHOICES

    def preview(choices: list[Choice], depth: int) -> Iterator[tuple[Choice, str]]:
        nonlocal attempts
        for choice in choices:
            if (attempts := attempts - 1) < 0:
                return
            try:
                yield (
                    choice,
                    _summarize(_read_table(sampled, options.model_copy(update=choice), known)),
                )
            except AmbiguityError as nested:
                if depth and len(choices) * len(nested.choices) <= _MAX_CHOICES:
                    yield from preview([choice | each for each in nested.choices], depth - 1)
                else:
                    yield choice, f"(then {nested.problem})"
            except InputError as failure:
                failures.append((choice, f"(then {failure})"))

    failures: list[tuple[Choice, str]] = []
    found = list(islice(preview(error.choices, 2), _MAX_CHOICES)) or failures[:_MAX_CHOICES]
    lines = [f"\n  {format_choice(choice)}  {summary}" for choice, summary in found]
    scope = " (previewed on a sample)" * (len(table.sample) > HEAD_ROWS)
    fix = f"choose a reading{scope}:" if lines else "name it"
    return InputError(f"{error.problem}; {fix}{''.join(lines)}", error.field)


def _summarize(log: Log) -> str:
    arms = [
        f"{name[:30]} {total:,.0f}/{pulls:,}"
        if log.is_binary
        else f"{name[:30]} mean {total / max(pulls, 1):.4g} of {pulls:,}"
        for name, pulls, total in zip(
            log.names[:_MAX_PREVIEW_ARMS], log.pulls, log.totals, strict=False
        )
    ]
    if len(log.names) > _MAX_PREVIEW_ARMS:
        arms.append(f"… ({len(log.names):,} arms)")
    if log.time is not None and log.has_dates and 0 <= log.time[0] <= log.time[-1] < 1e5:
        first, last = pd.to_datetime(log.time[[0, -1]], unit="D").strftime("%Y-%m-%d")
        arms.append(f"{first} to {last}")
    return "gives " + ", ".join(arms)
