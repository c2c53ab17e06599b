"""Align per-arm parameters by their labels, and name the arms after those labels."""

import reprlib
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from tameshi.core.errors import InputError
from tameshi.core.labels import (
    LabeledList,
    convert_array,
    convert_mapping,
    is_frame,
    is_polars_frame,
)


def align_arms(parameters: dict[str, Any], names: Any) -> tuple[dict[str, Any], Any]:
    """Return the per-arm `parameters` as plain lists in one order, and the arms' names.

    The order is that of `names` if they are the labels, else that of the first labeled parameter.
    """
    names = convert_mapping(names)
    labeled = {key: value for key, value in parameters.items() if isinstance(value, LabeledList)}
    indexed = [*labeled.values(), *[names] * isinstance(names, LabeledList)]
    if labeled and not all(each.has_default_index for each in indexed):
        order, source = _choose_order(labeled, names)
        if names is None and order:
            _check_unambiguous(parameters, labeled)
            names = None if labeled[source].has_default_index else _check_unique(order, source)
        labeled = {key: reorder(value, order, key, source) for key, value in labeled.items()}
    plain = {key: list(value) for key, value in labeled.items()}
    return parameters | plain, list(names) if isinstance(names, LabeledList) else names


def reorder(values: LabeledList, order: list[str], field: str, source: str) -> LabeledList:
    """Return `values` in the `order` of the labels of the parameter named `source`."""
    if values.labels == order:
        return values
    by_label = dict(zip(_check_unique(values.labels, field), values, strict=True))
    if by_label.keys() != set(_check_unique(order, source)):
        raise InputError(
            f"has labels {reprlib.repr(values.labels)}, but {source} has {reprlib.repr(order)}; "
            "use the same labels, or pass a list to pair the values by position",
            field,
        )
    return LabeledList((by_label[label] for label in order), order)


def convert_samples(value: Any) -> Any:
    """Return a parameter that has a list for each arm, with the arms' labels if it has any."""
    if is_polars_frame(value):
        frame = value.lazy().collect()
        columns = (each.fill_nan(None) if each.dtype.is_float() else each for each in frame)
        return LabeledList((each.drop_nulls().to_list() for each in columns), frame.columns)
    if is_frame(value):  # missing values pad the shorter columns
        return LabeledList(
            (convert_array(each.dropna()) for _, each in value.items()), value.columns
        )
    if isinstance(value, Mapping):
        entries = convert_mapping(value)
        entries[:] = [[each] if isinstance(each, int | float) else each for each in entries]
        return entries
    if isinstance(value, LabeledList) and value and isinstance(value[0], int | float):
        return [value]  # one arm, whose index labels its observations
    return value


def validate_keeping_labels(value: Any, validate: Callable[[Any], Any]) -> Any:
    """A wrap validator for a policy's per-arm list, which stays a dict until the arms are known."""
    value = convert_mapping(value)
    if isinstance(value, LabeledList) and not value.has_default_index:
        return dict(zip(_check_unique(value.labels, ""), validate(list(value)), strict=True))
    return validate(value)


def order_by_arm(values: Any, arm_names: list[str], field: str) -> list[Any]:
    """Return the result of `validate_keeping_labels` as a list in the order of `arm_names`."""
    if isinstance(values, Mapping):
        values = reorder(convert_mapping(values), arm_names, field, "the problem")
    return list(values)


def _choose_order(labeled: dict[str, LabeledList], names: Any) -> tuple[list[str], str]:
    """Return the labels in the arms' order, and the parameter that this order comes from."""
    source = next((key for key, each in labeled.items() if each.has_default_index), None)
    source = source or next(iter(labeled))
    labels = labeled[source].labels
    if isinstance(names, LabeledList) and set(names.labels) == set(labels):
        return names.labels, "names"
    if isinstance(names, list) and sorted(texts := list(map(str, names))) == sorted(labels):
        return texts, "names"
    if isinstance(names, LabeledList) and not names.has_default_index:
        return names.labels, "names"  # `reorder` reports the mismatch
    return labels, source


def _check_unique(labels: list[str], field: str) -> list[str]:
    if len(set(labels)) < len(labels):
        ((label, count),) = Counter(labels).most_common(1)
        raise InputError(
            f"has the label {label!r} {count} times; use unique labels, or pass a list", field
        )
    return labels


def _check_unambiguous(parameters: dict[str, Any], labeled: dict[str, LabeledList]) -> None:
    """A plain list has no defined order beside labeled parameters whose orders differ."""
    unlabeled = [key for key, value in parameters.items() if type(value) is list]
    if unlabeled and len({tuple(each.labels) for each in labeled.values()}) > 1:
        raise InputError(
            f"has no labels, and those of {' and '.join(list(labeled)[:5])} differ in order; "
            "label it too, or give names in its order",
            unlabeled[0],
        )
