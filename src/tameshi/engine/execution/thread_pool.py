"""Run tasks on threads and yield their results in order.

A task is a generator function. Every few hundredths of a second it yields the amount of work done,
which is where it can be cancelled. Its return value is its result.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from functools import cache
from itertools import islice

import numpy as np

from tameshi.core.errors import InputError

type Task[T] = Callable[[], Generator[int, None, T]]
type ProgressCallback = Callable[[int], None]

MAX_WORKERS = 1024
_SLICE_SECONDS = 0.05


def count_available_cores() -> int:
    return os.process_cpu_count() or 1


def iterate_time_slices(steps: int, first: int, start: int = 0) -> Iterator[tuple[int, int]]:
    """Yield (start, stop) ranges up to `steps`, resized so that each takes the caller 50 ms.

    `first` is the size of the first range.
    """
    size = max(first, 1)
    while start < steps:
        stop = min(start + size, steps)
        start_time = time.perf_counter()
        yield start, stop
        growth = _SLICE_SECONDS / max(time.perf_counter() - start_time, 1e-9)
        start, size = stop, max(int((stop - start) * min(growth, 16)), 1)


def run_task[T](task: Task[T], report: ProgressCallback) -> T:
    """Run one task to completion on the calling thread."""
    generator = task()
    while True:
        try:
            work = next(generator)
        except StopIteration as stop:
            result: T = stop.value
            return result
        report(work)


def run_locally[T](
    iterate_tasks: Callable[[bool], Iterable[Task[T]]],
    workers: int | None,
    report: ProgressCallback,
) -> Generator[T]:
    """Run `iterate_tasks(False)` on threads, then `iterate_tasks(True)`, which hold the GIL."""
    if workers is not None and not (isinstance(workers, int) and 1 <= workers <= MAX_WORKERS):
        raise InputError(f"should be from 1 to {MAX_WORKERS:,} (got {workers!r})", "workers")
    yield from run_in_threads(iterate_tasks(False), workers or count_available_cores(), report)
    for task in iterate_tasks(True):
        yield run_task(task, report)


@cache
def _configure_allocator() -> None:
    """Freeing a block this large raises glibc's mmap threshold, so batches reuse their memory.

    The block is never touched, so it costs nothing.
    """
    np.empty(31 * 2**20, np.uint8)


def run_in_threads[T](
    tasks: Iterable[Task[T]], workers: int, report: ProgressCallback
) -> Generator[T]:
    """Yield the tasks' results in order. Only a few are submitted ahead, to bound memory."""
    cancelled = threading.Event()

    def report_or_cancel(work: int) -> None:
        if cancelled.is_set():
            raise CancelledError
        report(work)

    _configure_allocator()
    pool = ThreadPoolExecutor(workers, thread_name_prefix="tameshi")
    futures = (pool.submit(run_task, task, report_or_cancel) for task in tasks)
    try:
        pending: deque[Future[T]] = deque(islice(futures, 2 * workers))
        while pending:
            while not wait([pending[0]], timeout=0.1).done:  # on Windows, a wait blocks Ctrl-C
                pass
            pending.extend(islice(futures, 1))
            yield pending.popleft().result()
    finally:
        cancelled.set()
        pool.shutdown(wait=False, cancel_futures=True)
