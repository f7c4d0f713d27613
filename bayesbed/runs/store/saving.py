"""Saving a run, and changing a saved one, so that nothing in it is lost unasked."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from bayesbed.core.errors import InputError
from bayesbed.core.files import replacing, write_arrays, write_table, write_text, writing
from bayesbed.core.notices import Notice
from bayesbed.core.options import command, option
from bayesbed.core.overwriting import ARRAYS, JOURNAL, LOCK, MANIFEST, POSTERIOR, STUDY, check_place
from bayesbed.runs.ledger import succession
from bayesbed.runs.ledger.entries import Issued
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.store import journal, manifest, opening
from bayesbed.runs.store.copies import keep_copies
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


def remember(folder: Path, contents: Contents, before: Ledger) -> list[Notice]:
    """Keep a newer ledger in a run that is `changing`. A run of an earlier format is saved anew."""
    found = opening.read_manifest(folder)["format"]
    if found < FORMAT:
        with replacing_files(folder, _own_files(folder)) as draft:
            _write(contents, draft)
        text = f"{folder} went from run format {found} to {FORMAT}, which an earlier bayesbed cannot open."
        return [Notice("format", text, "info")]
    saved = {forecast.id for forecast in before.issued}
    _write_figures([forecast for forecast in contents.ledger.issued if forecast.id not in saved], folder)
    write_arrays(folder / JOURNAL, journal.pack_journal(contents.ledger))
    for forecast_id in saved - {forecast.id for forecast in contents.ledger.issued}:
        (folder / opening.figures_file(forecast_id)).unlink(missing_ok=True)
    return []


def check_destination(folder: Path, overwrite: bool) -> None:
    with writing(folder):
        check_place(folder)
        if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
            return
        if not all(locate(folder, name).is_file() for name in (MANIFEST, ARRAYS)):
            raise InputError(
                f"{folder} exists and is not a bayesbed run, so it is left alone. Choose another {option('out')}."
            )
    if not overwrite:
        raise InputError(
            f"{folder} already holds a run. Train it anew with {command('refit')}, choose another {option('out')}, "
            f"or add {option('overwrite', True)} to replace it."
        )


def inherit(folder: Path, ledger: Ledger) -> Ledger:
    """The ledger with the track record of any run in `folder`, unless replacing that run would lose something."""
    if not opening.holds_run(folder):
        return ledger
    try:
        old = opening.read_ledger(folder)
    except InputError as error:
        raise InputError(f"{error} To give up its data and forecasts, add {option('discard', True)}.") from None
    if lost := succession.losses(old, ledger):
        raise InputError(
            f"Replacing {folder} would lose {' and '.join(lost)}. {command('refit')} trains on the run's own data "
            f"and keeps everything; in Python, load the run again. To give them up, add {option('discard', True)}."
        )
    return succession.succeeding(old, ledger)


def save(
    contents: Contents, folder: Path, overwrite: bool, discard: bool, add_results: Callable[[Path], None]
) -> tuple[Ledger, list[Notice]]:
    """Return the ledger as it was saved. `add_results` writes the files for people into a draft of the folder."""
    check_destination(folder, overwrite)
    if not opening.holds_run(folder):
        with creating(folder) as draft:
            add_results(draft)
            _write(contents, draft)
        return contents.ledger, []
    with locked(folder):
        ledger = contents.ledger if discard else inherit(folder, contents.ledger)
        notices = [] if discard else _keep_leftovers(folder, ledger)
        ledger = ledger.in_memory()
        with replacing_files(folder, _own_files(folder)) as draft:
            add_results(draft)
            _write(replace(contents, ledger=ledger), draft)
    if kept := len(ledger.forecasts) - len(contents.ledger.forecasts):
        text = f"The track record keeps {kept} forecast(s) of the run that was replaced."
        notices.append(Notice("track record", text, "info"))
    for name in _CHECKS if contents.spec.study else (*_CHECKS, STUDY):
        if (folder / name).is_dir():
            text = f"{folder / name} is left as it was, so it describes an earlier fit."
            notices.append(Notice("earlier results", text, "info"))
    return ledger, notices


def _keep_leftovers(folder: Path, ledger: Ledger) -> list[Notice]:
    old = opening.read_ledger(folder)
    copies = keep_copies(folder, old, succession.leftovers(old, ledger))
    text = f"What the new fit leaves out is kept in {' and '.join(map(str, copies))}."
    return [Notice("copies", text, "info")] if copies else []


def _own_files(folder: Path) -> list[str]:
    """What an earlier save wrote, as far as its manifest can still tell."""
    names = [MANIFEST, ARRAYS, JOURNAL]
    with suppress(InputError, LookupError, TypeError):
        fields = opening.read_manifest(folder)
        names += [opening.table_file(name) for name in fields["tables"]]
        if POSTERIOR in fields["sha256"]:
            names.append(POSTERIOR)
        if fields["spec"]["study"]:
            names.append(STUDY)
    with suppress(InputError):
        names += [opening.figures_file(forecast.id) for forecast in opening.read_ledger(folder).issued]
    return names


def _write_figures(forecasts: Iterable[Issued], folder: Path) -> None:
    for forecast in forecasts:
        write_arrays(folder / opening.figures_file(forecast.id), journal.pack_figures(forecast.fetch()))


def _write(contents: Contents, folder: Path) -> None:
    states, arrays = manifest.pack_states(contents.states)
    write_arrays(folder / ARRAYS, arrays | journal.pack_fitted(contents.ledger))
    write_arrays(folder / JOURNAL, journal.pack_journal(contents.ledger))
    _write_figures(contents.ledger.issued, folder)
    if (draws := contents.draws) is not None:
        with replacing(folder / POSTERIOR) as draft:
            draft.write_bytes(draws if isinstance(draws, bytes) else draws.to_netcdf(engine="h5netcdf"))
    for name, table in contents.tables.items():
        write_table(folder / opening.table_file(name), table)
    record = Manifest(
        format=3,
        versions=manifest.versions(sampled=draws is not None),
        simulated=contents.ledger.base.simulated,
        spec=contents.spec.model_dump(mode="json"),
        states=states,
        tables=tuple(contents.tables),
        sha256={name: opening.sha256(folder / name) for name in (ARRAYS, POSTERIOR) if (folder / name).exists()},
    )
    write_text(folder / MANIFEST, manifest.sealed(record))
