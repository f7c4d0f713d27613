"""The group that each site belongs to, such as its hospital and its region."""

import numpy as np
import pandas as pd
from jaxtyping import Shaped
from numpy import ndarray

from bayesbed.core.errors import listing
from bayesbed.reading.cells.column import Column
from bayesbed.reading.cells.sites import site_names
from bayesbed.reading.description import Description
from bayesbed.reading.result import Groups
from bayesbed.reading.sources.table import Table


def group_columns(table: Table, options: Description) -> dict[str, int]:
    return {name: table.position(name, "--group") for name in options.group}


def groups_of(
    columns: dict[str, Column], sites: pd.Categorical | str, times: Shaped[ndarray, " row"], notes: list[str]
) -> Groups:
    """The latest row that names a group decides. A site that never names one is in none."""
    groups = {}
    for name, column in columns.items():
        rows = pd.DataFrame({"time": times, "site": sites, "group": site_names(column, np.zeros(len(times), bool))})
        rows = rows[(rows["site"] != "") & (rows["group"] != "")].sort_values("time", kind="stable")
        pairs = rows.drop_duplicates(["site", "group"], keep="last")
        if moved := sorted(set(pairs["site"][pairs["site"].duplicated()])):
            notes.append(f"more than one {name!r} for {listing(moved)}: the latest holds")
        groups[name] = dict(sorted(dict(zip(pairs["site"], pairs["group"], strict=True)).items()))
    return groups
