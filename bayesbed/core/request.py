"""What a user asks for, checked once and then passed down as one typed value."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from bayesbed.core.errors import InputError
from bayesbed.core.options import option


def _one_or_more(value: Any) -> Any:
    return (value,) if isinstance(value, str | int | float) else value


type Several[T] = Annotated[tuple[T, ...], BeforeValidator(_one_or_more)]


class Request(BaseModel):
    """Its fields have the names of the keywords that fill them."""

    model_config = ConfigDict(frozen=True, extra="ignore", arbitrary_types_allowed=True, defer_build=True)

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(keywords)
        except ValidationError as error:
            first = error.errors()[0]
            reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            named = f"{option(str(first['loc'][0]), first['input'])}: " if first["loc"] else ""
            raise InputError(f"{named}{reason.removesuffix('.')}.") from None

    def given(self, *names: str) -> list[str]:
        """Those of the named fields, or of all, that the user gave."""
        return [name for name in names or type(self).model_fields if name in self.model_fields_set]
