"""The keywords of the public functions. The command line's options are made from them.

A keyword that takes a sequence may be repeated there. One without `Help` is for Python alone.
A group's docstring is its heading in the help.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, TypedDict

from bayesbed.core.options import Help
from bayesbed.reading.keywords import ReadingKeywords
from bayesbed.runs.output_keywords import HubKeywords, OutputKeywords, RiskKeywords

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
    forecasts: Annotated[Any, Help("FILE", "Anybody's forecasts, to join the average: one member for each model_id.")]
    priors: Mapping[str, Callable[[str], Any]]


class NewerDataKeywords(TypedDict, total=False):
    """Newer data."""

    until: Annotated[Date, Help("DATE", "Take back the data, capacity, sites and forecasts after this date.")]
    accept: Annotated[bool, Help("", "Take the data even if it does not seem to belong to the run.")]
    bookings: Annotated[Any, Help("FILE", "Patients who are booked: date, site, admissions, and optionally stay.")]
    forecasts: Annotated[Any, Help("FILE", "Anybody's forecasts, to join the average: one member for each model_id.")]


class QuestionKeywords(TypedDict, total=False):
    """What if, and when."""

    scenario: Annotated[
        str | Sequence[str],
        Help("[NAME:]CHANGE", "Such as discharges=+10%, or 'admissions=-8 at North from Mon to Thu'."),
    ]
    mean_stay: Annotated[float, Help("DAYS", "For a scenario or bookings, where the data has no admissions.")]
    cancelled: Annotated[float, Help("SHARE", "Of the bookings, those that are not admitted; 0.05 by default.")]
    window: Annotated[Any, Help("FROM..TO", "Give risks and peaks for these dates or months only, such as dec..feb.")]


class CostKeywords(TypedDict, total=False):
    """The beds to open."""

    bed_cost: Annotated[float, Help("X", "The cost of one open bed for one period.")]
    shortfall_cost: Annotated[float, Help("Y", "The cost of one missing bed for one period.")]
    block: Annotated[int, Help("N", "Beds open and close this many at a time.")]
    notice: Annotated[int, Help("N", "The periods that it takes to open a block.")]
    min_open: Annotated[int, Help("N", "The fewest periods for which a block opens.")]
    limit: Annotated[int, Help("N", "The most beds that all the sites may have open together.")]


class RefitKeywords(HorizonKeywords, TotalKeywords, ModelKeywords, total=False):
    pass


class FitKeywords(RefitKeywords, ReadingKeywords, total=False):
    pass


class UpdateKeywords(NewerDataKeywords, ReadingKeywords, total=False):
    pass


class ForecastKeywords(UpdateKeywords, TotalKeywords, QuestionKeywords, total=False):
    pass


class PlanKeywords(ForecastKeywords, HorizonKeywords, CostKeywords, total=False):
    pass


class IssueKeywords(PlanKeywords, RiskKeywords, OutputKeywords, HubKeywords, total=False):
    pass
