import numpy as np
import pytest
from statsmodels.tsa.statespace.sarimax import SARIMAX

from bayesbed.core.distribution import LEVELS
from bayesbed.members import catalogue
from bayesbed.scoring.reference import last_value_quantiles

WEEK = np.array([6, 5, 4, 3, 0, -8, -10.0])
Y = 100 + np.resize(WEEK, 140) + np.random.default_rng(0).normal(0, 1, 140)


def built_in(name):
    return catalogue.built_in(name, None).model


@pytest.mark.parametrize("name", ["last-value", "seasonal-last-value", "ets", "arima", "sarima(1,1,1)(0,1,1)[7]"])
def test_a_forecast_ignores_what_follows_its_origin(name):
    member, y = built_in(name), np.where(np.isin(np.arange(140), [0, 1, 50, 99]), np.nan, Y)
    parameters = member.fit(y[:90], 7)
    together = member.predict(parameters, y, np.array([99, 120]), 9)
    assert np.isfinite(together).all()
    np.testing.assert_allclose(member.predict(parameters, y[:100], np.array([99]), 9)[0], together[0])


@pytest.mark.parametrize("name", ["seasonal-last-value", "ets", "sarima"])
def test_seasonal_members_find_the_week(name):
    member = built_in(name)
    forecast = member.predict(member.fit(Y[:126], 7), Y[:126], np.array([125]), 14)[0]
    assert np.abs(forecast - 100 - np.tile(WEEK, 2)).mean() < 1.3


def test_arima_forecasts_are_those_of_statsmodels():
    member = built_in("arima(2,1,1)")
    parameters = member.fit(Y, 7)
    centre, unit = parameters[:2]
    expected = SARIMAX((Y[:101] - centre) / unit, order=(2, 1, 1)).filter(parameters[9:13]).forecast(5)
    np.testing.assert_allclose(member.predict(parameters, Y, np.array([100, 130]), 5)[0], centre + unit * expected)


def test_the_reference_spreads_the_last_value_by_past_changes():
    y = np.where(np.arange(140) % 17 == 3, np.nan, Y)
    change = y[3:] - y[:-3]
    expected = y[-2] + np.nanquantile(np.r_[change, -change], LEVELS)
    np.testing.assert_allclose(last_value_quantiles(y[None], 3, LEVELS)[0, 2], expected)
