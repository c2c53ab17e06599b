"""A progress bar on standard error, shown only in a terminal or a notebook, after a delay."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

from tameshi.engine.execution.thread_pool import ProgressCallback
from tameshi.engine.jit.diagnostics import notify_first_compilation

_DELAY_SECONDS = 0.5
_progress_callback = ContextVar[Callable[[int, int], None] | None]("callback", default=None)


@contextmanager
def redirect_progress(callback: Callable[[int, int], None]) -> Iterator[None]:
    """Call `callback(work, total)` instead of showing a bar. It may raise, to cancel the work."""
    token = _progress_callback.set(callback)
    try:
        yield
    finally:
        _progress_callback.reset(token)


def _print_compile_notice() -> None:
    tqdm.write(
        "Compiling: a few seconds for each new policy or learner; the code is then cached.",
        sys.stderr,
    )


@contextmanager
def track_progress(total: int, unit: str) -> Iterator[ProgressCallback]:
    """Yield a thread-safe function to call with each increment of work."""
    if callback := _progress_callback.get():
        yield lambda work: callback(work, total)
        return
    if not (sys.stderr and sys.stderr.isatty()) and "ipykernel" not in sys.modules:
        yield lambda _work: None
        return
    lock = threading.Lock()
    with (
        tqdm(total=total, unit=unit, unit_scale=True, delay=_DELAY_SECONDS, leave=False) as bar,
        notify_first_compilation(_print_compile_notice),
    ):

        def report(work: int) -> None:
            with lock:
                bar.update(work)

        yield report
