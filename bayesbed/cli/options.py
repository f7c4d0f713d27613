"""The options that commands share, made from the keywords of the Python functions."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import typer

from bayesbed.cli.spelling import flag
from bayesbed.core.keywords import setting
from bayesbed.core.options import Help
from bayesbed.reading.keywords import ReadingKeywords

READING = ReadingKeywords
Config = Annotated[
    Path | None, typer.Option(metavar="FILE.toml", help="Options as top-level keys, with underscores. A flag wins.")
]


def takes(*groups: Any) -> Callable[[Any], Any]:
    """Give a command an option for each keyword of some TypedDicts, under the first line of each one's docstring."""

    def declare(command: Any) -> Any:
        parameters = [one for one in inspect.signature(command).parameters.values() if one.kind != one.VAR_KEYWORD]
        annotations = {"config": Config}
        for group in groups:
            annotations |= _options(group)
        for name, annotation in annotations.items():
            parameters.append(
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            )
        command.__signature__ = inspect.Signature(parameters)
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return declare


def given(options: dict[str, Any]) -> Any:
    """The options that were used, as the Python functions take them. The configuration is among them already."""
    used = {name: value for name, value in options.items() if value is not None and name != "config"}
    if "settings" in used:
        used["settings"] = dict(map(setting, used["settings"]))
    return used


def _options(group: Any) -> dict[str, Any]:
    heading = "Reading the data" if group is ReadingKeywords else group.__doc__.splitlines()[0].rstrip(".")
    options = {}
    for name, annotation in get_type_hints(group, include_extras=True).items():
        if get_origin(annotation) is Annotated:
            kind, described = get_args(annotation)
            options[name] = _option(name, _typed_as(kind), described, heading)
    return options


def _option(name: str, kind: Any, described: Help, heading: str) -> Any:
    text = described.text
    if get_origin(kind) is list and "epeat" not in text:
        text += " May be repeated."
    option = typer.Option(flag(name), metavar=described.placeholder or None, help=text, rich_help_panel=heading)
    return Annotated[kind | None, option]


def _typed_as(kind: Any) -> Any:
    """The type of a keyword on the command line: a list if it takes several values, and text unless it is plain."""
    for choice in (kind, *get_args(kind)):
        if get_origin(choice) in (Sequence, Mapping):
            return list[float] if get_args(choice) == (float,) else list[str]
    return kind if kind in (bool, int, float) else str
