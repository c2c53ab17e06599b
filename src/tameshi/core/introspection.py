"""Inspect a function or class that may be a user's."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any


def is_built_in(definition: Any) -> bool:
    """Whether this package defines the function or class."""
    return str(definition.__module__).startswith("tameshi.")


def get_parameters(
    function: Callable[..., Any], follow_wrapped: bool = True
) -> dict[str, inspect.Parameter]:
    """Annotations may name types that are imported only under `TYPE_CHECKING`."""
    signature = inspect.signature(
        function, follow_wrapped=follow_wrapped, annotation_format=Format.FORWARDREF
    )
    return dict(signature.parameters)
