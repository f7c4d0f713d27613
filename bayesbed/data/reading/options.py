"""How to read a file. A run saves these, so that next week's file is read the same way."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from bayesbed.errors import InputError


class ReadOptions(BaseModel):
    """Whatever is left as None is worked out from the file. docs/input-files.md explains each option."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    date: str | None = None
    site: str | None = None
    value: str | None = None
    capacity: str | float | None = None
    covariates: tuple[str, ...] = ()
    where: tuple[str, ...] = ()
    sheet: str | None = None
    sites_as_columns: bool | None = None
    unit: Literal["beds", "percent", "fraction"] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    timezone: str | None = None
    weekly: Literal["mean", "peak"] | None = None
    admitted: str | None = None
    discharged: str | None = None
    census_at: str | None = None
    extract_date: str | None = None

    def given(self, **options: Any) -> Self:
        """With the options that are not None laid over these."""
        chosen = {name: value for name, value in options.items() if value is not None}
        for name in ("where", "covariates"):
            if isinstance(chosen.get(name), str):
                chosen[name] = (chosen[name],)
        try:
            return self.model_validate(self.model_dump() | chosen)
        except ValidationError as error:
            first = error.errors()[0]
            flag = "--" + str(first["loc"][0]).replace("_", "-")
            raise InputError(f"{flag} {first['input']!r}: {first['msg']}.") from None
