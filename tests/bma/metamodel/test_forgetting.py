"""Members that break, mend or join late. The wards are simulated."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesbed
from bayesbed.core.distribution import LEVELS, level
from bayesbed.members.outside.reading import read_forecasts

HORIZON, BREAK = 4, 480
JUNK = {
    "noise": lambda truth, rng: truth + rng.normal(0, 25, truth.shape),
    "bias": lambda truth, rng: truth + 20,
    "shuffled": lambda truth, rng: rng.permutation(truth, axis=1),
}


@pytest.fixture(scope="module")
def carried_on(steady, untrained):
    return bayesbed.fit(steady[steady["date"] < "2023-03-01"], spec=untrained).updated(steady).forecaster


def with_insider(forecaster, change):
    """With a member that knows the outcomes to within two beds, but for a change."""
    panel, rng = forecaster.panel, np.random.default_rng(0)
    origins = np.arange(len(panel) - HORIZON)
    truth = panel.values[:, origins[:, None] + np.arange(1, HORIZON + 1)]
    values = change(truth + rng.normal(0, 2, truth.shape), truth, rng)
    keys = pd.MultiIndex.from_product([panel.sites, panel.dates(origins), range(1, HORIZON + 1)])
    rows = keys.to_frame(index=False, name=["site", "origin", "horizon"]).assign(
        value=values.ravel(), model_id="insider"
    )
    return replace(forecaster, later_forecasts=read_forecasts(rows.dropna(), panel), latest_only=False)


def from_break(later):
    def change(values, truth, rng):
        values[:, BREAK:] = later(truth[:, BREAK:], rng)
        return values

    return change


@pytest.mark.parametrize("junk", JUNK)
def test_a_broken_member_loses_its_weight_and_is_named_and_the_intervals_hold(carried_on, junk):
    forecaster = with_insider(carried_on, from_break(JUNK[junk]))
    before = forecaster.predict(BREAK - 1)
    assert before.weights[-1] > 0.7 and not before.notices
    held = []
    for origin in range(BREAK + 6 * HORIZON, BREAK + 24 * HORIZON, HORIZON):
        prediction = forecaster.predict(origin)
        assert abs(prediction.weights[-1]) < 0.15
        (notice,) = prediction.notices
        assert notice.kind == "broken member" and "'insider'" in notice.text and "2023-04-2" in notice.text
        quantiles = prediction.distribution.quantiles(LEVELS)
        truth = forecaster.panel.values[:, origin + 1 : origin + 1 + HORIZON]
        held.append((level(quantiles, 0.025) <= truth) & (truth <= level(quantiles, 0.975)))
    assert 0.9 <= np.mean(held) < 1


@pytest.mark.parametrize("before", [np.nan, 0.0], ids=["absent", "junk"])
def test_a_member_that_joins_late_or_mends_earns_its_place(carried_on, before):
    def change(values, truth, rng):
        values[:, :BREAK] += before + rng.normal(0, 25, values[:, :BREAK].shape)
        return values

    forecaster = with_insider(carried_on, change)
    assert forecaster.predict(BREAK).weights[-1] < 0.55  # its share is a half
    later = forecaster.predict(BREAK + 6 * HORIZON)
    assert later.weights[-1] > 0.7 and not later.notices
