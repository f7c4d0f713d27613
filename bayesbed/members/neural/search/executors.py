"""Where jobs run: on threads of this process, or on a Dask cluster."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import Protocol

from bayesbed.core.errors import InputError
from bayesbed.core.options import option
from bayesbed.members.neural.networks.device import cores, devices, platform
from bayesbed.members.neural.search.cluster import Cluster
from bayesbed.members.neural.search.jobs import Finished, Job, run
from bayesbed.members.neural.search.lanes import JOBS_AT_ONCE, Place
from bayesbed.members.neural.search.program import Data

_MOST_THREADS = 16  # each holds a compilation in memory


class Executor(Protocol):
    device: str
    slots: int  # jobs that run at once

    def run(self, jobs: Sequence[Job], data: Data) -> Finished:
        """Each job with its outcomes, in the order they finish."""
        ...


class Local:
    """One job for each core, or two for each accelerator while more compile. XLA works outside the GIL."""

    def __init__(self) -> None:
        self.device = platform()
        self._devices = devices()
        threads = min(cores(), _MOST_THREADS)
        self._turns = threads if self.device == "cpu" else JOBS_AT_ONCE
        self._threads = max(threads // len(self._devices), self._turns)  # of each device
        self.slots = self._turns * len(self._devices)

    def run(self, jobs: Sequence[Job], data: Data) -> Finished:
        cancel = threading.Event()
        pools = [ThreadPoolExecutor(self._threads) for _ in self._devices]
        try:
            futures: dict[Future, Job] = {}
            for device, pool, share in zip(self._devices, pools, _dealt(jobs, len(pools)), strict=True):
                place = Place(device, threading.Semaphore(self._turns), cancel)
                futures |= {pool.submit(run, job, data, place): job for job in share}
            for future in as_completed(futures):
                yield futures.pop(future), future.result()
        finally:
            cancel.set()
            for pool in pools:
                pool.shutdown(cancel_futures=True)


def _dealt(jobs: Sequence[Job], count: int) -> list[list[Job]]:
    """Each job in turn goes to the device with the least work so far."""
    shares: list[list[Job]] = [[] for _ in range(count)]
    work = [0.0] * count
    for job in jobs:
        least = work.index(min(work))
        shares[least].append(job)
        work[least] += job.cost
    return shares


@contextmanager
def connect(scheduler: str | None) -> Iterator[Executor]:
    if scheduler is None:
        yield Local()
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            f"{option('scheduler')} needs Dask. In the bayesbed checkout, run: pip install '.[dask]'"
        ) from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Check the address, such as tcp://HOST:8786."
        ) from None
    with client:
        yield Cluster(client)
