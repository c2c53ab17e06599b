"""Convert pandas, xarray and Polars containers to lists that keep their labels."""

import sys
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any


class LabeledList(list[Any]):
    """Values with an index. Validation makes a plain list of it, so read the labels before."""

    def __init__(self, values: Iterable[Any], index: Any) -> None:
        super().__init__(values)
        self.index_values = index

    @cached_property
    def labels(self) -> list[str]:
        """Lazy, because the index of a long series of observations is never read."""
        return [
            ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)
            for label in self.index_values
        ]

    @property
    def has_default_index(self) -> bool:
        """Whether the index is the unnamed 0, 1, 2, ... that pandas supplies."""
        index = self.index_values
        is_range = is_instance_of(index, "pandas", "RangeIndex")
        return is_range and (index.start, index.step, index.name) == (0, 1, None)


def is_instance_of(value: Any, module_name: str, *class_names: str) -> bool:
    """`isinstance` without an import: a module that is not loaded has no instances."""
    module = sys.modules.get(module_name)
    return isinstance(value, tuple(getattr(module, name, ()) for name in class_names))


def is_polars_frame(value: Any) -> bool:
    return is_instance_of(value, "polars", "DataFrame", "LazyFrame")


def is_frame(value: Any) -> bool:
    return is_instance_of(value, "pandas", "DataFrame") or is_polars_frame(value)


def convert_array(value: Any) -> Any:
    """Return a Series, DataArray or NumPy value as Python values, and anything else unchanged."""
    if is_instance_of(value, "pandas", "Series"):
        values = value.tolist()
        return LabeledList(
            map(convert_array, values) if value.dtype == "O" else values, value.index
        )
    if is_instance_of(value, "xarray", "DataArray"):
        return _convert_data_array(value)
    if is_instance_of(value, "polars", "Series"):
        return value.to_list()
    return value.tolist() if hasattr(value, "tolist") else value


def convert_mapping(value: Any) -> Any:
    """As `convert_array`, and a mapping's keys become labels too."""
    if isinstance(value, Mapping):
        return LabeledList(map(convert_array, value.values()), list(value))
    return convert_array(value)


def _convert_data_array(array: Any) -> Any:
    """A matrix with an evident arm dimension becomes a DataFrame with one column for each arm."""
    if array.ndim == 2:
        labeled = [name for name, index in array.indexes.items() if index.dtype.kind in "OU"]
        arm_dimensions = ["arm"] if "arm" in array.dims else labeled
        if len(arm_dimensions) == 1 and arm_dimensions[0] in array.dims:
            return array.transpose(..., *arm_dimensions).to_pandas()
    if not array.indexes:
        return array.to_numpy().tolist()
    values = array.to_numpy().tolist() if array.ndim == 1 else list(map(convert_array, array))
    index = array.indexes.get(array.dims[0])
    return values if index is None else LabeledList(values, index)
