"""Other people's forecasts of simulated wards, read from tables and averaged."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesbed
from bayesbed.bma.metamodel.noise import skewed
from bayesbed.core.distribution import LEVELS, level
from bayesbed.core.panel import Panel
from bayesbed.core.transforms import Power
from bayesbed.members.outside.forecasts import Forecasts, skewed_t
from bayesbed.members.outside.reading import read_forecasts

WEEKS = pd.date_range("2024-01-06", periods=10, freq="W-SAT")
PANEL = Panel.from_frame(pd.DataFrame({"date": WEEKS.repeat(2), "site": ["01", "Elm"] * 10, "occupied": 50.0}))
OURS = pd.DataFrame({"site": "elm", "origin": WEEKS[9], "horizon": 2, "quantile": LEVELS})
OURS["value"] = 50 + 4 * stats.t.ppf(LEVELS, 5)
HUB = pd.DataFrame(
    {
        "model_id": "team",
        "location": "Elm",
        "reference_date": WEEKS[9] + pd.Timedelta(weeks=1),
        "target": "admissions",
        "horizon": [0, *[1] * len(LEVELS)],
        "output_type": "quantile",
        "output_type_id": [0.5, *LEVELS],
        "value": [49, *OURS["value"]],
    }
)
HUB["target_end_date"] = HUB["reference_date"] + pd.to_timedelta(7 * HUB["horizon"], "D")
CATEGORIES = HUB.head(1).assign(target="trend", output_type="pmf", output_type_id="stable", value=0.4)
SAMPLES = OURS.head(1).drop(columns=["quantile", "value"]).merge(pd.Series(range(999), name="sample"), "cross")
SAMPLES["value"] = np.random.default_rng(0).permutation(50 + 4 * stats.t.ppf((np.arange(999) + 0.5) / 999, 5))


def second_week(source):
    forecasts = Forecasts.restore(read_forecasts(source, PANEL).state())
    return forecasts.grid(forecasts.names[0], PANEL, [9], 4)[1, 0, 1]


@pytest.mark.parametrize(
    "table",
    [
        OURS,
        OURS[OURS["quantile"].isin([0.25, 0.5, 0.75])],
        OURS[OURS["quantile"].isin([0.025, 0.975])],
        OURS.assign(value=OURS["value"].to_numpy()[::-1]),
        SAMPLES,
        HUB,
        HUB.drop(columns="target_end_date"),
        pd.concat([HUB, CATEGORIES, HUB.tail(1).assign(output_type="mean", output_type_id=np.nan, value=7)]),
    ],
)
def test_every_form_gives_the_same_forecast(table, tmp_path):
    table.to_csv(tmp_path / "mine.csv", index=False)
    for source in (table, tmp_path / "mine.csv", tmp_path):
        np.testing.assert_allclose(second_week(source), 50 + 4 * stats.t.ppf([0.1, 0.5, 0.9], 5), atol=0.01)


def test_a_point_has_no_spread_a_code_needs_no_zeros_and_a_stranger_is_named():
    points = pd.DataFrame({"site": [1, 7], "origin": WEEKS[8], "date": WEEKS[9], "value": 48})
    forecasts = read_forecasts(points, PANEL)
    np.testing.assert_array_equal(forecasts.grid("yours", PANEL, [8], 1)[0, 0, 0], [np.nan, 48, np.nan])
    assert "'7' are not used" in forecasts.notices[0].text
    later = forecasts.followed_by(read_forecasts(points.assign(value=52), PANEL))
    assert later.grid("yours", PANEL, [8], 1)[0, 0, 0, 1] == 52


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (OURS.drop(columns="origin"), "needs the columns"),
        (OURS.drop(columns="quantile"), "two values"),
        (OURS.assign(quantile=100 * LEVELS), "a probability"),
        (OURS.assign(site="Oak"), "no forecast for a later date"),
        (pd.concat([HUB, HUB.assign(target="deaths")]), "targets 'admissions', 'deaths'"),
        ([HUB, HUB], "in two files"),
    ],
)
def test_what_cannot_be_used_is_refused(table, words):
    with pytest.raises(bayesbed.InputError, match=words):
        read_forecasts(table, PANEL)


def test_three_quantiles_give_back_their_scale_and_skew():
    root = Power(0.5, 0.375)
    quantiles = root.inverse(20 + 0.8 * skewed(stats.t.ppf([0.1, 0.5, 0.9], 5), 0.4))
    np.testing.assert_allclose(np.ravel(skewed_t(quantiles[None, None, None], root)), [20, 0.8, 0.4])


@pytest.fixture(scope="module")
def forecaster(steady, untrained):
    return bayesbed.fit(steady, spec=untrained).forecaster


def teams(forecaster, sds, missing=0.0):
    """Each team sees the outcomes through noise of its sd, and says so. The last outcomes are taken to be the mean."""
    panel, rng = forecaster.panel, np.random.default_rng(0)
    origins = np.arange(len(panel) - 120, len(panel))
    truth = np.hstack([panel.values, panel.values.mean(1, keepdims=True).repeat(4, 1)])[
        :, origins[:, None] + [1, 2, 3, 4]
    ]
    sd = np.reshape(sds, (-1, 1, 1, 1, 1))
    values = truth[..., None] + sd * (rng.normal(size=(len(sds), *truth.shape, 1)) + stats.norm.ppf([0.1, 0.5, 0.9]))
    values = np.where(rng.random((len(sds), 1, len(origins), 1, 1)) < missing, np.nan, values)
    axes = [[f"team {i:02}" for i in range(len(sds))], panel.sites, panel.dates(origins), [1, 2, 3, 4], [0.1, 0.5, 0.9]]
    keys = pd.MultiIndex.from_product(axes, names=["model_id", "site", "origin", "horizon", "quantile"])
    return keys.to_frame(index=False).assign(value=values.ravel())


def predicted(forecaster, table):
    return replace(forecaster, later_forecasts=read_forecasts(table, forecaster.panel)).predict(
        len(forecaster.panel) - 1
    )


def test_fifty_models_with_gaps_are_searched_and_the_good_ones_found(forecaster):
    weights = predicted(forecaster, teams(forecaster, [2] * 5 + [25] * 45, missing=0.2)).weights
    assert weights[2:7].sum() > 0.5 and weights.sum() == pytest.approx(1, abs=0.15)


def test_a_members_own_spread_and_skew_shape_the_forecast(forecaster):
    table = teams(forecaster, [1.5])
    latest_high = (table["origin"] == table["origin"].max()) & (table["quantile"] == 0.9)

    def reaches(table):
        quantiles = predicted(forecaster, table).distribution.quantiles(LEVELS)
        return [np.abs(level(quantiles, tail) - level(quantiles, 0.5)).mean() for tail in (0.1, 0.9)]

    (down, up), (leaning_down, leaning_up) = (
        reaches(table),
        reaches(table.assign(value=table["value"] + 8 * latest_high)),
    )
    assert max(down, up) < 4.5  # the other members reach about 8
    assert leaning_up > 2 * up and leaning_up > 1.4 * leaning_down
