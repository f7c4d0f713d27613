"""Figures drawn by ArviZ."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import arviz_plots as azp
import numpy as np
import xarray as xr


def _figure(plot: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    figure = plot(*arguments, backend="matplotlib", **options).viz["figure"].item()
    figure.set_layout_engine("constrained")
    return figure


def diagnostic_figures(tree: xr.DataTree, names: list[str]) -> dict[str, Callable[[], Any]]:
    # An excluded member's draws tie at its prior mean or at zero, and ArviZ would rank ties chain by chain.
    draws = tree["posterior"].to_dataset()
    draws = draws.sel(member=draws["coef"].std(["chain", "draw"]) > 0)  # ArviZ cannot draw a constant
    tree = tree.copy()
    tree["posterior"] = draws
    untied = draws.assign(coef=draws["coef"] + np.random.default_rng(0).normal(0, 1e-9, draws["coef"].shape))
    figures = {
        "rank": partial(_figure, azp.plot_rank, xr.DataTree.from_dict({"posterior": untied}), var_names=names),
        "forest": partial(
            _figure, azp.plot_forest, tree, var_names=["coef"], combined=True, figure_kwargs={"figsize": (8, 4)}
        ),
    }
    if "posterior_predictive" in tree.children:
        replicated = list(tree["posterior_predictive"].data_vars)
        figures["predictive"] = partial(_figure, azp.plot_ppc_dist, tree, var_names=replicated, kind="ecdf")
    if "sample_stats" in tree.children:
        figures["energy"] = partial(_figure, azp.plot_energy, tree)
    return dict(figures)


def overlaid_densities(trees: Mapping[str, xr.DataTree], members: list[str]) -> Any:
    """A coefficient is shown given that its member is included: otherwise it is a spike at zero."""

    def slabs(tree: xr.DataTree) -> xr.DataTree:
        draws = tree["posterior"].to_dataset()
        shown = {name: draws[name] for name in ("shrinkage",) if name in draws and draws[name].std() > 1e-9}
        for member in members:
            coef, held = (draws[name].sel(member=member, drop=True) for name in ("coef", "included"))
            shown[f"{member}, if included"] = coef.copy(data=np.resize(coef.to_numpy()[held == 1], coef.shape))
        return xr.DataTree.from_dict({"posterior": xr.Dataset(shown)})

    hidden = dict.fromkeys(("credible_interval", "point_estimate", "point_estimate_text"), False)
    collection = azp.plot_dist(
        {name: slabs(tree) for name, tree in trees.items()}, visuals=hidden, backend="matplotlib"
    )
    collection.add_legend("model", title="engine", loc="outside upper center", ncols=len(trees))
    figure = collection.viz["figure"].item()
    figure.set_layout_engine("constrained")
    return figure
