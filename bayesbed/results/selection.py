"""The part of a forecast that is about some sites. Its figures, notices and scenarios say nothing about the rest."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from bayesbed.core.errors import InputError
from bayesbed.core.options import option
from bayesbed.results.assumptions import UNNAMED


def selected(forecast: Any, sites: Collection[str]) -> Any:
    """As `Forecast.only` defines it."""
    known, hierarchy = forecast.known, forecast.hierarchy
    chosen = np.isin(known.past.sites, list(sites))
    if not chosen.any():
        raise InputError(f"None of the sites that {option('where')} chooses has a forecast.")
    past = known.past.select(list(compress(known.past.sites, chosen)))
    groups = {name: held for name, held in hierarchy.groups.items() if set(held) <= set(sites)}
    shown = {*sites, *groups}
    others = {*forecast.sites, *forecast.not_reporting} - shown
    scenarios = _scenarios_about(forecast.scenarios, shown, others)
    assumed = (one for one in forecast.assumed if one.reveals <= shown and (one.changes & shown or not one.changes))
    return replace(
        forecast,
        known=known._make([past, *(values[chosen] for values in known[1:])]),
        hierarchy=replace(hierarchy, groups=groups).among(past.sites),
        notices=tuple(
            notice
            for notice in forecast.notices
            if notice.site in shown or not (notice.site or any(repr(site) in notice.text for site in others))
        ),
        not_reporting=tuple(site for site in forecast.not_reporting if site in shown),
        scenarios={name: selected(whole, sites) for name, whole in scenarios.items()},
        assumed=tuple(assumed),
    )


def _scenarios_about(scenarios: Mapping[str, Any], shown: set[str], others: set[str]) -> dict[str, Any]:
    """Those that change a site that is shown. One that is named after another site gets a number instead."""
    numbered = (f"Scenario {number}" for number in range(1, 2 * len(scenarios) + 1))
    spare_names = (name for name in numbered if name not in scenarios)
    kept = {}
    for name, scenario in scenarios.items():
        if any(assumption.changes & shown for assumption in scenario.assumed):
            names_another = name != UNNAMED and any(site.casefold() in name.casefold() for site in others)
            kept[next(spare_names) if names_another else name] = scenario
    return kept
