"""Jobs on the workers of a Dask cluster."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from bayesbed.core import progress
from bayesbed.core.errors import FitError, InputError
from bayesbed.members.neural.networks.device import platform
from bayesbed.members.neural.search.jobs import Finished, Job, run
from bayesbed.members.neural.search.program import Data

_WAIT_SETTING = "bayesbed.worker-wait"  # in Dask's own configuration
_WAIT_VARIABLE = "DASK_BAYESBED__WORKER_WAIT"
_WAIT = "2 minutes"  # enough for a worker to restart
_POLL_SECONDS = 1
_RESUME = "Run the same command again to resume."


class Cluster:
    """The scheduler hands a lost worker's jobs to another. With no worker that can take them, the search gives up."""

    def __init__(self, client: Any) -> None:
        import dask

        self._client = client
        self._address = client.scheduler.address
        wait = dask.config.get(_WAIT_SETTING, _WAIT)
        try:
            self._patience = float(dask.utils.parse_timedelta(wait))
        except (ValueError, KeyError, IndexError, TypeError):
            raise InputError(f"{_WAIT_VARIABLE} is {wait!r}. Give a time, such as 90s or 30m.") from None
        _, self.device = self._next([client.submit(platform, pure=False)])
        self.slots = max(sum(client.nthreads().values()), 1)

    def run(self, jobs: Sequence[Job], data: Data) -> Finished:
        # As a task, and not scattered, the data outlives the worker that first held it.
        shared = self._client.submit(_hold, [data], pure=False)
        futures = {self._client.submit(run, job, shared, pure=False, priority=-i): job for i, job in enumerate(jobs)}
        try:
            while futures:
                future, outcomes = self._next(list(futures))
                yield futures.pop(future), outcomes
        finally:
            if self._client.status == "running":
                self._client.cancel(list(futures))

    def _next(self, futures: list[Any]) -> tuple[Any, Any]:
        """The first of the futures to finish, and its result."""
        import distributed

        deadline = None
        try:
            while True:
                with suppress(TimeoutError), self._client.as_current():
                    future = distributed.wait(futures, _POLL_SECONDS, return_when="FIRST_COMPLETED").done.pop()
                    return future, future.result(_POLL_SECONDS)  # its worker may have left with the result
                deadline = self._watch(deadline)
        except distributed.KilledWorker:
            raise FitError(
                f"Every worker that took one of the jobs died, perhaps for lack of memory. See their logs. {_RESUME}"
            ) from None
        except (distributed.CancelledError, OSError):
            raise FitError(f"The scheduler at {self._address} is gone, or cancelled the search. {_RESUME}") from None

    def _watch(self, deadline: float | None) -> float | None:
        """When to give up, or None while some worker can work."""
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        if any(
            worker["status"] == "running" or worker["metrics"]["task_counts"].get("executing") for worker in workers
        ):
            return None
        if workers:
            trouble = "only paused workers, which Dask stops when they near their --memory-limit"
            remedy = "Restart them with a higher limit"
        else:
            trouble = "no worker"
            remedy = f"Start one with `dask worker {self._address}`"
        state = f"The scheduler at {self._address} has {trouble}."
        if deadline is None:
            progress.say(f"{state} Waiting up to {self._patience:g} s for one that can work.")
            return time.monotonic() + self._patience
        if time.monotonic() > deadline:
            raise FitError(
                f"{state} Gave up after {self._patience:g} s. {remedy}, or wait longer with {_WAIT_VARIABLE}=30m. "
                + _RESUME
            )
        return deadline


def _hold(wrapped: list[Data]) -> Data:
    return wrapped[0]
