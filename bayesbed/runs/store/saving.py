"""Saving a run, and changing a saved one, so that nothing in it is lost unasked."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from bayesbed.core import progress
from bayesbed.core.errors import InputError
from bayesbed.core.files import replacing, write_arrays, write_csv, write_text, writing
from bayesbed.core.overwriting import ARRAYS, JOURNAL, LOCK, MANIFEST, POSTERIOR, STUDY, check_place
from bayesbed.runs.ledger import succession
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.store import journal, manifest, opening
from bayesbed.runs.store.folder import creating, locate, locked, replacing_files
from bayesbed.runs.store.opening import Contents
from bayesbed.runs.store.schema import FORMAT, Manifest

_CHECKS = ("diagnose", "compare")  # folders of results that describe one fit


def read(folder: Path) -> Contents:
    """Without waiting for other commands, unless one of them may be replacing the files."""
    try:
        return opening.read_contents(folder)
    except InputError:
        if not os.access(folder / LOCK, os.W_OK):
            raise
    with changing(folder) as contents:
        return contents


@contextmanager
def changing(folder: Path) -> Iterator[Contents]:
    """A run's contents, while no other command may change it."""
    opening.require_run(folder)
    with locked(folder):
        yield opening.read_contents(folder)


def remember(folder: Path, contents: Contents) -> None:
    """Keep a newer ledger in a run that is `changing`. A run of an earlier format is saved anew."""
    if (found := opening.read_manifest(folder)["format"]) == FORMAT:
        write_arrays(folder / JOURNAL, journal.pack_journal(contents.ledger))
        return
    with replacing_files(folder, _own_files(folder)) as draft:
        _write(contents, draft)
    progress.say(f"{folder} went from run format {found} to {FORMAT}, which an earlier bayesbed cannot open.")


def check_destination(folder: Path, overwrite: bool) -> None:
    with writing(folder):
        check_place(folder)
        if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
            return
        if not all(locate(folder, name).is_file() for name in (MANIFEST, ARRAYS)):
            raise InputError(f"{folder} exists and is not a bayesbed run, so it is left alone. Choose another --out.")
    if not overwrite:
        raise InputError(
            f"{folder} already holds a run. Train it anew with `bayesbed refit`, choose another --out, "
            "or add --overwrite to replace it."
        )


def inherit(folder: Path, ledger: Ledger) -> Ledger:
    """The ledger with the track record of any run in `folder`, unless replacing that run would lose something."""
    if not opening.holds_run(folder):
        return ledger
    try:
        old = opening.read_ledger(folder)
    except InputError as error:
        raise InputError(f"{error} To give up its data and forecasts, add --discard.") from None
    if lost := succession.losses(old, ledger):
        raise InputError(
            f"Replacing {folder} would lose {' and '.join(lost)}. `bayesbed refit` trains on the run's own data and "
            "keeps everything; in Python, load the run again. To give them up, add --discard (discard=True)."
        )
    return succession.succeeding(old, ledger)


def save(
    contents: Contents, folder: Path, overwrite: bool, discard: bool, add_results: Callable[[Path], None]
) -> Ledger:
    """Return the ledger as it was saved. `add_results` writes the files for people into a draft of the folder."""
    check_destination(folder, overwrite)
    if not opening.holds_run(folder):
        with creating(folder) as draft:
            add_results(draft)
            _write(contents, draft)
        return contents.ledger
    with locked(folder):
        ledger = contents.ledger if discard else inherit(folder, contents.ledger)
        with replacing_files(folder, _own_files(folder)) as draft:
            add_results(draft)
            _write(replace(contents, ledger=ledger), draft)
    if kept := len(ledger.forecasts) - len(contents.ledger.forecasts):
        progress.say(f"The track record keeps {kept} forecast(s) of the run that was replaced.")
    for name in (*_CHECKS, *[STUDY] * (not contents.spec.study)):
        if (folder / name).is_dir():
            progress.say(f"{folder / name} is left as it was, so it describes an earlier fit.")
    return ledger


def _own_files(folder: Path) -> list[str]:
    """What an earlier save wrote, as far as its manifest can still tell."""
    names = [MANIFEST, ARRAYS, JOURNAL]
    with suppress(InputError, LookupError, TypeError):
        fields = opening.read_manifest(folder)
        names += [opening.table_file(name) for name in fields["tables"]]
        names += [POSTERIOR] * (POSTERIOR in fields["sha256"]) + [STUDY] * bool(fields["spec"]["study"])
    return names


def _write(contents: Contents, folder: Path) -> None:
    states, arrays = manifest.pack_states(contents.states)
    write_arrays(folder / ARRAYS, arrays | journal.pack_fitted(contents.ledger))
    write_arrays(folder / JOURNAL, journal.pack_journal(contents.ledger))
    if (draws := contents.draws) is not None:
        with replacing(folder / POSTERIOR) as draft:
            draft.write_bytes(draws if isinstance(draws, bytes) else draws.to_netcdf(engine="h5netcdf"))
    for name, table in contents.tables.items():
        write_csv(folder / opening.table_file(name), table)
    record = Manifest(
        format=2,
        versions=manifest.versions(sampled=draws is not None),
        simulated=contents.ledger.base.simulated,
        spec=contents.spec.model_dump(mode="json"),
        states=states,
        tables=tuple(contents.tables),
        sha256={name: opening.sha256(folder / name) for name in (ARRAYS, POSTERIOR) if (folder / name).exists()},
    )
    write_text(folder / MANIFEST, manifest.sealed(record))
