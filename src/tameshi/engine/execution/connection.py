"""A connection to a Dask scheduler that reports outages, waits for recovery, and times out."""

import asyncio
import logging
import math
import sys
import time
from contextlib import suppress
from typing import Any

from tqdm import tqdm

from tameshi.core.errors import InputError

TIMEOUT_KEY, TIMEOUT_VARIABLE = "tameshi.cluster-timeout", "DASK_TAMESHI__CLUSTER_TIMEOUT"
DEFAULT_TIMEOUT_SECONDS = 60
POLL_SECONDS = 0.25
REQUEST_TIMEOUT_SECONDS = 10


def get_cluster_timeout() -> float:
    """Return the seconds to wait without a worker or a scheduler, from the Dask configuration."""
    import dask.config
    import dask.utils

    value = dask.config.get(TIMEOUT_KEY, DEFAULT_TIMEOUT_SECONDS)
    with suppress(ValueError, TypeError, LookupError, AttributeError, OverflowError):
        seconds = math.inf if value == "inf" else float(dask.utils.parse_timedelta(value))
        if seconds > 0 and not isinstance(value, bool):
            return seconds
    raise InputError(
        f"should be seconds above 0, a duration such as 30m, or inf (got {value!r})",
        f"{TIMEOUT_VARIABLE} or {TIMEOUT_KEY}",
    )


def _is_not_cancellation(record: logging.LogRecord) -> bool:
    """Closing a client cancels its own attempt to reconnect, which Dask logs with a traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


class ClusterConnection:
    """`client` is replaced after the scheduler is lost, which invalidates all its futures."""

    def __init__(self, client: Any, timeout: float, owns_client: bool) -> None:
        self.client, self.timeout, self._owns_client = client, timeout, owns_client
        self._address, self._security = client.scheduler.address, client.security
        self._is_scheduler_lost = False

    def close(self) -> None:
        if self._owns_client:
            self._owns_client = False
            logger = logging.getLogger("distributed.client")
            logger.addFilter(_is_not_cancellation)
            try:
                with suppress(OSError):  # includes TimeoutError, from an unresponsive scheduler
                    self.client.close(timeout=2)
            finally:
                logger.removeFilter(_is_not_cancellation)

    def mark_scheduler_lost(self) -> None:
        self._is_scheduler_lost = True

    def count_threads(self) -> int | None:
        """Return the number of worker threads, or None if the scheduler is lost."""
        if not self._is_scheduler_lost and self.client.status == "running":
            # A closing client raises RuntimeError, or AttributeError once it drops its scheduler.
            with suppress(OSError, RuntimeError, AttributeError):
                threads = self.client.nthreads(callback_timeout=REQUEST_TIMEOUT_SECONDS)
                return int(sum(threads.values()))
        self.mark_scheduler_lost()
        return None

    def wait_for_workers(self) -> int:
        """Return the number of worker threads, as soon as there is at least one."""
        deadline, reported = time.monotonic() + self.timeout, ""
        while not (thread_count := self.count_threads()):
            state = "has no workers" if thread_count == 0 else "is unreachable"
            if state != reported:
                reported = state
                self._print_status(
                    f"{state}; waiting up to {self.timeout:g} s (set by {TIMEOUT_VARIABLE})"
                )
            if time.monotonic() >= deadline:
                fix = "start a worker" if thread_count == 0 else "restart the cluster"
                raise InputError(
                    f"{self._address} {state} after {self.timeout:g} s; {fix} and run again, or "
                    f"raise the timeout, as in {TIMEOUT_VARIABLE}=30m. "
                    "A run with a checkpoint resumes from its finished batches",
                    "scheduler",
                )
            time.sleep(POLL_SECONDS)
            if thread_count is None:
                self._reconnect(deadline - time.monotonic())
        if reported:
            self._print_status("has a worker; resuming")
        return thread_count

    def _reconnect(self, remaining_seconds: float) -> None:
        from distributed import Client

        timeout = min(max(remaining_seconds, POLL_SECONDS), REQUEST_TIMEOUT_SECONDS)
        self.close()
        with suppress(OSError):
            self.client = Client(
                self._address, timeout=timeout, security=self._security, set_as_default=False
            )
            self._owns_client, self._is_scheduler_lost = True, False

    def _print_status(self, status: str) -> None:
        if sys.stderr:
            tqdm.write(f"The Dask scheduler at {self._address} {status}.", sys.stderr)
            sys.stderr.flush()
