"""Numbers as people write them. The decimal mark is settled for a whole column."""

import re
import unicodedata
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from numpy import ndarray

from bayesbed.core.errors import InputError
from bayesbed.core.options import option
from bayesbed.reading.cells.column import Column, Share
from bayesbed.reading.cells.footnotes import bare_number

_MISSING = {"", "na", "n/a", "n.a.", "nan", "null", "none", "#n/a", "<na>", "-", "--", "–", "—", ".", "..", "..."}
_NUMBER = re.compile(r"([+-]?)([0-9][0-9.,' ]*?|[.,][0-9]+)(e[+-]?[0-9]{1,3})? ?(%?)")
_GROUPED = r"[1-9][0-9]{{0,2}}(?:{0}[0-9]{{2,3}})*{0}[0-9]{{3}}"  # Indian grouping too
_FORMS = {
    mark: re.compile(rf"(?:[0-9]*|{_GROUPED.format(f'[{other} ]')})(?:[{mark}][0-9]*)?")
    for mark, other in ((".", ",'"), (",", ".'"))
}
_WITHHELD_SIGN = re.compile(r"\*+|(<|<=|≤) ?[0-9]{1,2}|\[[a-z]\]|#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)")
_WITHHELD_WORD = re.compile(r"x|:|n\.?p\.?|suppressed|withheld|redacted|[01] ?(-|–|to) ?([2-9]|10)", re.IGNORECASE)
_LARGEST = 1e12
_LONGEST = 64
LARGEST_FRACTION = 1.5  # a ward can be over-full, but hardly by more than half
_SMALLEST_POSITIVE_PLACEHOLDER = 9999


class Numbers(NamedTuple):
    values: Float[ndarray, " row"]
    unit: Literal["percent", "fraction"] | None  # as percent signs or a workbook's format show it
    placeholders: int
    withheld: int


def is_missing(cell: Any) -> bool:
    return isinstance(cell, str) and cell.casefold() in _MISSING


def is_withheld(cell: Any) -> bool:
    """A mark in place of a number: *, x, <5 or 1-4 for a small count, or a spreadsheet's error."""
    return is_withheld_sign(cell) or (isinstance(cell, str) and bool(_WITHHELD_WORD.fullmatch(cell)))


def is_withheld_sign(cell: Any) -> bool:
    """A mark that can be nothing else. Away from numbers, X and 1-4 may be names."""
    return isinstance(cell, str) and bool(_WITHHELD_SIGN.fullmatch(cell))


def _match(text: str) -> re.Match[str] | None:
    if len(text) >= _LONGEST:
        return None
    if not text.isascii():
        text = bare_number(text)
        if any(character.isdigit() and not character.isdecimal() for character in text):
            return None  # normalising would make a digit of a raised or circled one
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")
    return _NUMBER.fullmatch(text.lower())


def is_number(cell: Any) -> bool:
    if not isinstance(cell, str):
        return isinstance(cell, Real | np.bool_) or type(cell).__name__ == "Decimal"
    match = _match(cell)
    return match is not None and any(form.fullmatch(match[2]) for form in _FORMS.values())


def possible_marks(cell: Any) -> list[str]:
    """The decimal marks with which a number that has a point or a comma can be read."""
    match = _match(cell) if isinstance(cell, str) and ("." in cell or "," in cell) else None
    return [mark for mark, form in _FORMS.items() if match and form.fullmatch(match[2])]


def are_whole(values: pd.Series) -> bool:
    return bool((values % 1 == 0).all())


def are_small(values: pd.Series) -> bool:
    """Whether they are no larger than shares of the beds."""
    return bool(values.quantile(0.99) <= LARGEST_FRACTION)


def are_fractions(values: pd.Series) -> bool:
    """A series that is mostly below 0.3 is a mean of rare patients, not a share of the beds."""
    return are_small(values) and not are_whole(values) and bool(values.median() > 0.3)


def parse(column: Column, decimal: str | None, separator: str | None, count: bool = True) -> Numbers:
    """`decimal` settles a column that could be read both ways. A `count` may not be negative."""
    column.refuse_uncalculated()
    values = np.full(len(column.distinct), np.nan)
    cells = {i: cell for i, cell in enumerate(column.distinct) if not (is_missing(cell) or is_withheld(cell))}
    if words := [i for i, cell in cells.items() if not is_number(cell)]:
        raise column.bad(
            words, "is not a number", f"Correct it, or give {option('missing')} the words that mean no count."
        )
    written = {}
    for i, cell in cells.items():
        if isinstance(cell, str) and (match := _match(cell)):
            written[i] = match
        else:
            values[i] = float(cell)
    mark = _decimal_mark(column, {i: match[2] for i, match in written.items()}, decimal, separator)
    for i, match in written.items():
        digits = re.sub(rf"[^0-9{mark or '.'}]", "", match[2]).replace(",", ".")
        values[i] = float(match[1] + digits + (match[3] or ""))
    placeholder = _placeholders(values)
    values[placeholder] = np.nan
    for wrong, reason in ((np.abs(values) > _LARGEST, "is far too large"), ((values < 0) & count, "is negative")):
        if wrong.any():
            raise column.bad(np.flatnonzero(wrong).tolist(), reason, "Correct it, or leave it blank.")
    unit = _shown_unit(column, values, [i for i, match in written.items() if match[4]])
    placeholders = int(column.spread(placeholder).sum())
    return Numbers(column.spread(values), unit, placeholders, int(column.where(is_withheld).sum()))


def _shown_unit(
    column: Column, values: Float[ndarray, " cell"], with_sign: list[int]
) -> Literal["percent", "fraction"] | None:
    """A few cells may lack the sign or the format, if their size shows that they are in the same unit."""
    signed = np.isin(np.arange(len(values)), with_sign)
    formatted = np.array([isinstance(cell, Share) for cell in column.distinct], bool)
    marked = signed if signed.any() else formatted
    if not marked.any():
        return None
    bare = ~marked & (values > 0)
    if signed.any():
        other_unit = bare if bare.sum() > signed.sum() else bare & (values <= LARGEST_FRACTION)
    else:
        other_unit = bare & (values > max(LARGEST_FRACTION, *values[formatted]))
    if other_unit.any():
        raise InputError(
            f"{column.locate(int(marked.argmax()))} has a percent sign, but "
            f"{column.locate(int(other_unit.argmax()))} has none. Write the whole column in one unit."
        )
    return "percent" if signed.any() else "fraction"


def _decimal_mark(column: Column, digits: dict[int, str], given: str | None, separator: str | None) -> str | None:
    marked = {i: text for i, text in digits.items() if "." in text or "," in text}
    if not marked:
        return None
    unfit = {mark: next((i for i, t in marked.items() if not form.fullmatch(t)), None) for mark, form in _FORMS.items()}
    if unfit["."] is not None and unfit[","] is not None:
        raise InputError(
            f"{column.locate(unfit['.'])} has a decimal comma, but {column.locate(unfit[','])} has a decimal "
            "point. Use one of them throughout."
        )
    fitting = [mark for mark, broken in unfit.items() if broken is None]
    if len(fitting) == 1:
        return fitting[0]
    if given:
        return given
    if separator == ",":
        return "."
    raise InputError(
        f"{column.locate(next(iter(marked)))} could have three decimals or a thousands separator. "
        f"Name the decimal mark with {option('decimal')}."
    )


def _placeholders(values: Float[ndarray, " cell"]) -> Bool[ndarray, " cell"]:
    """Runs of nines: any that is negative, and a positive one that dwarfs the other values."""
    nines = np.isin(np.abs(values), 10.0 ** np.arange(2, 13) - 1)
    others = np.max(values[~nines & np.isfinite(values)], initial=0)
    return nines & ((values < 0) | ((values >= _SMALLEST_POSITIVE_PLACEHOLDER) & (values > 3 * others)))
