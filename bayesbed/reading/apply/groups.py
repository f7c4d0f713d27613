"""The group that each site belongs to, such as its hospital and its region."""

import numpy as np
import pandas as pd
from jaxtyping import Shaped
from numpy import ndarray

from bayesbed.core.errors import listing
from bayesbed.reading.cells.column import UNCALCULATED, Column
from bayesbed.reading.cells.sites import site_names
from bayesbed.reading.description import Description
from bayesbed.reading.result import Groups, Notes
from bayesbed.reading.sources.table import Table


def groups_of(
    columns: dict[str, Column], sites: pd.Categorical, times: Shaped[ndarray, " row"], notes: Notes
) -> Groups:
    """The latest row that names a group decides. A site that never names one is in none."""
    groups = {}
    for name, column in columns.items():
        pairs = _pairs(column, sites, np.argsort(times, kind="stable"))
        if moved := sorted(set(pairs["site"][pairs["site"].duplicated()])):
            notes.warn("groups", f"more than one {name!r} for {listing(moved)}: the latest holds")
        groups[name] = dict(sorted(dict(pairs.to_numpy(object)).items()))
    return groups


def labels_of(table: Table, sites: pd.Categorical, description: Description) -> Groups:
    """The other columns of text that have one value for each site. Results can be filtered by them."""
    used = [name for name in (description.sum_to or description.site, *description.group) if name]
    sampled = slice(None, None, max(len(sites) // 2000, 1))
    labels = {}
    for j in table.of_kind("text") if description.site or description.sum_to else ():
        if any(table.is_called(j, name) for name in used) or table.names[j] in table.measures:
            continue
        if table.body[j][sampled].nunique() > len(sites.categories) + 1 or UNCALCULATED in table.column(j).distinct:
            continue
        pairs = _pairs(table.column(j), sites, np.arange(len(sites)))
        has_blanks = table.column(j).where(lambda cell: cell == "") & sites.isin(pairs["site"])
        if pairs["site"].is_unique and not has_blanks.any():  # a lone remark is no label
            labels[table.names[j]] = dict(sorted(pairs.to_numpy(object).tolist()))
    return labels


def _pairs(column: Column, sites: pd.Categorical, order: Shaped[ndarray, " row"]) -> pd.DataFrame:
    """Each site with each of its groups, by when the two last stand together."""
    rows = pd.DataFrame({"site": sites, "group": site_names(column, np.zeros(len(sites), bool))}).iloc[order]
    pairs = rows.drop_duplicates(keep="last").astype(str)
    return pairs[(pairs["site"] != "") & (pairs["group"] != "")]
