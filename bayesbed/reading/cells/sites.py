"""Site names. They stay as typed, except that spellings which differ only in case are one site."""

import unicodedata
from functools import lru_cache

import numpy as np
import pandas as pd
from jaxtyping import Bool, Shaped
from numpy import ndarray

from bayesbed.core.files import unguarded
from bayesbed.reading.cells.column import BadRows, Column, as_text
from bayesbed.reading.cells.footnotes import bare_name

LONE_SITE = "hospital"
_SHARED_DAYS = 0.25  # two spellings of one site seldom both report on a day


@lru_cache(maxsize=2**16)
def site_key(name: str) -> str:
    """What is left of a name when case, spacing, the kind of apostrophe, a full stop and a footnote mark go."""
    return " ".join(unicodedata.normalize("NFKC", bare_name(name)).casefold().replace("’", "'").rstrip(".").split())


def site_names(
    column: Column, needed: Bool[ndarray, " row"], days: Shaped[ndarray, " row"] | None = None
) -> pd.Categorical:
    """One name for each row. Spellings that report on the same days are different sites after all."""
    column.refuse_uncalculated()
    names = np.array([unguarded(unicodedata.normalize("NFC", as_text(cell))) for cell in column.distinct], object)
    blank = column.spread(names == "") & needed
    if blank.any():
        rows = column.rows[blank]
        message = f"Row {rows[0]} has no site in column {column.name!r}. Fill it in or delete the row."
        raise BadRows(message, rows, "there is no site")
    uses = np.bincount(column.codes, minlength=len(names))
    alike: dict[str, list[int]] = {}
    for i, name in enumerate(names):
        alike.setdefault(site_key(name), []).append(i)
    for group in (group for group in alike.values() if len(set(names[group])) > 1):
        spelt_so = np.isin(column.codes, group)
        if days is None or pd.Series(days[spelt_so]).duplicated().mean() < _SHARED_DAYS:
            names[group] = names[max(group, key=lambda i: (names[i] == bare_name(names[i]), uses[i]))]
    codes, distinct = pd.factorize(names, sort=True)
    return pd.Categorical.from_codes(codes[column.codes], distinct)
