"""Where jobs run: on threads of this process, or on a Dask cluster."""

import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import Any, Protocol

from bayesbed.core.errors import FitError, InputError
from bayesbed.networks.device import cores, platform
from bayesbed.search.jobs import ACCELERATOR_JOBS, Job, run
from bayesbed.search.lanes import Data
from bayesbed.search.trials import Outcome

type Finished = Generator[tuple[Job, list[Outcome]]]

_MOST_THREADS = 16  # each holds a compilation in memory


class Executor(Protocol):
    device: str
    slots: int  # jobs that run at once

    def run(self, jobs: Sequence[Job], data: Data) -> Finished:
        """Each job with its outcomes, in the order they finish."""
        ...


class Local:
    """One job for each core, or a few at once on an accelerator. XLA runs and compiles outside the GIL."""

    def __init__(self) -> None:
        self.device = platform()
        self.slots = min(cores(), _MOST_THREADS) if self.device == "cpu" else ACCELERATOR_JOBS

    def run(self, jobs: Sequence[Job], data: Data) -> Finished:
        cancel = threading.Event()
        pool = ThreadPoolExecutor(self.slots)
        try:
            futures = {pool.submit(run, job, data, cancel): job for job in jobs}
            for future in as_completed(futures):
                yield futures.pop(future), future.result()
        finally:
            cancel.set()
            pool.shutdown(cancel_futures=True)


class Cluster:
    """Jobs on Dask workers. The scheduler hands a lost worker's jobs to another."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self.device = client.submit(platform, pure=False).result()
        self.slots = sum(client.nthreads().values())

    def run(self, jobs: Sequence[Job], data: Data) -> Finished:
        import distributed

        # As a task, and not scattered, the data outlives the worker that first held it.
        shared = self._client.submit(_hold, [data], pure=False)
        futures = {self._client.submit(run, job, shared, pure=False, priority=-i): job for i, job in enumerate(jobs)}
        try:
            for future in distributed.as_completed(list(futures), loop=self._client.loop):
                yield futures.pop(future), future.result()
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise FitError(f"The cluster lost a job: {error}. Run the same command again to resume.") from None
        finally:
            self._client.cancel(list(futures))


def _hold(wrapped: list[Data]) -> Data:
    return wrapped[0]


@contextmanager
def connect(scheduler: str | None) -> Iterator[Executor]:
    if scheduler is None:
        yield Local()
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. In the bayesbed checkout, run: pip install '.[dask]'") from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Check the address, such as tcp://HOST:8786."
        ) from None
    with client:
        yield Cluster(client)
