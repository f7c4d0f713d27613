"""Options that several commands share."""

import inspect
import tomllib
from collections.abc import Callable
from typing import Annotated, Any

import typer

from bayesbed.core.errors import InputError

type Options = dict[str, tuple[Any, str, str]]  # type, placeholder, help

READING: Options = {
    "date": (
        list[str],
        "COLUMN",
        "The column of dates. Repeat it for a year and a week; 'file' is the file's name.",
    ),
    "site": (list[str], "COLUMN", "The column of sites or wards. Repeat it to join several."),
    "value": (str, "COLUMN", "The column of occupancy."),
    "capacity": (str, "COLUMN|N|FILE", "The column of capacity, a number of beds, or a table of site,capacity[,from]."),
    "free": (str, "COLUMN", "The column of free beds; capacity is occupied plus free."),
    "admissions": (str, "COLUMN", "The column that counts admissions."),
    "discharges": (str, "COLUMN", "The column that counts discharges."),
    "group": (list[str], "COLUMN", "The column of each site's group. May be repeated, innermost first."),
    "sum_to": (str, "COLUMN", "Sum the rows up to this column, which becomes the site."),
    "where": (list[str], "COLUMN=VALUE", "Keep only these rows. May be repeated."),
    "sheet": (str, "NAME|N", "The sheet of a workbook; the first visible one by default."),
    "sites_as_columns": (bool, "", "Each column of numbers is a site."),
    "unit": (str, "beds|percent|fraction", "What occupancy is measured in."),
    "date_order": (str, "dmy|mdy", "For dates that could be read both ways."),
    "weeks": (str, "iso|us", "How weeks such as 2024-W05 are numbered: from Monday, or as the CDC does."),
    "year_starts": (int, "MONTH", "The month, 1 to 12, in which a year such as 2020-21 starts; April by default."),
    "decimal": (str, ".|,", "The decimal mark, for numbers that could be read both ways."),
    "encoding": (str, "NAME", "For text that is not Unicode or Western European Windows."),
    "timezone": (str, "NAME", "Convert time stamps that carry a zone, such as to Europe/London."),
    "hourly": (bool, "", "Count a stay list's patients every hour."),
    "daily": (str, "mean|peak", "Make hourly or other readings daily."),
    "weekly": (str, "mean|peak", "Make daily data weekly."),
    "week_ends": (str, "DAY", "The last day of those weeks; Sunday by default."),
    "admitted": (str, "COLUMN", "A stay list's admission times."),
    "discharged": (str, "COLUMN", "A stay list's discharge times."),
    "census_at": (str, "HH:MM", "The time of the daily count; for a stay list, midnight by default."),
    "extract_date": (str, "DATE", "A stay list's last census day; by default, that of its last admission."),
    "from_empty": (bool, "", "The wards were empty before a stay list's first admission."),
    "skip_bad_rows": (bool, "", "Leave out a few rows that cannot be read, and list them."),
    "keep_later": (bool, "", "Of two different values for one site and date, keep the later row's."),
}
UPDATING: Options = {
    "until": (str, "DATE", "Take back the data, capacity, sites and forecasts after this date."),
    "accept": (bool, "", "Take the data even if it does not seem to belong to the run."),
}
ARRANGING: Options = {
    "total": (bool, "", "Also forecast the sum of all the sites."),
    "part": (list[str], "PART=WHOLE", "One count lies within another, as in Ventilated=ICU. May be repeated."),
}
ASKING: Options = {
    "scenario": (
        list[str],
        "CHANGE",
        "Such as admissions=+10%, or 'stay=-0.5d at North from 2025-01-06'. May be repeated.",
    ),
    "mean_stay": (float, "DAYS", "For a scenario, where the data has no admissions."),
    "window": (str, "FROM..TO", "Give risks and peaks for these dates or months only, such as dec..feb."),
}
HUB: Options = {
    "target": (str, "NAME", "The hub's name for what is forecast."),
    "reference_date": (str, "DATE", "The date that the hub counts horizons from; by default, the origin."),
    "samples": (int, "N", "Add this many joint sample paths to the hub's file."),
    "tasks": (str, "tasks.json", "Fit the hub's file to this, and refuse it if the hub would."),
}
UNTRAINED: Options = {
    "horizon": (int, "H", "Periods to forecast."),
    "holidays": (str, "CC[-PART]", "Learn the public holidays of this country or part, such as GB-ENG."),
    "seed": (int, "N", "The same seed gives the same forecast."),
}
FITTING: Options = {
    "meta": (str, "analytic|pymc", "Average in closed form (the default) or by NUTS."),
    "g": (str, "G", "A number, n, k2, bric, eb, hyper-g, hyper-g/n or zellner-siow."),
    "spec": (str, "NAME|FILE", "default, instant, weekly-study, icu-study or a TOML file."),
    "set": (list[str], "KEY=VALUE", "Change a setting, such as search.repeats=3. May be repeated."),
    "observed": (list[str], "COLUMN", "A covariate known up to the origin. May be repeated."),
    "known": (list[str], "COLUMN", "A covariate known ahead. May be repeated."),
    "scheduler": (str, "ADDRESS", "Train on this Dask cluster."),
}


def takes(*groups: Options) -> Callable[[Any], Any]:
    """Declare shared options on a command, which receives them as keyword arguments."""

    def declare(command: Any) -> Any:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        for name, (kind, placeholder, text) in (item for group in groups for item in group.items()):
            option = typer.Option("--" + name.replace("_", "-"), metavar=placeholder or None, help=text)
            annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
            own.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
        command.__signature__ = inspect.Signature(own)
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in own}
        return command

    return declare


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were used, as the Python functions take them."""
    used = {name: value for name, value in options.items() if value is not None}
    settings = dict(map(_setting, used.pop("set", [])))
    return used | ({"settings": settings} if settings else {})


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--set {text!r} has no '='. Write it like --set search.repeats=3.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:  # bare words need no quotes
        return key, [word.strip() for word in value[1:-1].split(",")] if value.startswith("[") else value
