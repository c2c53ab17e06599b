"""Execute the `--plugin` files, which define a user's own policies and problems."""

import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from tameshi.bandits.agents import agent_policy, is_agent
from tameshi.core.errors import InputError, format_source_line
from tameshi.mdp.python_learner import agent_learner, is_learner_agent


@contextmanager
def use_plugins(plugins: list[Path] | None) -> Iterator[None]:
    """Load `plugins`, and redirect their output to standard error, so it cannot corrupt JSON."""
    with redirect_stdout(sys.stderr):
        load_plugins(plugins or [])
        yield


def load_plugins(files: list[Path]) -> None:
    """Run each file, and register its agent classes. Its other kinds register themselves."""
    for file in files:
        if not file.is_file():
            raise InputError("there is no such file", str(file))
        sys.path.insert(0, str(file.resolve().parent))  # so it can import sibling modules
        try:
            namespace = runpy.run_path(str(file), run_name=file.stem)
        except InputError as error:
            raise InputError(str(error), str(file)) from None
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(file)]
            line = lines[-1] if lines else getattr(error, "lineno", 1)
            reason = f"{type(error).__name__}: {getattr(error, 'msg', error)}"
            raise InputError(
                f"{reason}\n{format_source_line(str(file), line or 1)}", "--plugin"
            ) from None
        for value in namespace.values():
            if isinstance(value, type) and is_agent(value):
                (agent_learner if is_learner_agent(value) else agent_policy)(value)
