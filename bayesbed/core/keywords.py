"""The edge of the Python interface, where keywords and a configuration file become typed requests."""

import datetime as dt
import difflib
import functools
import inspect
import tomllib
from collections.abc import Callable, Collection, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, get_args, get_type_hints

from bayesbed.core.errors import InputError, listing
from bayesbed.core.notices import warn_of
from bayesbed.core.options import option

type Name = str | PathLike[str]


def public[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Make a function part of the Python interface.

    Its signature lists the keywords of its `Unpack[...]`, and any other keyword is refused. A keyword of None counts
    as not given. The file named by `config` supplies the keywords that are not given. The notices of its result are
    raised as warnings.
    """
    signature = _expanded(function)

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> R:
        refuse_unknown(keywords, signature.parameters, f"{function.__name__}()")
        given = {name: value for name, value in keywords.items() if value is not None or _is_needed(signature, name)}
        if "config" in given:
            given = _configured(given["config"], signature, len(arguments), function.__name__) | given
        result = function(*arguments, **given)
        warn_of(getattr(result, "notices", ()))
        return result

    call.__signature__ = signature  # type: ignore[attr-defined]
    return call


def read_config(path: Name) -> dict[str, Any]:
    """The top-level keys of a TOML file. Dates and times come as text, as they would from a command line."""
    try:
        keys = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the configuration {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(
            f"{path} is not TOML in UTF-8: {error}. Text needs quotes, and single ones if it has a backslash."
        ) from None
    return {key: str(value) if isinstance(value, dt.date | dt.time) else value for key, value in keys.items()}


def setting(text: str) -> tuple[str, Any]:
    """From KEY=VALUE, with the value as in TOML."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"The setting {text!r} has no '='. Write it like search.repeats=3.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:  # bare words need no quotes
        return key, [word.strip() for word in value[1:-1].split(",")] if value.startswith("[") else value


def dotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Nested tables as dotted keys.

    >>> dotted({"search": {"repeats": 3}, "seed": 1})
    {'search.repeats': 3, 'seed': 1}
    """
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= {f"{key}.{name}": value[name] for name in value} if isinstance(value, Mapping) else {key: value}
    return flat


def refuse_unknown(given: Collection[str], known: Collection[str], taker: str) -> None:
    if unknown := [name for name in given if name not in known]:
        nearest = difflib.get_close_matches(unknown[0], list(known), 1)
        hint = f" Did you mean {option(nearest[0])}?" if nearest else ""
        raise InputError(f"{taker} does not take {listing(unknown)}.{hint}")


def among(keywords: Mapping[str, Any], kind: type) -> dict[str, Any]:
    """The keywords that belong to one TypedDict."""
    return {name: value for name, value in keywords.items() if name in kind.__annotations__}


def _expanded(function: Callable[..., Any]) -> inspect.Signature:
    signature = inspect.signature(function)
    parameters = []
    for parameter in signature.parameters.values():
        if parameter.kind != parameter.VAR_KEYWORD:
            parameters.append(parameter)
            continue
        (keywords,) = get_args(parameter.annotation)
        for name, kind in get_type_hints(keywords).items():
            parameters.append(inspect.Parameter(name, parameter.KEYWORD_ONLY, default=None, annotation=kind))
    return signature.replace(parameters=parameters)


def _configured(path: Name, signature: inspect.Signature, positional: int, taker: str) -> dict[str, Any]:
    """The file is written for a command, whose argument RUN is a function's first, and whose `set` is `settings`."""
    names = list(signature.parameters)
    saved = read_config(path)
    if names[0] in ("path", "source") and (first := saved.pop("run", None) or saved.pop("data", None)):
        saved[names[0]] = first
    if "set" in saved:
        saved["settings"] = dict(
            map(setting, [saved.pop("set")] if isinstance(saved["set"], str) else saved.pop("set"))
        )
    refuse_unknown(saved, names, f"{path}: {taker}()")
    return {name: value for name, value in saved.items() if name not in names[:positional]}


def _is_needed(signature: inspect.Signature, name: str) -> bool:
    return signature.parameters[name].default is inspect.Parameter.empty
