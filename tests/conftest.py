import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from scipy.signal import lfilter

import bayesbed
from bayesbed.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the reference values and real data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def reference(shared):
    return lambda name: json.loads((shared / "reference" / f"{name}.json").read_text())


@pytest.fixture(scope="session")
def wards():
    """Three simulated daily intensive care units."""
    table = bayesbed.example("icu")
    return table[table["site"].str.match("North|South|Rural") & (table["date"] >= "2023-06-01")].reset_index(drop=True)


@pytest.fixture(scope="session")
def early(wards):
    return wards[wards["date"] <= "2023-11-30"]


@pytest.fixture(scope="session")
def small_file():
    return Path(__file__).parent / "small.toml"


@pytest.fixture(scope="session")
def small(small_file):
    return bayesbed.Spec.load(small_file)


@pytest.fixture(scope="session")
def run(early, small):
    """Two small networks and a regression, beside the default's members that need no training."""
    return bayesbed.fit(early, spec=small, settings={"pool.members": bayesbed.Spec.load().pool.members})


@pytest.fixture
def saved(run, tmp_path):
    run.save(tmp_path / "run")
    return tmp_path / "run"


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs the command line in a scratch folder, and returns its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return ended.value.code, *capsys.readouterr()

    return call


@pytest.fixture(scope="session")
def steady():
    """Four simulated wards that return to their level, with a weekday pattern."""
    rng, days = np.random.default_rng(0), pd.date_range("2022-01-03", periods=600)
    departures = lfilter([1], [1, -0.7], rng.normal(0, 5, (4, 600)))
    beds = np.array([[100], [150], [200], [260]]) + departures + np.where(days.day_of_week < 5, 4, -10)
    sites = [f"{name} (simulated)" for name in ("Ash", "Elm", "Fir", "Oak")]
    return pd.DataFrame({"date": np.tile(days, 4), "site": np.repeat(sites, 600), "occupied": beds.ravel().round(2)})


@pytest.fixture(scope="session")
def untrained(small):
    """Two members that fit in no time."""
    return small.changed({"networks.kinds": [], "pool.members": ["structural"]})


@pytest.fixture(scope="session")
def sampled(steady, untrained, tmp_path_factory):
    """A saved run whose meta-model NUTS has sampled."""
    folder = tmp_path_factory.mktemp("sampled") / "run"
    bayesbed.fit(steady[steady["date"] < "2023-08-01"], spec=untrained, meta="pymc", out=folder)
    return folder


@pytest.fixture(scope="session")
def quick(untrained):
    """Fits a table with the structural member alone."""

    def fit(table, **options):
        settings = {"baselines.members": [], "pool.members": ["structural", "flow"]} | options.pop("settings", {})
        return bayesbed.fit(table, spec=untrained, settings=settings, **options)

    return fit
