"""A steady ward beside others that surge. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import bayesbed
from bayesbed.core.panel import Panel
from bayesbed.past.history import History


def wards(factors, lasting, frequency="D", length=200):
    """Each ward's level is multiplied by its factor over the last periods."""
    rng = np.random.default_rng(0)
    progress = np.clip(1 - np.arange(length)[::-1] / lasting, 0, 1)
    level = np.linspace(60, 240, len(factors))[:, None] * np.array(factors, float)[:, None] ** progress
    occupied = level + np.sqrt(level) * lfilter([1], [1, -0.8], rng.normal(0, 0.35, level.shape))
    dates = pd.date_range(end="2026-10-25", periods=length, freq=frequency)
    table = pd.DataFrame(occupied.round().T, dates.rename("date")).add_prefix("Ward ")
    return table.melt(var_name="site", value_name="occupied", ignore_index=False).reset_index()


@pytest.mark.parametrize(
    ("factors", "lasting", "frequency"),
    [((1, 3, 3), 28, "D"), ((1, 2), 21, "D"), ((1, *[2.5] * 9), 30, "D"), ((1, 2.5, 2.5), 6, "W")],
)
def test_a_steady_ward_is_forecast_much_as_alone(factors, lasting, frequency):
    table = wards(factors, lasting, frequency)
    beside, alone = (bayesbed.forecast(rows).risk().iloc[0] for rows in (table, table[table["site"] == "Ward 0"]))
    assert beside["peak"] == pytest.approx(alone["peak"], rel=0.05)
    assert beside["beds_needed"] == pytest.approx(alone["beds_needed"], rel=0.1)


@pytest.mark.parametrize("factor", [3, 0.4])
def test_only_the_ward_that_stayed_behind_is_spared(factor):
    spared = History(Panel.from_frame(wards((1, factor, factor, factor), 28))).spared[:, -1]
    assert spared[0] > 0.99 and spared[1:].max() < 0.01


def test_it_never_sees_the_future():
    panel = Panel.from_frame(wards((1, 3, 3), 28))
    np.testing.assert_allclose(History(panel.head(180)).spared, History(panel).spared[:, :180])
