"""Render Jinja templates, and figures as PNG images to embed in them."""

import base64
import io
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from tameshi.core.translation import get_translator
from tameshi.figures.style import DPI
from tameshi.reporting.tables.table import Board

_drawing_lock = threading.Lock()  # drawing changes Matplotlib's global rcParams


@cache
def _get_environment() -> jinja2.Environment:
    """Autoescaping keeps users' labels from being interpreted as HTML."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parents[1]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda png: base64.b64encode(png).decode()
    environment.tests["board"] = lambda element: isinstance(element, Board)
    return environment


def render_template(template: str, lang: str, **values: Any) -> str:
    """`template` is a path relative to the package."""
    variables = values | {"lang": lang, "translate": get_translator(lang)}
    return _get_environment().get_template(template).render(variables)


def render_png(draw: Callable[[], Figure], dpi: float = DPI, compression: int = 6) -> bytes:
    with _drawing_lock, io.BytesIO() as png:
        draw().savefig(png, format="png", dpi=dpi, pil_kwargs={"compress_level": compression})
        return png.getvalue()
