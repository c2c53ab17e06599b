"""The `explore`, `report` and `lessons` commands."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from tameshi.cli.app import Language, Plugins, app
from tameshi.core.errors import InputError


@app.command(sort_key=15)
def explore(
    *,
    port: int = 0,
    browser: Annotated[bool, Parameter(negative="--no-browser")] = True,
    lang: Language = "en",
    plugin: Plugins = None,
) -> None:
    """Open a local web page that reruns an experiment as you change its parameters.

    Parameters
    ----------
    port
        The port on 127.0.0.1. The default is any free port.
    browser
        Whether to open the page, or only print its URL.
    """
    from importlib.util import find_spec

    from tameshi.cli.plugins import load_plugins

    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise InputError(
            "the explorer requires the `explore` extra; in a clone of Tameshi, run: "
            'uv tool install --python 3.14 ".[explore]"'
        )
    from tameshi.explorer.server import serve_explorer

    load_plugins(plugin or [])
    serve_explorer(port, lang, browser)


@app.command(sort_key=16)
def report(result: Path, /, *, out: Path | None = None, lang: Language = "en") -> None:
    """Write a saved result as one self-contained HTML file.

    Parameters
    ----------
    result
        A result.nc file, or the directory that contains one.
    out
        A file ending in .html, or a directory for report.html. Without it, the HTML is printed.
    """
    from tameshi.cli.output import print_output_path
    from tameshi.cli.output_files import REPORT, load_result, write_report
    from tameshi.reporting import render_report

    saved = load_result(result)
    if out:
        path = out if out.suffix.lower() in (".html", ".htm") else out / REPORT
        write_report(path, saved, lang)
        print_output_path(path, lang)
    elif sys.stdout.isatty():
        raise InputError(
            "is required when standard output is a terminal; add --out report.html", "--out"
        )
    else:
        sys.stdout.buffer.write(render_report(saved, lang).encode())


@app.command(sort_key=17)
def lessons(*, out: Path, lang: Language = "en") -> None:
    """Write five short Jupyter notebooks.

    Parameters
    ----------
    out
        The output directory. Existing notebooks are not overwritten.
    """
    from tameshi.cli.output import print_output_path
    from tameshi.core.files import write_text
    from tameshi.lessons import build_notebooks

    for name, text in build_notebooks(lang).items():
        if (out / name).exists(follow_symlinks=False):
            print(f"{out / name} already exists, and is kept as it is.")
        else:
            write_text(out / name, text)
    print_output_path(out, lang)
