"""Derive the form's widgets from the declarations, and parse and format their text."""

import json
import math
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import tomli

from tameshi.core.declaration import Declaration, FrozenModel
from tameshi.core.translation import load_catalogue
from tameshi.experiments.description import Experiment

_ROUND_MANTISSAS = (1, 1.5, 2, 3, 5, 7)
_TEXT_KEYS = ("label", "title", "id", "map")  # their text is not parsed
_SLIDER_RANGES = {  # for parameters whose declared limits are too wide for a slider
    **dict.fromkeys(("steps", "episodes"), (10, 1e6)),
    "runs": (1, 1e5),
    "arms": (2, 200),
    "step_size": (1e-3, 1),
    "temperature": (0.01, 100),
}
_DECAY_KEYS = ("decay", "discount", "step_size_decay")
_KEYS_WITHOUT_SLIDER = (
    "seed",
    "traces",
    "max_steps",
    "period",
    "start",
    "batch",
    "delay",
    "low",
    "high",
)


@dataclass(frozen=True)
class Widget:
    key: str
    description: str
    default: str
    is_required: bool
    choices: list[str]
    ticks: list[float]
    """The slider's values. It is empty if the widget has no slider."""

    def parse_value(self, text: str) -> Any:
        """Parse `text` as JSON, TOML or a number, or else leave it for the model to validate."""
        if self.key in _TEXT_KEYS:
            return text
        if self.key == "names" and not text.startswith("["):
            return _split_list(text)
        normalized = unicodedata.normalize("NFKC", text).replace("、", ",")
        for candidate in (text, f"[{text}]", normalized, f"[{normalized}]"):
            for parse in (json.loads, lambda each: tomli.loads(f"value = {each}")["value"], float):
                with suppress(ValueError, RecursionError):
                    return parse(candidate)
        return (
            [self.parse_value(each) for each in _split_list(normalized)]
            if "," in normalized
            else text
        )


def _split_list(text: str) -> list[str]:
    return [each.strip() for each in re.split("[,、]", text)]


def format_value(key: str, value: Any) -> str:
    """The inverse of `Widget.parse_value`."""
    if isinstance(value, str):
        return value
    if key == "map":
        return "\n".join(value)
    if isinstance(value, list) and len(value) > 1 and not isinstance(value[0], list | dict):
        return ", ".join(format_value(key, each) for each in value)
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(json.dumps(each, ensure_ascii=False) for each in value) + "\n]"
    return f"{value:.12g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def describe_kind(declared: type[Declaration], lang: str) -> str:
    return load_catalogue(lang, "kind").get(
        declared.kind, declared.get_short_description().replace("`", "")
    )


@lru_cache(maxsize=256)
def get_widgets(declared: type[FrozenModel]) -> dict[str, Widget]:
    schemas, widgets = declared.model_json_schema()["properties"], {}
    for key in declared.get_parameter_names():
        is_section = issubclass(declared, Experiment) and key in ("problem", declared.algorithm_key)
        if key == "reading" or is_section:
            continue
        field, schema = declared.model_fields[key], schemas[key]
        type_schema = next(
            (each for each in schema.get("anyOf", ()) if each.get("type") != "null"), schema
        )
        default = None if field.is_required() or field.default == {} else field.default
        widgets[key] = Widget(
            key,
            field.description or "",
            "" if default is None else format_value(key, default),
            field.is_required(),
            ["true", "false"]
            if type_schema.get("type") == "boolean"
            else type_schema.get("enum", []),
            _compute_ticks(declared, key, type_schema, default),
        )
    return widgets


def _compute_ticks(
    declared: type[FrozenModel], key: str, type_schema: dict[str, Any], default: Any
) -> list[float]:
    if type_schema.get("type") not in ("number", "integer") or key in _KEYS_WITHOUT_SLIDER:
        return []
    minimum = next(
        (type_schema[name] for name in ("ge", "gt", "minimum") if name in type_schema), -math.inf
    )
    maximum = next(
        (type_schema[name] for name in ("le", "lt", "maximum") if name in type_schema), math.inf
    )
    scale = abs(default) if isinstance(default, int | float) and default else 1
    slider_range = getattr(declared, "search_ranges", {}).get(key) or _SLIDER_RANGES.get(key)
    if key in _DECAY_KEYS:
        values = [0.5, *(1 - each for each in _list_round_numbers(1e-5, 0.3)), 1]
    elif slider_range:
        values = [*[0] * (minimum == 0), *_list_round_numbers(*slider_range)]
    elif (minimum, maximum) == (0, 1):
        values = [each / 20 for each in range(21)]
    elif minimum < 0 and not (getattr(declared, "source", "") and default):
        values = [scale * each / 2 for each in range(-10, 11)]
    else:
        values = [0, *_list_round_numbers(scale / 100, scale * 20)]
    is_integer = type_schema["type"] == "integer"
    rounded = (
        round(each) if is_integer else float(f"{each:.6g}")
        for each in (*values, *[default] * isinstance(default, int | float))
    )
    exclusive_limits = type_schema.get("gt"), type_schema.get("lt")
    return sorted(
        {each for each in rounded if minimum <= each <= maximum and each not in exclusive_limits}
    )


def _list_round_numbers(low: float, high: float) -> list[float]:
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    numbers = (each * 10.0**power for power in powers for each in _ROUND_MANTISSAS)
    return [each for each in numbers if 0.999 * low <= each <= 1.001 * high]
