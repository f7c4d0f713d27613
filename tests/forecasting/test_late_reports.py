"""A run learns how its latest values are revised. All data is simulated."""

import numpy as np
import pytest

from bayesbed.forecasting.late_reports import learn_revisions
from benchmarks.late_reports import vintages


def test_late_discharges_are_allowed_for(quick):
    first, *later = vintages(days=110, fitted=100, late=0.5)
    run = quick(first, horizon=3)
    for vintage in later:
        run = run.updated(vintage)
    forecast = run.forecast()
    unaware = quick(later[-1], horizon=3).forecast()
    np.testing.assert_array_equal(forecast.latest, unaware.latest)
    assert (forecast.samples[..., 0].mean(1) < unaware.samples[..., 0].mean(1) - 1).all()
    assert "late reports" in [notice.kind for notice in forecast.notices]


def test_revisions_that_lean_no_way_add_doubt_and_no_bias():
    first = np.full((20, 30), 100.0)
    assert learn_revisions(first, first) is None
    revisions = learn_revisions(first, first + np.random.default_rng(0).normal(0, 6, first.shape))
    assert np.abs(revisions.bias).max() < 0.012 and revisions.spread.mean() == pytest.approx(0.03, rel=0.1)
