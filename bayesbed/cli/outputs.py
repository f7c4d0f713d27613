"""Refusing a command's outputs before any work is done, or any of them is written."""

from pathlib import Path

from bayesbed.core.errors import InputError


def check_files(*outputs: Path | None) -> None:
    from bayesbed.core.files import check_output

    paths = [path for path in outputs if path is not None]
    for path in paths:
        check_output(path)
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("Two outputs have the same name. Give each its own.")


def check_folder(folder: Path) -> None:
    from bayesbed.core.files import writing
    from bayesbed.core.outputs import check_place

    with writing(folder):
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file. Give --out a folder.")
        check_place(folder)
