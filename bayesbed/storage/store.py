"""A run on disk. It is built beside its destination and renamed into place, and holds nothing executable."""

import hashlib
import json
import os
import secrets
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import filelock
import pandas as pd

from bayesbed.core import progress
from bayesbed.core.errors import InputError
from bayesbed.core.files import read_arrays, replacing, unguarded, write_arrays, write_csv, write_text, writing
from bayesbed.members.series import SeriesModel
from bayesbed.pipeline.run import Run
from bayesbed.storage.journal import JOURNAL, Journal
from bayesbed.storage.schema import FORMAT, pack, unpack, upgraded

MANIFEST, ARRAYS, POSTERIOR, LOCK = "run.json", "arrays.npz", "posterior.nc", ".lock"
OWN_NAMES = {MANIFEST, ARRAYS, POSTERIOR, LOCK, JOURNAL, "tables", "study", "diagnose", "compare"}
_DAMAGE = (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile)


def _previous(path: Path) -> Path:
    return path.resolve().with_name(f".{path.resolve().name}.previous")


def _finish_replacement(path: Path) -> None:
    """Replacing a run takes two renames. Undo the first if a kill came between them, or tidy up after both."""
    previous = _previous(path)
    if not previous.is_dir():
        return
    with writing(path):
        if not path.exists():
            previous.rename(path.resolve())
            return
        for entry in previous.iterdir():
            if entry.name not in OWN_NAMES:  # the user's own files stay with the folder
                entry.rename(path / entry.name)
        shutil.rmtree(previous)


def check_destination(path: Path, overwrite: bool) -> None:
    _finish_replacement(path)
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if not ((path / MANIFEST).is_file() and (path / ARRAYS).is_file()):
        raise InputError(f"{path} exists and is not a bayesbed run, so it is left alone. Choose another --out.")
    if not overwrite:
        raise InputError(f"{path} already holds a run. Choose another --out, or add --overwrite to replace it.")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """One command at a time changes a run."""
    lock = filelock.FileLock(path / LOCK)
    with writing(path):
        try:
            lock.acquire(timeout=60)
        except filelock.Timeout:
            raise InputError(f"Another bayesbed is updating {path}. Try again when it has finished.") from None
    try:
        yield
    finally:
        lock.release()


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def save(run: Run, path: Path, overwrite: bool) -> None:
    check_destination(path, overwrite)
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        try:
            _write(run, draft)
        except InputError as error:
            raise InputError(str(error).replace(str(draft), str(path))) from None
        check_destination(path, overwrite)
        with writing(path):
            if (target / MANIFEST).exists():
                with locked(target):
                    target.rename(_previous(target))
                    draft.rename(target)
            else:
                draft.replace(target)
        _finish_replacement(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _write(run: Run, folder: Path) -> None:
    manifest, arrays = pack(run)
    write_arrays(folder / ARRAYS, arrays)
    if run.posterior is not None:
        with replacing(folder / POSTERIOR) as draft:
            draft.write_bytes(run.posterior.to_netcdf(engine="h5netcdf"))
    for name, table in run.tables.items():
        write_csv(folder / "tables" / f"{name}.csv", table)
    if run.spec.study:
        from bayesbed.report.study import write_study

        write_study(run.panel, run.tables, folder / "study")
    sums = {name: _sha256(folder / name) for name in (ARRAYS, POSTERIOR) if (folder / name).exists()}
    write_text(folder / MANIFEST, manifest.model_copy(update={"sha256": sums}).model_dump_json(indent=1))


def load(path: str | Path, members: Sequence[SeriesModel] = ()) -> Run:
    """Open a saved run, with any newer data that `bayesbed forecast` has kept in it.

    `members` are your own models, if the run was fitted with any.
    """
    return open_run(Path(path), members)[0]


def open_run(path: Path, members: Sequence[SeriesModel] = ()) -> tuple[Run, Journal]:
    if not path.exists():
        _finish_replacement(path)
    if not ((path / MANIFEST).exists() or (path / ARRAYS).exists()):
        raise InputError(f"{path} is not a bayesbed run: it has no {MANIFEST}. Make one with `bayesbed fit`.")
    part = MANIFEST
    try:
        text = (path / MANIFEST).read_text(encoding="utf-8")
        if (found := json.loads(text)["format"]) > FORMAT:
            raise InputError(
                f"{path} has run format {found}, from a newer bayesbed; this one reads {FORMAT}. Upgrade bayesbed."
            )
        sums = json.loads(text)["sha256"]
        for part in (ARRAYS, *[POSTERIOR] * (POSTERIOR in sums)):
            if _sha256(path / part) != sums[part]:
                raise ValueError("its checksum has changed")
        part = MANIFEST
        manifest, arrays = upgraded(json.loads(text), read_arrays(path / ARRAYS))
        run = unpack(manifest, arrays, members)
        tables = {}
        for name in manifest.tables:
            part = f"tables/{Path(name).name}.csv"
            tables[name] = _read_table(path / part)
        part = JOURNAL
        journal = Journal.open(path / JOURNAL, run)
    except InputError:
        raise
    except _DAMAGE as error:
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else str(error).split("\n")[0]
        remedy = (
            "Delete that file to go back to the fitted data"
            if part == JOURNAL
            else "Restore it from a copy, or fit again"
        )
        raise InputError(f"The run {path} is damaged: {part} cannot be used ({reason}). {remedy}.") from None
    if manifest.simulated:
        progress.say("This run was fitted on simulated data.")
    draws = (path / POSTERIOR).resolve() if POSTERIOR in manifest.sha256 else None
    forecaster = replace(run.forecaster, panel=journal.panel)
    return replace(run, forecaster=forecaster, reading=journal.reading, tables=tables, draws=draws), journal


def _read_table(path: Path) -> pd.DataFrame:
    if path.stat().st_size <= 1:
        return pd.DataFrame()
    names = dict.fromkeys(("site", "member", "model", "covariate"), unguarded)
    return pd.read_csv(path, converters=names, keep_default_na=False, na_values=[""])
