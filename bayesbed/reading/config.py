"""A description as a TOML file, which a person can correct and any command can read."""

import json
import os
from numbers import Real
from pathlib import Path

from bayesbed.core.errors import InputError
from bayesbed.core.files import check_suffix, write_text
from bayesbed.core.options import option
from bayesbed.reading.description import Description
from bayesbed.reading.keywords import ReadingKeywords
from bayesbed.reading.result import Reading

_HEADING = "# How bayesbed reads this data. A comment gives the reason for each guess: correct any that is wrong."
_OPEN_UNIT = '# The numbers may be beds or percentages. Nothing is added up until you say which.\n# unit = "percent"'


def save(path: Path, reading: Reading, given: Description, overwrite: bool = False) -> None:
    """A configuration that is in the way may hold a person's corrections, so it is replaced only on request."""
    check_suffix(path, (".toml",))
    text = _as_toml(reading, given)
    unchanged = path.is_file() and path.read_bytes().replace(b"\r\n", b"\n") == text.encode()
    write_text(path, text, even_data=overwrite or unchanged)


def _as_toml(reading: Reading, given: Description) -> str:
    """All that was given and guessed, under the names of `ReadingKeywords`."""
    keys = given.chosen | reading.description.chosen
    comments = reading.reasons | {"extract_date": "This is one extract's date: change it or delete it for the next."}
    blocks = [_HEADING]
    for name in (name for name in Description.model_fields if name in keys and name in ReadingKeywords.__annotations__):
        comment = "".join(f"# {line}\n" for line in comments.get(name, "").splitlines())
        blocks.append(f"{comment}{name} = {_written(name, keys[name])}")
    if "unit" not in keys:
        blocks.append(_OPEN_UNIT)
    return "\n\n".join(blocks) + "\n"


def _written(name: str, value: object) -> str:
    """TOML writes text, numbers, truth values and lists as JSON does."""
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(value, str | Real | tuple):
        raise InputError(f"A configuration cannot hold a table. Save it as a file, and give {option(name)} its path.")
    is_long = isinstance(value, tuple) and len(value) > 1
    return json.dumps(value, ensure_ascii=False, indent=4 if is_long else None, default=float)
