import numpy as np
import pandas as pd
import pytest

import bayesbed

OPTIONS = {"train_end": "2023-11-30", "every": 3}


@pytest.fixture(scope="module")
def result(wards, small):
    return bayesbed.backtest(wards, spec=small, **OPTIONS)


def test_it_issues_what_fit_and_forecast_would(result, early, small, wards):
    run = bayesbed.fit(early, spec=small)
    assert [forecast.origin for forecast in result.issued] == list(pd.date_range("2023-11-30", "2023-12-27", freq="3D"))
    for forecast in (result.issued[0], result.issued[6]):
        live = run.forecast(wards[wards["date"] <= forecast.origin])
        np.testing.assert_allclose(forecast.weights, live.weights, atol=1e-6)
        np.testing.assert_array_equal(forecast.quantiles, live.quantiles)


def test_changing_the_future_does_not_move_a_forecast(wards, small):
    averages = wards.assign(occupied=wards["occupied"] + 0.25)
    changed = averages.assign(occupied=averages["occupied"].where(wards["date"] <= "2023-12-12", 3 * wards["occupied"]))
    options = {"spec": small, "refit_every": 3, "settings": {"baselines.members": ["ridge", "arima(1,1,0)"]}, **OPTIONS}
    before, after = (bayesbed.backtest(table, **options) for table in (averages, changed))
    for first, second in zip(before.issued, after.issued, strict=True):
        assert np.allclose(first.quantiles, second.quantiles, rtol=1e-5) == (first.origin <= pd.Timestamp("2023-12-12"))


def test_scores_follow_from_the_forecasts(result, wards):
    rows = result.forecasts.merge(wards)
    error = rows["occupied"] - rows["value"]
    pinball = 2 * np.maximum(rows["quantile"] * error, (rows["quantile"] - 1) * error)
    scores = result.scores.query("model == 'forecast'").set_index(["site", "horizon"])
    np.testing.assert_allclose(scores["wis"], pinball.groupby([rows["site"], rows["horizon"]]).mean())
    np.testing.assert_allclose(scores["wis"], scores[["dispersion", "overprediction", "underprediction"]].sum(axis=1))
    mae = error[rows["quantile"] == 0.5].abs().groupby([rows["site"], rows["horizon"]]).mean()
    naive = wards[wards["date"] <= "2023-11-30"].groupby("site")["occupied"].apply(lambda y: y.diff().abs().mean())
    np.testing.assert_allclose(scores["mase"], mae.div(naive, level="site"))
    assert set(result.summary["model"]) == {
        "forecast",
        "tdnn",
        "gru",
        "ridge",
        "plain mean",
        "member that validated best",
        "last-value",
    }
    assert len(result.tests) == 21 * 4 * 2


def test_a_train_end_outside_the_data_is_refused(wards, small):
    with pytest.raises(bayesbed.InputError, match="Choose a date from 2023-06-01 to 2023-12-27"):
        bayesbed.backtest(wards, spec=small, train_end="2023-12-30")
