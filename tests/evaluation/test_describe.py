import numpy as np
import pandas as pd
import pytest

import bayesbed


def test_describe_reads_its_tests_the_right_way_round():
    rng = np.random.default_rng(0)
    noise, echo = rng.normal(size=(2, 400))
    for t in range(12, 400):
        echo[t] += 0.7 * echo[t - 12]
    table = pd.DataFrame({"calm": 50 + noise, "walk": 90 + noise.cumsum(), "echo": 50 + echo, "flat": 3.0})
    found = bayesbed.describe(table.set_axis(pd.date_range("1990", periods=400, freq="MS")), sites_as_columns=True)
    reading = found.tables["tests"].set_index(["site", "test"])["reading"]
    assert reading["calm", "ADF"].startswith("stationary") and reading["walk", "KPSS"].startswith("not stationary")
    statistics = found.tables["statistics"].set_index("site")
    assert statistics["suggested_lag"]["echo"] == 12
    assert statistics["sd"]["calm"] == pytest.approx(noise.std(ddof=1))
