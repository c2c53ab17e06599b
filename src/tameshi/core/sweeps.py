"""Parameter sweeps: lists of values, expanded into a grid of labelled settings."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import pydantic
from pydantic import Field

from tameshi.core.declaration import Declaration, Sweep
from tameshi.core.escaping import escape_controls
from tameshi.core.values import Text

MAX_SETTINGS = 10_000


class Sweepable(Declaration):
    """A declaration where a list of values sweeps a parameter, and several lists make a grid."""

    label: Text | None = Field(default=None, description="its name in tables and figures")

    @pydantic.field_validator("*", mode="wrap")
    @classmethod
    def _validate_sweep(cls, value: Any, validate: Any, info: pydantic.ValidationInfo) -> Any:
        name = str(info.field_name)
        if not isinstance(value, list) or name == "label":
            return validate(value)
        holds_list = "list" in str(cls.model_fields[name].annotation)
        if holds_list and not (value and isinstance(value[0], list | dict)):
            return validate(value)
        if not 1 <= len(value) <= MAX_SETTINGS:
            raise ValueError(f"a sweep should have from 1 to {MAX_SETTINGS:,} values")
        return Sweep(validate(each) for each in value)

    def get_swept_parameters(self) -> dict[str, Sweep]:
        """Return the values of each swept parameter, by name."""
        values = {name: getattr(self, name) for name in self.get_parameter_names()}
        return {name: value for name, value in values.items() if isinstance(value, Sweep)}

    def expand_sweep(self) -> Iterator[tuple[str, Self]]:
        """Yield (label, setting) for each grid point. Labels show swept and non-default values."""
        swept = self.get_swept_parameters()
        label_names = [
            name
            for name in self.get_parameter_names()
            if name in swept
            or (not self.label and getattr(self, name) != type(self).model_fields[name].default)
        ]
        for values in itertools.product(*swept.values()):
            setting = self.model_copy(update=dict(zip(swept, values, strict=True)))
            details = ", ".join(
                f"{name}={_format_value(getattr(setting, name))}" for name in label_names
            )
            yield (self.label or self.kind) + (f" ({details})" if details else ""), setting


class Setting(NamedTuple):
    """One row of the results: a policy or a learner, or one point of its sweep."""

    label: str
    entry: int  # its index in the experiment's list
    declaration: Any


def _format_value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_format_value, value[:5]))}{', …' * (len(value) > 5)}]"
    if isinstance(value, Mapping):
        return "table"
    return f"{value:.6g}" if isinstance(value, float) else escape_controls(str(value))
