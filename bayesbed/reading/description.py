"""How to read a file. A run keeps it, so that next week's file is read the same way."""

import codecs
import datetime as dt
import re
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from bayesbed.core.errors import InputError
from bayesbed.core.options import option
from bayesbed.core.panel import Unit

type Stretches = tuple[tuple[dt.datetime, dt.datetime], ...]
type Parts = dict[str, dict[str, Stretches]]  # for each summed site, when each of its parts is expected to report
type Summary = Literal["mean", "peak", "sum"]

FLOWS = ("admissions", "discharges", "planned")
JOINT = " + "  # between the names of columns that together hold a date or a site
ALL_OTHERS = "*"  # in a sum, every site that is not itself a sum


class Description(BaseModel):
    """What a file's columns, dates, numbers and sites mean. `ReadingKeywords` explains each field.

    The user's choices are a description with gaps, and `propose` fills them in.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    # Where the table is
    query: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    where: tuple[str, ...] = ()

    # Its columns
    date: str | None = None
    time: tuple[str, ...] = ()
    site: str | None = None
    sites_as_columns: bool | None = None
    value: str | None = None
    capacity: Any = None  # a column, a number, or a table of its own
    free: str | None = None
    admissions: str | None = None
    discharges: str | None = None
    planned: str | None = None
    covariates: tuple[str, ...] = ()
    alias: tuple[str, ...] = ()

    # Its cells
    unit: Unit | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    weeks: Literal["iso", "us"] | None = None
    year_starts: int | None = Field(default=None, ge=1, le=12)
    timezone: str | None = None
    decimal: Literal[".", ","] | None = None
    missing: tuple[str, ...] = ()
    skip_bad_rows: bool | None = None
    keep_later: bool | None = None

    # Its sites
    group: tuple[str, ...] = ()
    sum_to: str | None = None
    parts: Parts | None = None  # never given, but learnt from the files
    sums: tuple[str, ...] = ()
    renamed: tuple[str, ...] = ()
    separate: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()

    # A stay list
    admitted: str | None = None
    discharged: str | None = None
    stay_id: str | None = None
    lacks: tuple[str, ...] = ()
    closed_at_extract: bool | None = None
    longest_stay: float | None = Field(default=None, gt=0)
    extract_date: str | None = None
    from_empty: bool | None = None

    # The periods to make
    census_at: str | None = None
    hourly: bool | None = None
    daily: Summary | None = None
    weekly: Summary | None = None
    week_ends: Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"] | None = None

    def given(self, **keywords: Any) -> Self:
        """With the keywords that are not None laid over it."""
        chosen = {name: value for name, value in keywords.items() if value is not None}
        chosen |= {name: (value,) for name, value in chosen.items() if is_list(name) and isinstance(value, str)}
        try:
            return self.model_validate(dict(self) | chosen)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{option(str(first['loc'][0]), first['input'])}: {first['msg']}.") from None

    def without(self, *names: str) -> Self:
        return self.model_copy(update={name: type(self).model_fields[name].default for name in names})

    @property
    def chosen(self) -> dict[str, Any]:
        """The fields that are filled in."""
        return {name: value for name, value in self if value is not None and not (is_list(name) and not value)}

    @property
    def totals(self) -> dict[str, tuple[str, ...]]:
        """For each site that is a sum, its parts. There are none where they are not known."""
        return {site: parts for site, parts in map(sides, self.sums) if site not in self.separate}

    @property
    def successors(self) -> dict[str, tuple[str, ...]]:
        """For each site that was renamed, split or merged, those that now count its patients."""
        return {site: new for site, new in map(sides, self.renamed) if site not in self.separate}

    @property
    def is_summed(self) -> bool:
        """Whether the values are flows, such as admissions, that add up over a longer period."""
        return "sum" in (self.weekly, self.daily)

    @property
    def flows_summed(self) -> tuple[str, ...]:
        """The columns that add up over a longer period. A mere covariate of the same name is averaged."""
        return tuple(name for name in FLOWS if getattr(self, name) or self.admitted or name not in self.covariates)

    @property
    def last_weekday(self) -> str:
        return self.week_ends or "Sun"

    @field_validator("week_ends", mode="before")
    @classmethod
    def _abbreviated(cls, day: object) -> object:
        return day[:3].title() if isinstance(day, str) else day

    @field_validator("date", "site", mode="before")
    @classmethod
    def _joined(cls, columns: object) -> object:
        return (JOINT.join(map(str, columns)) or None) if isinstance(columns, list | tuple) else columns

    @field_validator("sheet", mode="before")
    @classmethod
    def _numbered(cls, sheet: object) -> object:
        return str(sheet) if isinstance(sheet, Integral) else sheet

    @field_validator("extract_date", mode="before")
    @classmethod
    def _written(cls, day: object) -> object:
        return str(day).removesuffix(" 00:00:00") if isinstance(day, dt.date) else day

    @field_validator("encoding")
    @classmethod
    def _exists(cls, encoding: str | None) -> str | None:
        try:
            return encoding and codecs.lookup(encoding).name
        except LookupError:
            raise ValueError("no such encoding; try a name like windows-1250") from None

    @field_validator("renamed", "alias")
    @classmethod
    def _paired(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        if not all(sides(entry)[1] for entry in entries):
            raise ValueError("write each like 'Elm = Elm House'")
        return entries

    @field_validator("lacks")
    @classmethod
    def _patients(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        if not {sides(entry)[0] for entry in entries} <= {"earlier", "current", "nobody"}:
            raise ValueError("write earlier, current, current=WARD or nobody")
        return entries


def is_list(name: str) -> bool:
    """Whether a field of `Description` holds any number of entries."""
    return name in Description.model_fields and Description.model_fields[name].default == ()


def equation(name: str, others: Iterable[str]) -> str:
    """An entry that relates one name to others. A name that holds a sign is put in double quotes.

    >>> equation("North", ["Elm", "A+E"])
    'North = Elm + "A+E"'
    """
    first, *rest = (
        '"{}"'.format(text.replace('"', '""')) if re.search(r'[=+"]', text) else text for text in (name, *others)
    )
    return f"{first} = {JOINT.join(rest)}" if rest else first


def sides(entry: str) -> tuple[str, tuple[str, ...]]:
    """The names in an entry that `equation` or the user has written."""
    pieces: Sequence[tuple[str, str]] = re.findall(r'"((?:[^"]|"")+)"|([^=+\s][^=+]*)', entry)
    first, *rest = [quoted.replace('""', '"') or bare.strip() for quoted, bare in pieces] or [""]
    return first, tuple(rest)
