"""What a series looks like before any model sees it."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray
from scipy import stats
from statsmodels.tools.sm_exceptions import InterpolationWarning
from statsmodels.tsa import stattools

from bayesbed.core.panel import Panel
from bayesbed.outputs import plots
from bayesbed.outputs.findings import Findings

_SHORTEST = 12
_PLOTTED_SITES = 24
# For each test, what a p-value below 0.05 says, and what a larger one does.
_READINGS = {
    "ADF": ("stationary: a unit root is rejected", "it may wander: a unit root is not rejected"),
    "KPSS": ("not stationary: a stable level is rejected", "a stable level is not rejected"),
    "Shapiro-Wilk": ("not normal", "normality is not rejected"),
    "Jarque-Bera": ("skewed or heavy-tailed, so not normal", "skewness and kurtosis are like a normal's"),
}


def describe_panel(panel: Panel) -> Findings:
    frame = pd.DataFrame(panel.values.T, panel.dates().rename("date"), panel.sites)
    columns = {"count": frame.count(), "mean": frame.mean(), "median": frame.median(), "min": frame.min()}
    columns |= {"max": frame.max(), "sd": frame.std(), "cv_percent": 100 * frame.std() / frame.mean()}
    if "capacity" in panel.extras:
        columns["capacity"] = panel.latest("capacity")
    summary = pd.DataFrame(columns | {"skewness": frame.skew(), "excess_kurtosis": frame.kurt()})
    tests, pacfs, words = [], {}, []
    for site, series in frame.items():
        if series.count() < _SHORTEST or series.nunique() < 3:
            words.append(f"{site} is too short or too constant to test.")
            continue
        filled = series.interpolate(limit_area="inside").dropna().to_numpy()
        tests += [(site, *row) for row in _tests(series.dropna().to_numpy(), filled)]
        lags = min(
            max(panel.calendar.season + 8, 5 * min(panel.calendar.frequency.cycles, default=0)), len(filled) // 2 - 1
        )
        pacfs[str(site)] = (
            stattools.pacf(filled, lags, method="ldb", result_object=False)[1:],
            1.96 / np.sqrt(len(filled)),
        )
    summary["suggested_lag"] = pd.Series({site: _last_spike(*pacf) for site, pacf in pacfs.items()}, dtype=float)
    if pacfs:
        words.append(
            f"The PACF suggests a lookback of {summary['suggested_lag'].median():.0f} ({panel.calendar.name} steps): "
            f"its last lag beyond the 99% bound for noise{', as a median over sites' if len(pacfs) > 1 else ''}."
        )
    shown, across = list(panel.sites[:_PLOTTED_SITES]), min(len(panel.sites), 3)
    figures: dict[str, Any] = {
        "series": partial(plots.lines, {site: frame[site] for site in shown}, panel.unit, across)
    }
    if pacfs:
        figures["pacf"] = partial(plots.partial_autocorrelations, dict(list(pacfs.items())[:_PLOTTED_SITES]))
    tables = {"statistics": summary.rename_axis("site").reset_index()}
    tables["tests"] = pd.DataFrame(tests, columns=["site", "test", "statistic", "p_value", "reading"])
    titles = {"statistics": f"Occupancy, in {panel.unit}", "tests": "Tests, read at the 5% level"}
    return Findings(tables, titles, figures, words, panel.simulated)


def _tests(observed: Float[ndarray, " report"], filled: Float[ndarray, " time"]) -> list[tuple[str, float, float, str]]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InterpolationWarning)  # KPSS's table only spans p from 0.01 to 0.1
        results = {
            "ADF": stattools.adfuller(filled, result_object=True),
            "KPSS": stattools.kpss(filled, result_object=True),
        }
    results |= {"Shapiro-Wilk": stats.shapiro(observed[-5000:]), "Jarque-Bera": stats.jarque_bera(observed)}
    return [(name, r.statistic, r.pvalue, _READINGS[name][int(r.pvalue >= 0.05)]) for name, r in results.items()]


def _last_spike(pacf: Float[ndarray, " lag"], bound: float) -> int:
    return int(np.flatnonzero(np.abs(pacf) > bound * 2.576 / 1.96).max(initial=0)) + 1
