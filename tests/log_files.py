"""Write a log to a file, read it, and summarize what was read."""

import re
import shlex
import tempfile
from pathlib import Path

import pytest

from tameshi.logs import LogOptions, read_log


def load(source, **options):
    return read_log(source, LogOptions(**options))


def get_counts(log):
    counts = zip(log.pulls.tolist(), map(pytest.approx, log.totals.tolist()), strict=True)
    return dict(zip(log.names, counts, strict=True))


def parse_options(arguments):
    options, arguments = {}, list(arguments)
    while arguments:
        name = arguments.pop(0).removeprefix("--").replace("-", "_")
        if name.endswith("cumulative"):
            options["cumulative"] = name == "cumulative"
        else:
            options[name] = arguments.pop(0)
    return options


def get_choices(error):
    """The options of each reading that an error offers."""
    lines = re.findall(r"\n  (--.*?)  ", str(error))
    return [parse_options(shlex.split(line)) for line in lines]


def read(content, saved_as="utf-8", **options):
    """Save text or bytes as a file, and read that."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "log.csv")
        path.write_bytes(content if isinstance(content, bytes) else content.encode(saved_as))
        return load(path, **options)
