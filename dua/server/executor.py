"""Work per user, in this process or on a Dask cluster, with the same results."""

import os
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, Protocol

import torch

from dua.base.errors import DuaError, log

SCHEDULER_VARIABLE = "DUA_SCHEDULER"
WORKER_PATIENCE = 60.0  # seconds without a worker; enough for one to restart
_LOOK_AGAIN = 2.0  # seconds between checks that there still are workers
_one_job = threading.Lock()


class Mapper(Protocol):
    """Yields `job(shared, item)` once for each item, in order, with few results in memory."""

    def __call__[Shared, Item, Result](
        self, job: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item]
    ) -> Iterator[Result]:
        """`shared` reaches each worker once."""


def in_process[Shared, Item, Result](
    job: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item]
) -> Iterator[Result]:
    """The mapper that needs no cluster."""
    return (job(shared, item) for item in items)


@contextmanager
def executor(scheduler: str | None = None) -> Iterator[Mapper]:
    """Jobs must have no side effects: a cluster runs one again when its worker dies."""
    scheduler = scheduler or os.environ.get(SCHEDULER_VARIABLE)
    if not scheduler:
        yield in_process
        return
    try:
        from distributed import Client, KilledWorker
        from distributed.client import FutureCancelledError
        from distributed.comm import CommClosedError
    except ImportError as error:
        raise DuaError("a scheduler needs Dask; install dua with the extra `cluster`") from error
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DuaError(f"no Dask scheduler answers at {scheduler}; start one, or give no address") from error

    def result_of(future: Any) -> Any:
        """Dask itself would wait for ever, and in silence."""
        while True:
            if not client.nthreads():
                log.warning("waiting for a worker to join %s", scheduler)
                try:
                    client.wait_for_workers(1, timeout=WORKER_PATIENCE)
                except TimeoutError as error:
                    raise DuaError(f"{scheduler} has no workers; start one with `dask worker {scheduler}`") from error
            with suppress(TimeoutError):
                return future.result(timeout=_LOOK_AGAIN)

    def on_cluster[Shared, Item, Result](
        job: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item]
    ) -> Iterator[Result]:
        # A task, not scattered data, so that the scheduler can bring it back after a loss.
        with warnings.catch_warnings(action="ignore"):  # Dask warns of its size
            held = client.submit(_Sealed.open, _Sealed(shared), pure=False)
        upcoming, running = iter(items), deque[Any]()
        window, threads = 4 * max(1, len(client.nthreads())), torch.get_num_threads()
        while True:
            for item in islice(upcoming, window - len(running)):
                running.append(client.submit(_run, job, held, _Sealed(item), threads, pure=False))
            if not running:
                return
            yield result_of(running.popleft()).open()

    with client:
        try:
            yield on_cluster
        except KilledWorker as error:
            raise DuaError(
                f"workers of {scheduler} keep dying on one job; give them more memory, and run again"
            ) from error
        except (FutureCancelledError, CommClosedError, ImportError) as error:
            raise DuaError(
                f"{scheduler} dropped the work ({error!s:.150}); the scheduler and its workers must be running, "
                "and have this version of dua"
            ) from error


class _Sealed:
    """Keeps Dask from searching a value for tasks, or taking it apart."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def open(self) -> Any:
        return self.value


def _run(job: Callable[[Any, Any], Any], shared: Any, item: _Sealed, threads: int) -> _Sealed:
    # PyTorch's generator belongs to the process, and its sums depend on the number of threads.
    with _one_job:
        torch.set_num_threads(threads)
        return _Sealed(job(shared, item.open()))
