"""The `tameshi` command-line interface."""

import gc
import io
import os
import sys
from collections.abc import Sequence

from cyclopts import CycloptsError

from tameshi.cli import boards, commands, decisions, live, sharing  # noqa: F401  (registers commands)
from tameshi.cli.app import app
from tameshi.core.errors import InputError
from tameshi.core.escaping import escape_controls


def main(arguments: Sequence[str] | None = None) -> int:
    gc.set_threshold(100_000)  # imports and figures allocate many objects but few cycles
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a label's characters
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except (InputError, CycloptsError) as error:
        print(escape_controls(f"tameshi: {error}"), file=sys.stderr)
        return 2
    except MemoryError:
        print(
            "tameshi: out of memory; reduce --runs, --traces or the number of policies",
            file=sys.stderr,
        )
        return 2
    except KeyboardInterrupt:
        print("tameshi: stopped", file=sys.stderr, flush=True)
        os._exit(130)  # sys.exit would wait for a thread that is still compiling
    except BrokenPipeError:  # the reader closed the pipe, as `head` does
        os._exit(141)
    except OSError as error:  # such as standard output on a full disk
        message = "; ".join([f"tameshi: {error}", *getattr(error, "__notes__", ())])
        print(escape_controls(message), file=sys.stderr, flush=True)
        os._exit(2)  # sys.exit would flush standard output, and fail again
    return 0
