"""A user's model of all the simulated wards."""

import numpy as np
import pandas as pd
import pytest

import bayesbed


class Planner:
    """Occupancy is what has been booked, give or take what it has learnt."""

    name = "planner"

    def fit(self, history):
        return {"sd": (history["occupied"] - history["booked"]).std()}

    def forecast(self, parameters, history, future):
        assert history["date"].max() + pd.Timedelta(days=1) == future["date"].min()
        assert list(future) == ["date", "site", "booked"]
        rows = future.merge(pd.DataFrame({"quantile": [0.1, 0.5, 0.9], "z": [-1.28, 0, 1.28]}), "cross")
        return rows.assign(value=rows["booked"] + parameters["sd"] * rows["z"])


@pytest.fixture(scope="module")
def booked(steady):
    table = steady[steady["date"] < "2022-07-01"]
    table = table.assign(booked=table["occupied"] + np.random.default_rng(0).normal(0, 1, len(table)))
    return table.assign(occupied=table["occupied"].where(table["date"] < "2022-06-27"))


def test_it_sees_dates_and_covariates_earns_its_weight_and_is_saved(booked, untrained, tmp_path):
    run = bayesbed.fit(booked, spec=untrained, known=["booked"], members=[Planner()], out=tmp_path / "run")
    assert run.tables["weights"].set_index("member")["weight"]["planner"] > 0.8
    forecast = bayesbed.load(tmp_path / "run", members=[Planner()]).forecast()
    np.testing.assert_array_equal(forecast.quantiles, run.forecast().quantiles)
    ahead = booked[booked["occupied"].isna()]["booked"].to_numpy()
    assert np.abs(forecast.summary()["median"] - ahead).mean() < 1.5


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"fit": lambda self, history: {"model": object()}}, "Python objects"),
        ({"forecast": lambda self, *given: np.zeros(3)}, "must return a data frame"),
        ({"forecast": lambda self, parameters, history, future: future}, "needs the columns"),
    ],
)
def test_a_faulty_member_is_told_what_to_return(booked, untrained, change, words):
    with pytest.raises(bayesbed.InputError, match=words):
        bayesbed.fit(booked, spec=untrained, known=["booked"], members=[type("Faulty", (Planner,), change)()])
