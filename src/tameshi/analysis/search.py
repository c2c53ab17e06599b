"""The search space of `tune`: an axis of values for each parameter."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from tameshi.bandits.policy import Policy
from tameshi.core.errors import InputError, prefix_errors, suggest_choice
from tameshi.core.introspection import is_built_in
from tameshi.core.values import Integer

VALUES_PER_AXIS = {1: 25, 2: 13, 3: 6, 4: 4}
"""The number of values on each axis, by the number of axes."""
MAX_GRID_SIZE = 2000
_DECAY_PARAMETERS = ("decay", "discount")  # these are spaced by their distance from 1

Scale = Literal["listed", "linear", "geometric", "below-one"]


@dataclass(frozen=True)
class Axis:
    name: str
    scale: Scale
    values: tuple[Any, ...]
    is_integer: bool = False

    def contains(self, value: Any) -> bool:
        if self.scale == "listed" or not isinstance(value, int | float):
            return value in self.values
        return bool(self.values[0] <= value <= self.values[-1])

    def is_extendable_at(self, value: Any, policy: Policy) -> bool:
        """Whether this is an end of the range, past which the policy would still be valid."""
        if self.scale == "listed" or value not in (self.values[0], self.values[-1]):
            return False
        increment = 1 if self.is_integer else max(abs(value), 1) * 1e-9
        outside_value = value - increment if value == self.values[0] else value + increment
        try:
            type(policy)(**dict(policy) | {self.name: outside_value})
        except InputError:
            return False
        return True

    def list_neighbours(self, value: Any) -> list[Any]:
        """Return this value, and the midpoints between it and its neighbours on the axis."""
        if self.scale == "listed" or value not in self.values:
            return [value]
        index = self.values.index(value)
        neighbours = self.values[max(index - 1, 0) : index + 2]
        return _round_values(
            [value, *(self._compute_midpoint(value, other) for other in neighbours)],
            self.is_integer,
        )

    def _compute_midpoint(self, value: float, other: float) -> float:
        if self.scale == "below-one" and max(value, other) < 1:
            return 1 - math.sqrt((1 - value) * (1 - other))
        return math.sqrt(value * other) if self.scale == "geometric" else (value + other) / 2


def create_axes(policy: Policy, search: Any, steps: int) -> list[Axis]:
    """`search` gives each name a (low, high) range, a list, or None for its default range."""
    if isinstance(search, str | Sequence):
        search = dict.fromkeys([search] if isinstance(search, str) else search)
    if not isinstance(search, Mapping | None):
        raise InputError('should look like {"epsilon": (0.01, 1)}', "search")
    defaults = _get_default_ranges(policy, steps)
    domains = {name: list(values) for name, values in policy.get_swept_parameters().items()} | dict(
        search or {}
    )
    domains = domains or dict.fromkeys(defaults)
    names = [name for name in policy.get_parameter_names() if name != "label"]
    if not domains:
        hint = f"give a range for one of {', '.join(names)}" if names else "choose another policy"
        raise InputError(f"{policy.kind} has no default parameters to tune; {hint}", "search")
    if len(domains) > len(VALUES_PER_AXIS):
        raise InputError(f"should name at most {len(VALUES_PER_AXIS)} parameters", "search")
    axes = []
    for name, domain in domains.items():
        if name not in names:
            raise InputError(
                f"{policy.kind} has no {name!r}; {suggest_choice(name, names)}", "search"
            )
        with prefix_errors("search"):
            domain = defaults.get(name) if domain is None else domain
            axes.append(_create_axis(policy, name, domain, len(domains), steps))
    if (count := math.prod(len(axis.values) for axis in axes)) > MAX_GRID_SIZE:
        raise InputError(f"makes {count:,} settings, and the limit is {MAX_GRID_SIZE:,}", "search")
    return axes


def _get_default_ranges(policy: Policy, steps: int) -> dict[str, tuple[float, float]]:
    """A user's policy declares none, so its positive numbers are searched around their values."""
    if policy.search_ranges or is_built_in(type(policy)):
        return {
            name: (min(low, steps), min(high, steps))
            if _is_integer_parameter(policy, name)
            else (low, high)
            for name, (low, high) in policy.search_ranges.items()
        }
    return {
        name: (value / 100, value * 10)
        for name in policy.get_parameter_names()
        if isinstance(value := getattr(policy, name), float) and value > 0
    }


def _is_integer_parameter(policy: Policy, name: str) -> bool:
    return type(policy).model_fields[name].annotation in (int, Integer)


def _create_axis(policy: Policy, name: str, domain: Any, axis_count: int, steps: int) -> Axis:
    if isinstance(domain, list) and domain and not any(isinstance(each, list) for each in domain):
        return Axis(name, "listed", tuple(dict.fromkeys(domain)))
    is_pair = isinstance(domain, tuple) and len(domain) == 2
    if not (
        is_pair
        and all(isinstance(each, int | float) and abs(each) < 1e31 for each in domain)
        and domain[0] <= domain[1]
    ):
        raise InputError("should be a range from low to high, or a list of values", name)
    low, high = domain
    count, is_integer = VALUES_PER_AXIS[axis_count], _is_integer_parameter(policy, name)
    scale: Scale = "linear"
    values = np.linspace(low, high, count)
    if name in _DECAY_PARAMETERS and 0 < low < high <= 1:
        min_distance = 1 - high or min(0.3 / steps, (1 - low) / 10)
        scale, values = "below-one", 1 - np.geomspace(1 - low, min_distance, count - (high == 1))
    elif 0 < 10 * low <= high:
        scale, values = "geometric", np.geomspace(low, high, count)
    inner = [each for each in _round_values(values, is_integer) if low < each < high]
    return Axis(name, scale, tuple(dict.fromkeys([low, *inner, high])), is_integer)


def _round_values(values: Any, is_integer: bool) -> list[Any]:
    """Round to three significant digits (of the distance from 1, near 1), for easy typing."""

    def round_value(value: float) -> float:
        digits = 2 - math.floor(math.log10(min(abs(value), abs(1 - value)) or 1))
        return round(float(value)) if is_integer else round(float(value), digits)

    return sorted(set(map(round_value, values)))
