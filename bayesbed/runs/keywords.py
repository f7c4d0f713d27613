"""The keywords of the public functions. The command line's options are made from them.

A keyword that takes a sequence may be repeated there. One without `Help` is for Python alone.
A group's docstring is its heading in the help.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, TypedDict

from bayesbed.core.keywords import Name
from bayesbed.core.options import Help
from bayesbed.reading.keywords import ReadingKeywords

type Date = Any  # text such as "2025-01-31", a date, or a time stamp


class HorizonKeywords(TypedDict, total=False):
    """The forecast."""

    horizon: Annotated[int, Help("H", "Periods to forecast.")]
    holidays: Annotated[str, Help("CC[-PART]", "Learn the public holidays of this country or part, such as GB-ENG.")]
    seed: Annotated[int, Help("N", "The same seed gives the same forecast.")]


class TotalKeywords(TypedDict, total=False):
    """Totals and parts."""

    total: Annotated[bool, Help("", "Also forecast the sum of all the sites.")]
    part: Annotated[str | Sequence[str], Help("PART=WHOLE", "One count lies within another, as in Ventilated=ICU.")]


class ModelKeywords(TypedDict, total=False):
    """The model."""

    meta: Annotated[str, Help("analytic|pymc", "Average in closed form (the default) or by NUTS.")]
    g: Annotated[str | float, Help("G", "A number, n, k2, bric, eb, hyper-g, hyper-g/n or zellner-siow.")]
    spec: Annotated[Any, Help("NAME|FILE", "default, instant, weekly-study, icu-study or a TOML file.")]
    settings: Annotated[Mapping[str, Any], Help("KEY=VALUE", "Change a setting, such as search.repeats=3.")]
    observed: Annotated[str | Sequence[str], Help("COLUMN", "A covariate known up to the origin.")]
    known: Annotated[str | Sequence[str], Help("COLUMN", "A covariate known ahead.")]
    scheduler: Annotated[str, Help("ADDRESS", "Train on this Dask cluster.")]
    restart: Annotated[bool, Help("", "Discard an interrupted search.")]
    priors: Mapping[str, Callable[[str], Any]]


class NewerDataKeywords(TypedDict, total=False):
    """Newer data."""

    until: Annotated[Date, Help("DATE", "Take back the data, capacity, sites and forecasts after this date.")]
    accept: Annotated[bool, Help("", "Take the data even if it does not seem to belong to the run.")]


class QuestionKeywords(TypedDict, total=False):
    """What if, and when."""

    scenario: Annotated[
        str | Sequence[str], Help("CHANGE", "Such as admissions=+10%, or 'stay=-0.5d at North from 2025-01-06'.")
    ]
    mean_stay: Annotated[float, Help("DAYS", "For a scenario, where the data has no admissions.")]
    window: Annotated[Any, Help("FROM..TO", "Give risks and peaks for these dates or months only, such as dec..feb.")]


class RiskKeywords(TypedDict, total=False):
    """Risks and the page."""

    threshold: Annotated[float | Sequence[float], Help("PERCENT", "Of capacity; 85, 92 and 100 by default.")]
    title: Annotated[str, Help("TEXT", "The page's title.")]


class OutputKeywords(TypedDict, total=False):
    """Files and alerts."""

    out: Annotated[Name, Help("FILE", "Write the quantiles, as .csv or .parquet.")]
    excel: Annotated[Name, Help("FILE.xlsx", "Write a workbook.")]
    paths: Annotated[Name, Help("FILE", "Write 500 joint sample paths.")]
    json: Annotated[Name, Help("FILE.json", "Write the risks; - for standard output.")]
    report: Annotated[Name, Help("FILE.html", "Write the page for the bed meeting.")]
    alert: Annotated[float, Help("PROBABILITY", "Exit 3 if a site passes the highest threshold with this probability.")]


class HubKeywords(TypedDict, total=False):
    """Forecast hubs."""

    hubverse: Annotated[Name, Help("FILE", "Write the hubverse format, as .csv or .parquet.")]
    target: Annotated[str, Help("NAME", "The hub's name for what is forecast.")]
    reference_date: Annotated[Date, Help("DATE", "The date that horizons count from; by default, the open round's.")]
    samples: Annotated[int, Help("N", "Add this many joint sample paths to the hub's file.")]
    tasks: Annotated[Name, Help("tasks.json", "Fit the hub's file to this, and refuse it if the hub would.")]


class RefitKeywords(HorizonKeywords, TotalKeywords, ModelKeywords, total=False):
    pass


class FitKeywords(RefitKeywords, ReadingKeywords, total=False):
    pass


class UpdateKeywords(NewerDataKeywords, ReadingKeywords, total=False):
    pass


class ForecastKeywords(UpdateKeywords, TotalKeywords, QuestionKeywords, total=False):
    pass


class IssueKeywords(ForecastKeywords, HorizonKeywords, RiskKeywords, OutputKeywords, HubKeywords, total=False):
    pass
