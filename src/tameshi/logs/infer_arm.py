"""Decide which column names the arm, or that each column is an arm."""

import re

import numpy as np

from tameshi.core.errors import InputError
from tameshi.logs.ambiguity import AmbiguityError, Choice
from tameshi.logs.columns import Column, count_groups, find_column, select_best
from tameshi.logs.layout import Layout
from tameshi.logs.table import Floats
from tameshi.logs.total_rows import is_total_hint, is_total_label
from tameshi.logs.vocabulary import (
    are_arm_names,
    find_metric_stem,
    is_control_name,
    normalize_words,
)

_MAX_CODES = 12
_ROW_ATTRIBUTES = ("time", "cyclic", "identifier", "unit", "note", "propensity")


def infer_arm(layout: Layout) -> None:
    """Set `roles["arm"]`, or else the shape `columns` and its `value_columns`."""
    options = layout.options
    if options.columns:
        arms = [find_column(layout.columns, name, "columns") for name in options.columns]
    elif options.shape == "columns":
        arms = _get_arm_columns(layout)
        if not arms:
            raise InputError("no column holds rewards; name those that are arms", "columns")
    elif "arm" in layout.roles:
        return
    elif not (arms := _infer_arm_columns(layout)):
        layout.roles["arm"] = _choose_arm(layout)
        return
    layout.shape, layout.value_columns = "columns", arms


def _is_coded(column: Column) -> bool:
    """Whether a numeric column could hold the numbers of arms."""
    count = len(column.distinct)
    is_repeated = 1 < count <= min(_MAX_CODES, column.filled_count // 2)
    return column.is_count and is_repeated and bool(column.numbers.max() <= count + 1)


def _find_evident_arms(layout: Layout) -> list[Column]:
    """The best of the columns whose heading or values are those of arms."""

    def get_rank(column: Column) -> tuple[float, bool]:
        has_arm_names = are_arm_names(column.distinct) or column.distinct[0] in layout.known
        rank = column.heading.rank if column.role == "arm" else 1.5
        return (min(rank, 1.5) - 0.25 if has_arm_names else rank), not column.heading.is_exact

    found = [
        each
        for each in layout.get_unassigned("arm", "", "identifier")
        if each.distinct and (each.role == "arm" or are_arm_names(each.distinct))
    ]
    found = [each for each in found if len(each.distinct) > 1] or found
    best = min(map(get_rank, found), default=None)
    rivals = [each for each in found if each.role == "arm"]
    found = [each for each in found if get_rank(each) == best]
    if found and found[0].role != "arm" and not any(map(is_control_name, found[0].distinct)):
        found += select_best(rivals)  # A to E may be grades
    return found or [each for each in layout.get_unassigned("arm") if not each.distinct]


def _choose_arm(layout: Layout) -> Column:
    found = _find_evident_arms(layout)
    texts = [each for each in layout.get_unassigned("") if not each.is_numeric]
    varying = [each for each in texts if len(each.distinct) > 1]
    if found and len(found[0].distinct) == 1 and (found[0].heading.rank > 1 or varying):
        found = [] if varying else found  # one campaign, whose ads have an unknown heading
    if not found:
        repeated = [each for each in varying if not each.is_unique]
        covariates = [each for each in layout.get_unassigned("covariate") if not each.is_numeric]
        found = repeated or varying or covariates or texts
        measures = layout.get_measures()
        has_reward = "reward" in layout.roles or any(each.role for each in measures)
        coded = [
            each
            for each in layout.get_measures("")
            if _is_coded(each) and (has_reward or (len(measures) > 1 and not each.is_binary))
        ]
        is_aggregated = any(each.role == "trials" for each in measures) or layout.options.trials
        found = found if found and is_aggregated else found + coded
    found = _remove_equivalents(found)
    if len(found) == 1:
        return found[0]
    found = found or [each for each in layout.get_unassigned() if each.name and each.distinct]
    choices: list[Choice] = [{"arm": each.name} for each in found]
    if len(layout.get_measures()) > 1 and all(each.is_numeric for each in found):
        choices.append({"shape": "columns"})
    raise AmbiguityError("cannot tell which column names the arm", "arm", choices)


def _remove_equivalents(columns: list[Column]) -> list[Column]:
    """Of columns that group the rows alike, such as an ID and a name, keep the more readable."""
    kept: list[Column] = []
    for column in sorted(columns, key=lambda each: each.is_numeric)[:20]:
        size = len(column.cells.texts)
        if not any(
            len(other.cells.texts) == size and count_groups(column, other) == count_groups(column)
            for other in kept
        ):
            kept.append(column)
    return kept


def _get_arm_columns(layout: Layout) -> list[Column]:
    """The numeric columns that could each be an arm, without any that totals the others."""
    found = [
        each
        for each in layout.get_unassigned()
        if each.is_numeric
        and (
            each.role not in _ROW_ATTRIBUTES
            or (each.role == "identifier" and not each.heading.role)
        )
        and not is_total_label(each.name)
    ]
    # Sorted or five-digit rewards look like identifiers, but also like the other arms.
    are_alike = bool(found) and _have_similar_values(found)
    found = [
        each
        for each in found
        if each.role != "identifier" or (are_alike and len(set(np.diff(each.numbers))) > 2)
    ]
    if len(found) < 3 or all(re.fullmatch("[A-Za-z0-9]", each.name) for each in found):
        return found
    values = np.nan_to_num([each.values for each in found])
    total = values.sum(axis=0)

    def is_summary(column: Column, own: Floats) -> bool:
        is_sum = np.allclose(2 * own, total)
        is_mean = np.allclose(len(found) * own, total, atol=0.02) and not (values == own).all()
        min_rows = 1 if is_total_hint(column.name) else 3  # fewer may add up by chance
        return bool((is_sum or is_mean) and np.count_nonzero(own) >= min_rows)

    return [each for each, own in zip(found, values, strict=True) if not is_summary(each, own)]


def _infer_arm_columns(layout: Layout) -> list[Column]:
    """The columns that are arms. Empty if the table has a column that names the arm."""
    if layout.options.shape or layout.roles.keys() & {"reward", "trials", "failures", "count"}:
        return []
    arms = _get_arm_columns(layout)
    names = [each.name for each in arms]
    roles = [
        each.heading.role for each in arms if not (each.name.isdecimal() or len(each.name) == 1)
    ]
    labels = [each for each in layout.get_unassigned("", "arm", "covariate") if not each.is_numeric]
    labels = [each for each in labels if each.distinct or each.role == "arm"]
    is_binary = all(each.is_binary for each in arms)
    are_row_labels = is_binary and all(each.is_unique and each.role != "arm" for each in labels)
    if len(arms) < 2 or (labels and not are_row_labels):
        return []
    are_named = are_arm_names(names) or any(map(is_control_name, names))
    is_alike = _have_similar_values(arms)
    if stem := find_metric_stem(names):  # latency_A, latency_B
        remainders = [normalize_words(name).replace(stem, "") for name in names]
        if are_arm_names(remainders) or any(map(is_control_name, remainders)):
            return arms
    exact_roles = {each.heading.role for each in arms if each.heading.is_exact}
    if are_named and is_alike and exact_roles <= {"", "arm"}:  # Control, One click
        return arms
    has_metric = any(role not in ("", "arm") for role in roles)
    if has_metric and (len(set(roles)) > 1 or len(roles) < len(arms)):
        return []
    if are_named:
        return arms
    headed = [each for each in arms if each.role == "arm" and each.heading.is_exact]
    if headed and not is_alike:
        return []
    is_complete = len({each.filled_count for each in arms}) == 1
    coded = [each for each in arms if _is_coded(each) and is_complete]
    # Lower-case headings are usually variables, of which a balanced one may be the assignment.
    are_variables = all(name.islower() for name in names) or not arms[0].has_heading
    balanced = [each for each in coded if not each.is_binary or 0.4 <= each.numbers.mean() <= 0.6]
    if is_alike and not has_metric and not (len(headed) == 1 or (are_variables and balanced)):
        return arms
    choices: list[Choice] = [{"arm": each.name} for each in headed or coded]
    problem = "cannot tell whether each column is an arm, or one column names the arm"
    raise AmbiguityError(problem, "shape", [{"shape": "columns"}, *choices])


def _have_similar_values(columns: list[Column]) -> bool:
    """Whether the columns could measure one quantity."""
    if all(each.is_binary for each in columns):
        return True
    are_binary = [np.isin(each.numbers[:-1], (0, 1)).all() for each in columns]
    if any(are_binary) and len(columns[0].numbers) > 3:  # the last row may be a total
        return all(are_binary)
    scales = [abs(each.numbers).mean() for each in columns]
    is_similar = max(scales) <= 5 * min(scales) or max(e.numbers.min() for e in columns) < 0
    return bool(is_similar) and len(set(map(_is_coded, columns))) == 1
