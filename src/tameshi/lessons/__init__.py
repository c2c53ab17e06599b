"""Build the lesson notebooks. Each source file has its code once and its prose in both languages.

A line `::: en`, `::: ja` or `::: code` begins a cell.
"""

import json
import re
from pathlib import Path
from typing import Any

_KERNEL_SPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}


def build_notebooks(lang: str) -> dict[str, str]:
    """Return the JSON text of each notebook, keyed by file name."""
    sources = sorted(Path(__file__).parent.glob("*.txt"))
    return {
        f"{path.stem}.ipynb": _build_notebook(path.read_text("utf-8"), lang) for path in sources
    }


def _build_notebook(source: str, lang: str) -> str:
    _, *parts = re.split(r"^::: (\w+)\n", source, flags=re.MULTILINE)
    cells: list[dict[str, Any]] = []
    for cell_type, text in zip(parts[::2], parts[1::2], strict=True):
        lines = text.strip().replace('LANG = "en"', f'LANG = "{lang}"').splitlines(keepends=True)
        cell: dict[str, Any] = {
            "cell_type": "markdown",
            "id": f"cell-{len(cells)}",
            "metadata": {},
            "source": lines,
        }
        if cell_type == "code":
            cells.append(cell | {"cell_type": "code", "execution_count": None, "outputs": []})
        elif cell_type == lang:
            cells.append(cell)
    notebook = {
        "cells": cells,
        "metadata": {"kernelspec": _KERNEL_SPEC},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(notebook, ensure_ascii=False, indent=1) + "\n"
