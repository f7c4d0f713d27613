"""Which sites alert. It errs on the side of an alert wherever the latest report is in doubt."""

from itertools import compress
from typing import Any

import numpy as np

from bayesbed.core.distribution import PATHS
from bayesbed.core.errors import InputError
from bayesbed.core.options import option
from bayesbed.results.risk import headline, percentages


def alerting_sites(forecast: Any, threshold: float, probability: float) -> list[str]:
    """As `Forecast.alerts` defines them."""
    if not 0 < probability <= 1:
        raise InputError(f"{option('alert', probability)} is no probability above 0 and up to 1, such as 0.2.")
    event = headline(percentages([threshold]))
    futures = [forecast.joint]
    if forecast.outlook.counted.jumps or forecast.outlook.counted.shut:
        futures.append(forecast.paths_of(forecast.outlook.at_the_higher_reading().occupancy, PATHS))
    chance = np.max([np.fmax(paths.chance(event), paths.chance(None) * forecast.capped) for paths in futures], axis=0)
    if np.isnan(chance).all():
        raise InputError(f"An alert needs a capacity. Give {option('capacity')} a column or a number of beds.")
    doubted_beds = forecast.outlook.beds.start.doubted_beds[forecast.known.rows]
    chance[np.flatnonzero(100 * forecast.known.latest > threshold * doubted_beds)] = 1
    return list(compress(forecast.sites, chance >= probability))
