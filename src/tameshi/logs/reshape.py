"""Convert wide tables, and several files, into one table with an arm column."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import numpy as np
import pandas as pd

from tameshi.core.declaration import normalize_name
from tameshi.core.errors import InputError
from tameshi.logs.numbers import is_number, parse_number
from tameshi.logs.options import LogOptions
from tameshi.logs.table import Cells, Data, Request, Table, check_row_count, create_table
from tameshi.logs.total_rows import is_total_hint, is_total_label
from tameshi.logs.vocabulary import are_arm_names, classify_heading

_METRIC_ROLES = {"trials", "count", "reward", "failures", "rate"}
_MAX_METRICS = 30
_BOUNDARY = re.compile(
    r"[\s_:./|()（）・-]+|(?<=[a-z])(?=[A-Z])|(?<=[!-~])(?=[^ -~])|(?<=[^ -~])(?=[!-~])"
    r"|の|(?<=[^ -~])(?=[^ -~])"
)


def reshape_table(table: Table, options: LogOptions) -> Table:
    if options.columns or options.shape == "columns" or len(table.names) < 2:
        return table
    return _transpose(table, options) or _unpivot(table, options) or table


def _transpose(table: Table, options: LogOptions) -> Table | None:
    """Totals with a row for each metric and a column for each arm."""
    rows = [row for row in table.sample if any(row[1:])]
    labels, headings = [row[0] for row in rows], table.names[1:]
    if not 1 < len(set(labels)) == len(rows) <= _MAX_METRICS or options.arm not in (None, "arm"):
        return None
    roles = {classify_heading(label).role for label in labels}
    heading_roles = {classify_heading(name).role for name in headings if len(name) > 1}
    first_role = classify_heading(table.names[0]).role
    has_metric_labels = "trials" in roles and bool(roles & {"reward", "rate"})
    if not has_metric_labels:
        cells = [parse_number(cell, "point") for row in rows for cell in row[1:]]
        outcomes = [parse_number(label, "point") for label in labels if not is_total_hint(label)]
        has_metric_labels = sorted(outcomes) == [0, 1] or {"reward", "failures"} <= roles
        has_arm_headings = are_arm_names([name for name in headings if not is_total_label(name)])
        may_have = not any(map(is_number, labels)) and (len(rows) <= 3 or roles & _METRIC_ROLES)
        if (
            not (has_metric_labels or (has_arm_headings and may_have))
            or not table.has_header
            or heading_roles & _METRIC_ROLES
            or first_role in ("arm", "time", "unit")
            or any(map(is_number, headings))
            or are_arm_names(labels)
            or not any(cell > 1 for cell in cells)
        ):
            return None
    names, *turned = zip(["arm", *headings], *rows, strict=True)
    return replace(
        create_table(pd.DataFrame(turned, dtype=object), names, 2), metadata=table.metadata
    )


def _split_heading(name: str) -> Iterator[tuple[str, str]]:
    for found in _BOUNDARY.finditer(name[:100]):
        left, right = name[: found.start()].strip(" _-"), name[found.end() :].strip(" _-)）")
        if left and right:
            yield left, right


def _find_grid(names: list[str]) -> dict[str, dict[str, int]]:
    """The column of each arm and metric, where headings join the two, as in views_A."""
    splits = {index: list(_split_heading(name)) for index, name in enumerate(names[:2000])}
    best: tuple[tuple[int, ...], dict[str, dict[str, int]]] = (0,), {}
    for side in (0, 1):
        pairs = {i: [(pair[side], pair[1 - side]) for pair in each] for i, each in splits.items()}
        arm_counts = Counter(arm for each in pairs.values() for arm in {arm for arm, _ in each})
        metric_counts = Counter(m for each in pairs.values() for m in {m for _, m in each})
        grid: dict[str, dict[str, int]] = {}
        for index, each in pairs.items():
            shared = [pair for pair in each if arm_counts[pair[0]] > 1 < metric_counts[pair[1]]]
            if shared:
                arm, metric = max(shared, key=lambda pair: (len(pair[0]), len(pair[1])))
                grid.setdefault(arm, {})[metric] = index
        metrics = {metric for each in grid.values() for metric in each}
        arms = [arm for arm in grid if not is_total_hint(arm)]
        if (
            len(arms) < 2
            or len(metrics) < 2
            or any(each.keys() != metrics for each in grid.values())
        ):
            continue
        role_count = len({classify_heading(metric).role for metric in metrics} & _METRIC_ROLES)
        score = (role_count + are_arm_names(arms), len(grid) * len(metrics))
        if score[0] and score > best[0]:
            best = score, grid
    return best[1]


def _unpivot(table: Table, options: LogOptions) -> Table | None:
    """A group of columns for each arm becomes a row for each arm."""
    grid = _find_grid(table.names)
    used = {index for each in grid.values() for index in each.values()}
    shared = [index for index in range(len(table.names)) if index not in used]
    names = [table.names[index] for index in shared]
    if not grid or any(
        classify_heading(name).role == "arm"
        or normalize_name(name) == normalize_name(options.arm or "\0")
        for name in names
    ):
        return None
    metrics, parts = list(next(iter(grid.values()))), {}
    for arm, columns in grid.items():
        indices = [*shared, *(columns[metric] for metric in metrics)]
        parts[arm] = (table, dict(enumerate(indices)))
    stacked = _stack(parts, [*names, *metrics], "headings", lambda _, row: row)
    return replace(stacked, metadata=table.metadata)


def concatenate_tables(paths: list[Path], tables: list[Table]) -> Table:
    """Align several files by heading, and add a column `file` with their stems."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("names a file twice; give each once")
    labels = [path.stem for path in paths]
    if len(set(labels)) < len(labels):
        labels = [str(path) for path in paths]
    is_single = all(len(table.names) == 1 for table in tables)
    names: dict[str, str] = {}
    columns = []
    for table in tables:
        headings = tables[0].names if is_single else table.names
        columns.append({normalize_name(name): index for index, name in enumerate(headings)})
        names = {normalize_name(name): name for name in headings} | names
    order = list(dict.fromkeys(key for each in columns for key in each))
    parts = {
        label: (table, {order.index(key): index for key, index in each.items()})
        for label, table, each in zip(labels, tables, columns, strict=True)
    }
    stacked = _stack(
        parts, [names[key] for key in order], "file", lambda i, row: f"{row} of {paths[i].name}"
    )
    metadata = tables[0].metadata | {"files": [path.name for path in paths]}
    return replace(stacked, metadata=metadata, has_header=tables[0].has_header)


def _stack(
    parts: dict[str, tuple[Table, dict[int, int]]],
    names: list[str],
    label_name: str,
    format_row: Callable[[int, int | str], int | str],
) -> Table:
    """Each part is a label, a table, and that table's column for each index into `names`."""
    label_column = len(names)

    def read(requests: Collection[Request]) -> Data:
        loaded, sizes = [], []
        for table, columns in parts.values():
            own = [Request(columns[each.column]) for each in requests if each.column in columns]
            loaded.append(table.read({Request(min(columns.values())), *own}))
            sizes.append(len(next(iter(loaded[-1].cells.values())).codes))
        check_row_count(sum(sizes))
        starts = [0, *accumulate(sizes)]

        def join(column: int) -> Cells:
            return _concatenate_cells(
                [
                    data.cells[Request(columns[column])]
                    if column in columns
                    else Cells.from_codes(
                        np.zeros(size, np.int32), [label * (column == label_column)]
                    )
                    for (label, (_, columns)), data, size in zip(
                        parts.items(), loaded, sizes, strict=True
                    )
                ]
            )

        def get_row_number(row: int) -> int | str:
            part = bisect_right(starts, row) - 1
            return format_row(part, row_numbers[part](row - starts[part]))

        row_numbers = [data.get_row_number for data in loaded]
        overflows = [
            np.zeros(size, bool) if data.overflow is None else data.overflow
            for data, size in zip(loaded, sizes, strict=True)
        ]
        cells = {each: join(each.column) for each in requests}
        return Data(cells, get_row_number, np.concatenate(overflows))

    sample = [
        [*(row[columns[index]] if index in columns else "" for index in range(len(names))), label]
        for label, (table, columns) in parts.items()
        for row in table.sample
        if any(row[index] for index in columns.values())
    ]
    while label_name in names:
        label_name += "_"
    return Table([*names, label_name], sample, read, label_column=label_column)


def _concatenate_cells(parts: list[Cells]) -> Cells:
    codes, texts = pd.factorize(np.concatenate([each.texts for each in parts]))
    mappings = np.split(codes.astype(np.int32), list(accumulate(len(each.texts) for each in parts)))
    joined = [mapping[each.codes] for mapping, each in zip(mappings, parts, strict=False)]
    return Cells.from_codes(np.concatenate(joined), texts.tolist())
