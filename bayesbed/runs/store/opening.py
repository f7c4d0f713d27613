"""Opening a run of any released format. Nothing is written, and nothing that is read can be executed."""

import hashlib
import json
import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesbed.core.errors import InputError
from bayesbed.core.files import unguarded
from bayesbed.core.options import command
from bayesbed.core.overwriting import ARRAYS, ISSUED, JOURNAL, MANIFEST, POSTERIOR, TABLES
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.runs.ledger.entries import Figures
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.store import journal
from bayesbed.runs.store.folder import locate
from bayesbed.runs.store.manifest import read_spec, unpack_states, unsealed
from bayesbed.runs.store.migrations import format1_ledger, format1_states, format2_ledger
from bayesbed.runs.store.migrations.description import described
from bayesbed.runs.store.schema import FORMAT

if TYPE_CHECKING:
    import xarray as xr

_DAMAGE = (OSError, ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile)
_NAME_COLUMNS = ("site", "member", "model", "covariate")


@dataclass(frozen=True, eq=False)
class Contents:
    """All that a run's folder holds. States and tables call sites as they were called at the latest fit."""

    spec: Spec
    states: dict[str, State]
    tables: dict[str, pd.DataFrame]
    draws: "xr.DataTree | bytes | None"  # as netCDF, until somebody asks for them
    ledger: Ledger


def holds_run(folder: Path) -> bool:
    """Whether a folder is a run, perhaps a damaged one."""
    return any(locate(folder, name).is_file() for name in (MANIFEST, ARRAYS))


def require_run(folder: Path) -> None:
    with _blaming(folder, MANIFEST):
        found = holds_run(folder)
    if not found:
        raise InputError(
            f"{folder.absolute()} is not a bayesbed run: it has no {MANIFEST}. Make one with {command('fit')}."
        )


def read_manifest(folder: Path) -> dict[str, Any]:
    """As plain JSON, of whichever format."""
    require_run(folder)
    with _blaming(folder, MANIFEST):
        fields = json.loads(locate(folder, MANIFEST).read_text(encoding="utf-8-sig"))
        newer = fields["format"] > FORMAT
    if newer:
        raise InputError(
            f"{folder} has run format {fields['format']}, from a newer bayesbed; this one reads up to {FORMAT}. "
            "Upgrade bayesbed."
        )
    return fields


def read_contents(folder: Path) -> Contents:
    fields = read_manifest(folder)
    with _blaming(folder, MANIFEST):
        manifest = unsealed(fields) if fields["format"] > 1 else None
        sums = {name: fields["sha256"][name] for name in {ARRAYS} | ({POSTERIOR} & set(fields["sha256"]))}
        table_files = {name: table_file(name) for name in fields["tables"]}
    for name, expected in sums.items():
        with _blaming(folder, name):
            if sha256(locate(folder, name)) != expected:
                raise ValueError("its checksum has changed")
    with _arrays(folder, ARRAYS) as arrays, _blaming(folder, MANIFEST):
        if manifest:
            spec = read_spec(manifest.spec)
            states = unpack_states(manifest.states, arrays)
        else:
            format1_ledger.check_manifest(fields, arrays)
            spec = read_spec(format1_states.upgraded_settings(fields["spec"]))
            states = format1_states.upgraded_states(fields, dict(arrays))
    tables = {name: _read_table(folder, file) for name, file in table_files.items()}
    with _blaming(folder, POSTERIOR):
        draws = locate(folder, POSTERIOR).read_bytes() if POSTERIOR in sums else None
    return Contents(spec, states, tables, draws, read_ledger(folder))


def read_ledger(folder: Path) -> Ledger:
    """The data and the issued forecasts. From format 2 on, they survive the loss of the manifest."""
    require_run(folder)
    with_journal: Callable[[Ledger, journal.Arrays], Ledger]
    with _arrays(folder, ARRAYS) as arrays:
        match found := journal.format_of(arrays):
            case 1:
                with _blaming(folder, MANIFEST):
                    ledger = format1_ledger.fitted_ledger(read_manifest(folder), arrays)
                with_journal = format1_ledger.with_journal
            case 2:
                ledger = format2_ledger.fitted_ledger(arrays)
                with_journal = format2_ledger.with_journal
            case _:
                ledger = journal.unpack_fitted(arrays)
                with_journal = partial(journal.with_journal, fetch=partial(_read_figures, folder.absolute()))
    if locate(folder, JOURNAL).exists():
        with _arrays(folder, JOURNAL) as arrays:
            ledger = with_journal(ledger, arrays)
    return ledger if found == FORMAT else described(ledger)


def figures_file(forecast_id: str) -> str:
    return f"{ISSUED}/{Path(forecast_id).name}.npz"


def _read_figures(folder: Path, forecast_id: str) -> Figures:
    with _arrays(folder, figures_file(forecast_id)) as arrays:
        return journal.unpack_figures(arrays)


def table_file(name: str) -> str:
    return f"{TABLES}/{Path(name).name}.csv"


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _arrays(folder: Path, name: str) -> Iterator[journal.Arrays]:
    """Each array is read when it is asked for. Pickled objects are refused."""
    with _blaming(folder, name), locate(folder, name).open("rb") as file:
        yield np.load(file, allow_pickle=False)


def _read_table(folder: Path, name: str) -> pd.DataFrame:
    with _blaming(folder, name):
        path = locate(folder, name)
        if path.stat().st_size <= 1:
            return pd.DataFrame()
        converters = dict.fromkeys(_NAME_COLUMNS, unguarded)
        return pd.read_csv(path, converters=converters, keep_default_na=False, na_values=[""])


@contextmanager
def _blaming(folder: Path, name: str) -> Iterator[None]:
    """Turn whatever goes wrong with one of a run's files into a message that names it."""
    try:
        yield
    except InputError:
        raise
    except PermissionError:
        raise InputError(f"Cannot read {folder / name}: permission denied.") from None
    except _DAMAGE as error:
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else str(error).split("\n")[0]
        reason = f"it lacks {reason}" if isinstance(error, KeyError) else reason
        other = "move it away to go back to the latest fit" if name == JOURNAL else "fit again"
        raise InputError(
            f"The run {folder} is damaged: {name} cannot be used ({reason}). Put it back as it was, or {other}."
        ) from None
