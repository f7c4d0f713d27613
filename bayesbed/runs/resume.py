"""The folder RUN.partial, which holds the finished trials of a fit or a backtest until its results are saved."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from bayesbed.core.errors import InputError
from bayesbed.core.files import write_text, writing
from bayesbed.core.options import option
from bayesbed.forecasting.task import Task

_STAMP = "bayesbed-search.txt"
_LOCK = "bayesbed-search.lock"


def _fingerprint(task: Task) -> str:
    """Of all that shapes the search. The meta-model may change between attempts."""
    panel = task.panel
    whole = hashlib.sha256(task.spec.model_dump_json(exclude={"average", "intervals", "study"}).encode())
    whole.update(repr((panel.sites, panel.calendar, panel.start, panel.unit)).encode())
    for grid in (panel.values, *(panel.extras[name] for name in task.spec.data.observed + task.spec.data.known)):
        whole.update(grid.tobytes())
    return whole.hexdigest()


@contextmanager
def resumable(out: Path, task: Task, restart: bool) -> Iterator[Path]:
    """Hold the folder for one fit. It is removed when the fit succeeds, or fails with nothing to keep."""
    folder = out.resolve().with_name(out.resolve().name + ".partial")
    stamp = folder / _STAMP
    fingerprint = _fingerprint(task)
    if (
        folder.exists()
        and not (folder / _LOCK).exists()
        and not stamp.exists()
        and (folder.is_file() or any(folder.iterdir()))
    ):
        raise InputError(
            f"{folder} is in the way of this fit's working folder. Move it, or choose another {option('out')}."
        )
    with writing(out):
        folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder / _LOCK)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(
                f"Another bayesbed is fitting {out}. Wait for it, or choose another {option('out')}."
            ) from None
    finished = False
    try:
        saved = list(folder.glob("[!.]*.npz"))
        if saved and not restart and not (stamp.exists() and stamp.read_text(encoding="utf-8") == fingerprint):
            raise InputError(
                f"{folder} holds an interrupted search on other data or settings. Run that command again to "
                f"resume it, or add {option('restart', True)} to discard it."
            )
        for file in saved if restart else ():
            file.unlink()
        write_text(stamp, fingerprint, even_data=True)
        yield folder
        finished = True
    finally:
        lock.release()
        if finished or not any(folder.glob("[!.]*.npz")):
            shutil.rmtree(folder, ignore_errors=True)
