"""Run tasks on a Dask cluster, and yield their results in order."""

import asyncio
import ctypes
import platform
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, wait
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import islice
from typing import Any

from tameshi.core.errors import InputError
from tameshi.engine.execution.connection import (
    POLL_SECONDS,
    REQUEST_TIMEOUT_SECONDS,
    ClusterConnection,
    get_cluster_timeout,
)
from tameshi.engine.execution.fingerprints import get_code_digest
from tameshi.engine.execution.serialization import serialize_task
from tameshi.engine.execution.thread_pool import ProgressCallback, Task, run_task

_interpreter_lock = threading.Lock()  # Python agents share `random`, so they run one at a time


@contextmanager
def connect_to_cluster(client: Any) -> Iterator[ClusterConnection]:
    """Yield a connection for a Dask client or a scheduler's address. A given client stays open."""
    is_address = isinstance(client, str)
    if not is_address and not hasattr(client, "nthreads"):
        raise InputError(
            f"should be a Dask Client or a scheduler's address (got {client!r})", "client"
        )
    if not find_spec("distributed"):
        raise InputError(
            'is an extra; in a clone of Tameshi, run: uv tool install --python 3.14 ".[dask]"',
            "scheduler",
        )
    from distributed import Client

    timeout = get_cluster_timeout()
    if is_address:
        try:
            client = Client(client, timeout=REQUEST_TIMEOUT_SECONDS, set_as_default=False)
        except OSError, ValueError:
            raise InputError(
                f"no scheduler responds at {client}; start one with: dask scheduler", "scheduler"
            ) from None
    elif client.scheduler is None:
        raise InputError("is closed; create a new Dask Client", "client")
    with closing(ClusterConnection(client, timeout, owns_client=is_address)) as connection:
        yield connection


@dataclass
class _PendingTask:
    """The arguments are kept, so that the task can be resubmitted to a restarted scheduler."""

    arguments: tuple[Any, ...]
    future: Any = None


def run_on_cluster[T](
    iterate_tasks: Callable[[bool], Iterable[Task[T]]],
    connection: ClusterConnection,
    report: ProgressCallback,
) -> Generator[T]:
    """Like `run_locally`. At most three tasks are pending for each thread, to bound memory.

    Tasks are deterministic, so a lost one can be resubmitted.
    """
    unsubmitted = (
        _PendingTask((*serialize_task(task), interpreted, get_code_digest()))
        for interpreted in (False, True)
        for task in iterate_tasks(interpreted)
    )
    pending = deque[_PendingTask]()
    try:
        while True:
            pending.extend(islice(unsubmitted, 0 if pending else 1))
            if not pending:  # finished work needs no worker
                return
            thread_count = connection.wait_for_workers()  # workers may come and go
            pending.extend(islice(unsubmitted, max(3 * thread_count - len(pending), 0)))
            if outcome := _run_first_task(connection, pending):
                pending.popleft()
                work, result = outcome
                report(work)
                yield result
    finally:
        for task in pending:
            if task.future is not None:
                task.future.release()


def _run_first_task(
    connection: ClusterConnection, pending: deque[_PendingTask]
) -> tuple[int, Any] | None:
    """Submit all pending tasks. Return the first one's result, or None if the scheduler is lost."""
    from distributed import KilledWorker

    client = connection.client
    try:
        for task in pending:
            if task.future is None or task.future.client is not client:
                task.future = client.submit(_create_entry_point(), *task.arguments, pure=False)
        return _fetch_result(connection, pending[0].future)
    except InputError:
        raise
    except ImportError as error:
        raise InputError(
            f"a worker cannot import a module ({error}); install it there, "
            "or add its directory to the worker's PYTHONPATH",
            "scheduler",
        ) from None
    except (Exception, asyncio.CancelledError) as error:
        if getattr(error, "reason", None) == "scheduler-connection-lost":
            connection.mark_scheduler_lost()
        if connection.client is client and connection.count_threads() is None:
            return None
        if isinstance(error, KilledWorker | OSError | CancelledError | asyncio.CancelledError):
            raise InputError(
                f"the cluster failed ({error}); check its workers, and run again", "scheduler"
            ) from None
        raise


def _fetch_result(connection: ClusterConnection, future: Any) -> tuple[int, Any] | None:
    """`Future.result` blocks while there is no worker, and its timeout would abort a transfer."""
    client = connection.client

    async def gather_when_done() -> Any:
        while not future.done():  # cancelling a `gather` that is still waiting logs a traceback
            await asyncio.sleep(0.005)
        return await client.gather(future, asynchronous=True)

    transfer = asyncio.run_coroutine_threadsafe(gather_when_done(), client.loop.asyncio_loop)
    try:
        while not transfer.done():
            if not wait([transfer], timeout=POLL_SECONDS).done:
                connection.wait_for_workers()
            if connection.client is not client:
                return None
        result: tuple[int, Any] = transfer.result()
        return result
    finally:
        transfer.cancel()


@cache
def _create_entry_point() -> Callable[..., tuple[int, Any]]:
    """A nested function is pickled by value, so it loads where Tameshi is not on `sys.path`."""

    def enter_worker(payload: bytes, directories: list[str], interpreted: bool, digest: str) -> Any:
        import os
        import sys

        # Appended, so that a worker's own installation takes precedence.
        sys.path += [each for each in directories if each not in sys.path and os.path.isdir(each)]
        from tameshi.engine.execution.cluster import _run_serialized_task

        return _run_serialized_task(payload, interpreted, digest)

    return enter_worker


def _run_serialized_task(payload: bytes, interpreted: bool, digest: str) -> tuple[int, Any]:
    import cloudpickle

    if digest != get_code_digest():
        raise InputError(
            "a worker has another version of Tameshi; install the same on all", "scheduler"
        )
    _configure_worker_allocator()
    work: list[int] = []
    with _interpreter_lock if interpreted else nullcontext():
        result = run_task(cloudpickle.loads(payload), work.append)
    return sum(work), result


@cache
def _configure_worker_allocator() -> None:
    """Dask makes glibc release freed memory immediately, and reallocating it takes a fifth of each
    batch's time. These are the thresholds that glibc reaches by default.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 2**26)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)
