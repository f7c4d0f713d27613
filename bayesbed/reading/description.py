"""How to read a file. A run saves these, so that next week's file is read the same way."""

import codecs
import datetime as dt
from numbers import Integral
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from bayesbed.core.errors import InputError

type Stretches = tuple[tuple[dt.datetime, dt.datetime], ...]
type Parts = dict[str, dict[str, Stretches]]  # for each summed site, when each of its parts is expected to report

FLOWS = ("admissions", "discharges")
JOINT = " + "  # between the names of columns that together hold a date or a site


class Description(BaseModel):
    """Whatever is left as None is worked out from the file. docs/input-files.md explains each option."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    date: str | None = None
    site: str | None = None
    value: str | None = None
    capacity: Any = None  # a column, a number, or a table of its own
    free: str | None = None
    covariates: tuple[str, ...] = ()
    group: tuple[str, ...] = ()
    sum_to: str | None = None
    parts: Parts | None = None  # never given, but learnt from the files
    where: tuple[str, ...] = ()
    sheet: str | None = None
    sites_as_columns: bool | None = None
    unit: Literal["beds", "percent", "fraction"] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    weeks: Literal["iso", "us"] | None = None
    year_starts: int | None = Field(default=None, ge=1, le=12)
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    timezone: str | None = None
    weekly: Literal["mean", "peak", "sum"] | None = None
    week_ends: Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"] | None = None
    admitted: str | None = None
    discharged: str | None = None
    census_at: str | None = None
    extract_date: str | None = None
    admissions: str | None = None
    discharges: str | None = None
    hourly: bool | None = None
    daily: Literal["mean", "peak", "sum"] | None = None
    from_empty: bool | None = None
    skip_bad_rows: bool | None = None
    keep_later: bool | None = None

    @property
    def is_summed(self) -> bool:
        """Whether the values are flows, such as admissions, that add up over a longer period."""
        return "sum" in (self.weekly, self.daily)

    @property
    def last_weekday(self) -> str:
        return self.week_ends or "Sun"

    @field_validator("week_ends", mode="before")
    @classmethod
    def _abbreviated(cls, day: Any) -> Any:
        return day[:3].title() if isinstance(day, str) else day

    @property
    def flows_summed(self) -> tuple[str, ...]:
        """The columns that add up over a longer period. A mere covariate of the same name is averaged."""
        return tuple(name for name in FLOWS if getattr(self, name) or self.admitted or name not in self.covariates)

    @field_validator("date", "site", mode="before")
    @classmethod
    def _joined(cls, columns: Any) -> Any:
        return (JOINT.join(map(str, columns)) or None) if isinstance(columns, list | tuple) else columns

    @field_validator("sheet", mode="before")
    @classmethod
    def _numbered(cls, sheet: Any) -> Any:
        return str(sheet) if isinstance(sheet, Integral) else sheet

    @field_validator("extract_date", mode="before")
    @classmethod
    def _written(cls, day: Any) -> Any:
        return str(day).removesuffix(" 00:00:00") if isinstance(day, dt.date) else day

    @field_validator("encoding")
    @classmethod
    def _exists(cls, encoding: str | None) -> str | None:
        try:
            return encoding and codecs.lookup(encoding).name
        except LookupError:
            raise ValueError("no such encoding; try a name like windows-1250") from None

    @property
    def chosen(self) -> dict[str, Any]:
        """The fields that have been given or worked out."""
        fields = type(self).model_fields
        return {name: value for name, value in self if value is not fields[name].default and not _is_empty(value)}

    def given(self, **options: Any) -> Self:
        """With the options that are not None laid over these."""
        chosen = {name: value for name, value in options.items() if value is not None}
        for name in ("where", "covariates", "group"):
            if isinstance(chosen.get(name), str):
                chosen[name] = (chosen[name],)
        try:
            return self.model_validate(dict(self) | chosen)
        except ValidationError as error:
            first = error.errors()[0]
            flag = "--" + str(first["loc"][0]).replace("_", "-")
            raise InputError(f"{flag} {first['input']!r}: {first['msg']}.") from None


def _is_empty(value: object) -> bool:
    return isinstance(value, tuple) and not value
