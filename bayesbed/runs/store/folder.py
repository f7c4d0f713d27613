"""A run's folder: taking turns at it, and replacing its files all at once.

New files are written to a draft inside the folder. One rename of the draft to `.next` commits them, and they are then
moved into place. Readers look in `.next` first, so a kill at any step leaves the old run or the new one.
"""

import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from bayesbed.core.errors import InputError
from bayesbed.core.files import writing
from bayesbed.core.overwriting import LOCK, NEXT

_PATIENCE = 60  # seconds to wait for another command
_DRAFT = ".draft-"


def locate(folder: Path, name: str) -> Path:
    """Where a file of the run is now."""
    return folder / NEXT / name if (folder / NEXT / name).exists() else folder / name


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One command at a time changes a run. It first finishes whatever a killed one left."""
    lock = filelock.FileLock(folder / LOCK)
    with writing(folder):
        try:
            lock.acquire(timeout=_PATIENCE)
        except filelock.Timeout:
            raise InputError(f"Another bayesbed is updating {folder}. Try again when it has finished.") from None
    try:
        with writing(folder):
            _settle(folder)
        yield
    finally:
        lock.release()


@contextmanager
def creating(folder: Path) -> Iterator[Path]:
    """A draft that becomes `folder`, which is absent or empty."""
    target = folder.resolve()
    with _draft(target.with_name(f".{target.name}{_DRAFT}"), folder) as draft:
        yield draft
        with writing(folder):
            if not target.exists():
                draft.rename(target)
                return
            draft.rename(target / NEXT)  # the folder may be somebody's working directory, so it stays
            _settle(target)


@contextmanager
def replacing_files(folder: Path, old: Iterable[str]) -> Iterator[Path]:
    """A draft whose files replace the `old` ones of a locked run. Every other file is the user's, and stays.

    In an `old` subfolder, only the files that the draft has too are replaced.
    """
    ours = {folder / name for name in old}
    with _draft(folder / _DRAFT, folder) as draft:
        yield draft
        with writing(folder):
            new = {folder / file.relative_to(draft) for file in _files(draft)}
            for file in new - ours:
                if file.exists() and ours.isdisjoint(file.parents):
                    file.rename(unused(file))
            draft.rename(folder / NEXT)
            _settle(folder)
            for file in ours - new:
                if file.is_file():
                    file.unlink()


def unused(path: Path) -> Path:
    """A name like this one that nothing has."""
    names = (path.with_stem(f"{path.stem} ({number})") if number > 1 else path for number in range(1, 10_000))
    return next(name for name in names if not name.exists())


@contextmanager
def _draft(prefix: Path, folder: Path) -> Iterator[Path]:
    draft = prefix.with_name(prefix.name + secrets.token_hex(4))
    try:
        yield draft
    except InputError as error:
        raise InputError(str(error).replace(str(draft), str(folder))) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _settle(folder: Path) -> None:
    for file in _files(folder / NEXT):
        place = folder / file.relative_to(folder / NEXT)
        place.parent.mkdir(parents=True, exist_ok=True)
        file.replace(place)
    for leftover in (folder / NEXT, *folder.glob(f"{_DRAFT}*")):
        shutil.rmtree(leftover, ignore_errors=True)


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())
