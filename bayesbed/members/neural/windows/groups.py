"""Which sites share a model."""

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core.errors import InputError
from bayesbed.core.panel import Panel
from bayesbed.core.spec import GroupSpec

_MAX_DTW_CELLS = 2e11


def dtw_distances(series: list[Float[ndarray, " time"]]) -> Float[ndarray, " pair"]:
    """The root of the least summed squared difference along a warping path, for every pair."""
    from dtaidistance import dtw

    return np.asarray(dtw.distance_matrix_fast([np.array(s, float) for s in series], compact=True, parallel=False))


def group_sites(panel: Panel, training_end: int, groups: GroupSpec) -> list[tuple[str, ...]]:
    """DTW groups are Ward clusters of the standardised training span."""
    if groups.by == "all":
        return [panel.sites]
    if groups.by == "site" or len(panel.sites) <= groups.count:
        return [(site,) for site in panel.sites]
    if (len(panel.sites) * training_end) ** 2 / 2 > _MAX_DTW_CELLS:
        raise InputError(
            f"DTW between {len(panel.sites):,} sites of this length would take hours. Use groups.by = 'all'."
        )
    from scipy.cluster.hierarchy import cut_tree, linkage

    series = pd.DataFrame(panel.values[:, :training_end].T).interpolate(limit_direction="both")
    standard = ((series - series.mean()) / series.std()).fillna(0)
    labels = cut_tree(linkage(dtw_distances(list(standard.to_numpy().T)), "ward"), groups.count).ravel()
    return [tuple(np.array(panel.sites, object)[labels == label]) for label in np.unique(labels)]


def too_sparse(panel: Panel, training_end: int, max_missing: float) -> dict[str, str]:
    """Sites to exclude, each with the reason. A limit of 1 excludes none."""
    missing = np.isnan(panel.values[:, :training_end]).mean(1)
    return {
        site: f"{share:.0%} of its training span is missing, and the limit is {max_missing:.0%}"
        for site, share in zip(panel.sites, missing, strict=True)
        if max_missing < 1 and share >= max_missing
    }
