"""Refusing an output that would destroy something."""

from pathlib import Path
from typing import TYPE_CHECKING

from bayesbed.core.errors import InputError

if TYPE_CHECKING:
    from bayesbed.reading.options import ReadOptions

_OWN_BEGINNINGS = (b"site,origin,date,horizon,", b"reference_date,target,", b"<!doctype html>", b"{")


def protect(data: Path | None, run: Path | None, *outputs: Path | None) -> None:
    """Refuse to write over the input, over a run's own files, or twice to one place."""
    targets = [out.resolve() for out in outputs if out is not None]
    for target in targets:
        if data is not None and (
            target == data.resolve() or (target.exists() and data.exists() and target.samefile(data))
        ):
            raise InputError(f"{data} is the input, and writing there would destroy it. Choose another name.")
        if target.is_dir():
            raise InputError(f"{target} is a folder. Give the name of a file.")
        if run is not None and run.resolve() in target.parents:
            from bayesbed.storage.store import OWN_NAMES

            if target.relative_to(run.resolve()).parts[0] in OWN_NAMES:
                raise InputError(f"{target} is part of the run. Choose another name.")
    if len(set(targets)) < len(targets):
        raise InputError("Two outputs have the same name. Give each its own.")


def protect_occupancy(reading: "ReadOptions", *outputs: Path | None) -> None:
    """Refuse to write over any file that a run could read as data, such as the one it was fitted on."""
    from bayesbed.core.files import writing
    from bayesbed.reading.read import read_like

    for out in outputs:
        if out is None or not out.is_file():
            continue
        with writing(out), out.open("rb") as file:
            if file.read(64).lstrip().startswith(_OWN_BEGINNINGS):  # last week's export, which may be large
                continue
        try:
            read_like(out, reading, {})
        except InputError:
            continue
        raise InputError(f"{out} holds occupancy data, and writing there would destroy it. Choose another name.")
