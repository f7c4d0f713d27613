"""A table of bookings: date, site, admissions, and optionally each one's stay in days."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesbed.core.errors import InputError, listing
from bayesbed.core.files import unguarded
from bayesbed.core.options import option
from bayesbed.reading.cells import dates, numbers
from bayesbed.reading.cells.column import as_text
from bayesbed.reading.description import Description
from bayesbed.reading.read import Source
from bayesbed.reading.sources.loading import load


def read_bookings(source: Source, sites: Sequence[str], date_order: str | None) -> pd.DataFrame:
    """Without a column of sites, they are those of the only site. Without admissions, each row is one patient."""
    try:
        table = load(source, Description()).table()
        columns = {name.strip().lower(): table.column(j) for j, name in enumerate(table.names)}
        if (
            "date" not in columns
            or ("site" not in columns and len(sites) > 1)
            or not columns.keys() & {"admissions", "stay"}
        ):
            raise InputError(
                f"It needs the columns date, site, admissions and perhaps stay. It has {listing(table.names)}."
            )
        rows = pd.DataFrame({"date": dates.parse(columns["date"], date_order).values, "site": sites[0]})
        if "site" in columns:
            names = [unguarded(as_text(cell)).strip() for cell in columns["site"].distinct]
            rows["site"] = columns["site"].spread(np.array(names, object))
        for name, absent in (("admissions", 1.0), ("stay", np.nan)):
            given = name in columns
            rows[name] = numbers.parse(columns[name], None, table.dialect.separator).values if given else absent
    except InputError as error:
        raise InputError(f"{option('bookings')}: {error}") from None
    return rows.dropna(subset=["date", "admissions"])
