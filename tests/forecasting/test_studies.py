"""The specifications, and both studies at a small size."""

import numpy as np
import pandas as pd
import pytest

import bayesbed
from bayesbed.core.distribution import level

QUICK = {"search.units": [4], "search.batch_size": [32], "search.learning_rate": [0.02], "training.epochs": 8}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[search]\nrepeets = 3", "unknown key 'search.repeets'"),
        ("horizen = 3", "unknown key 'horizen'"),
        ("[search]\ndropout = [1.5]", "search.dropout = 1.5"),
        ("base = 'weekly-study'\n[average]\nnoise = 'student-t'", "no closed form"),
        ("base = 'icu-study'\n[average]\nmeta = 'pymc'", "would sample nothing"),
        ("base = 'icu-study'\n[networks]\ndropout_on = []", "MC dropout needs"),
        ("[average]\ntransform = 'log'", "acts only with"),
        ("[data]\nobserved = ['x']\n[networks]\nkinds = []", "read observed covariates"),
        ("base = 'weekly-study'\n[search]\nrepeats = 1000", "limit is 1,000,000"),
        ("[search", "not TOML"),
    ],
)
def test_a_wrong_specification_is_named(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(bayesbed.InputError, match=message):
        bayesbed.Spec.load(tmp_path / "mine.toml")


def test_weekly_study(tmp_path):
    table = bayesbed.example().tail(300).copy()
    table.iloc[100, 2] = 0
    cut = {"networks.kinds": ["tdnn", "mlp"], "search.repeats": 2, "search.draws": 2, "search.dropout": [0.0, 0.1]}
    cut["baselines.compare"] = ["arima(3,1,1)"]
    run = bayesbed.fit(table, spec="weekly-study", settings=QUICK | cut, out=tmp_path / "run")
    assert run.tables["trials"].groupby("method").size().to_dict() == {"grid": 24, "random": 8}
    weights, steps = run.tables["weights"].set_index("member")["weight"], run.tables["one_step"]
    assert weights.sum() == pytest.approx(1)
    transform = run.forecast().distribution.transform
    np.testing.assert_allclose(
        transform.forward(steps["forecast"].to_numpy()),
        transform.forward(steps[weights.index].to_numpy()) @ weights,
        rtol=1e-6,
    )
    assert steps["span"].value_counts().to_dict() == {"training": 210 - 52, "validation": 45, "test": 45}
    scores = run.tables["scores"].set_index("model")
    errors = run.tables["errors"].query("span == 'test'").set_index("model")
    np.testing.assert_allclose(errors["rmse"], scores["rmse"][errors.index], rtol=1e-5)
    assert scores["width_95"]["forecast, interval for the mean"] < 0.6 * scores["width_95"]["forecast"]
    assert run.tables["transforms"]["chosen"].sum() == 1
    written = {path.name for path in (tmp_path / "run" / "study").iterdir()}
    assert {"settings.csv", "gain.csv", "g_choices.csv", "timing.csv", "dm.png", "fits.png", "interval.png"} < written
    np.testing.assert_array_equal(bayesbed.load(tmp_path / "run").forecast().quantiles, run.forecast().quantiles)


@pytest.mark.parametrize(("by", "groups"), [("dtw", 2), ("site", 3)])
def test_icu_study(wards, by, groups, tmp_path):
    sparse = wards.head(214).iloc[::2].assign(site="sparse")
    cut = {"networks.kinds": ["lstm", "mlp"] if by == "dtw" else ["mlp"], "search.depth": [2], "search.dropout": [0.1]}
    cut |= {"groups.by": by, "groups.count": 2, "intervals.passes": 100}
    run = bayesbed.fit(
        pd.concat([wards, sparse]), spec="icu-study", horizon=5, settings=QUICK | cut, out=tmp_path / "run"
    )
    assert "50% of its training span is missing" in run.excluded["sparse"]
    assert run.tables["groups"]["group"].nunique() == groups
    forecast = bayesbed.load(tmp_path / "run").forecast()
    np.testing.assert_array_equal(forecast.quantiles, run.forecast().quantiles)
    passes = run.forecaster.combiner.networks[cut["networks.kinds"][0]](len(run.panel) - 1)
    np.testing.assert_allclose(level(forecast.quantiles, 0.975), passes.mean(-1) + 1.959964 * passes.std(-1), rtol=1e-6)
    np.testing.assert_allclose(
        forecast.summary()["high_99"], (passes.mean(-1) + 2.575829 * passes.std(-1)).ravel(), rtol=1e-6
    )
    coverage = run.tables["scores"].set_index("model")["coverage_95"]
    assert coverage["mlp, dropout only"] < coverage["mlp, dropout and noise"]
