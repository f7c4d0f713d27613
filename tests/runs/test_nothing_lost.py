"""No order of commands loses a value or a forecast, and no stopped feed is an all-clear. All data is simulated."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import bayesbed
from bayesbed import InputError

DAYS = pd.date_range("2025-03-03", periods=110)
FITTED = 90


def wards(days=DAYS, shift=0):
    counts = np.random.default_rng(0).poisson([[30], [20]], (2, len(days))).ravel() + shift
    sites = np.repeat(["Ash", "Elm"], len(days))
    return pd.DataFrame({"date": np.tile(days, 2), "site": sites, "occupied": counts, "capacity": 90})


def between(table, first, last):
    return table[table["date"].between(DAYS[first], DAYS[last])]


@pytest.fixture(scope="module")
def fitted(quick, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted") / "run"
    quick(between(wards(), 0, FITTED), out=folder)
    return folder


@pytest.fixture
def folder(fitted, tmp_path):
    return shutil.copytree(fitted, tmp_path / "run")


def held(folder):
    """The cells with a value, by the first letter of their site, and the origins of the forecasts."""
    ledger = bayesbed.load(folder).ledger
    rows = ledger.panel.to_frame().dropna(subset="occupied")
    return {*zip(rows["site"].str[0], rows["date"], strict=True), *(issued.origin for issued in ledger.forecasts)}


def recoverable(folder):
    """All that the run holds, that undoing brings back, or that it has kept copies of."""
    found = held(folder)
    with suppress(InputError):
        while bayesbed.undo(folder):
            found |= held(folder)
    for file in folder.glob("undone/*-rows*.csv"):
        rows = pd.read_csv(file, parse_dates=["date"]).dropna(subset="occupied")
        found.update(zip(rows["site"].str[0], rows["date"], strict=True))
    for file in folder.glob("undone/*-forecast*.csv"):
        found.update(pd.read_csv(file, parse_dates=["origin"])["origin"])
    return found


def rename(folder, _):
    name = bayesbed.load(folder).panel.sites[0]
    bayesbed.rename(folder, name, f"{name}x")


STEPS = {
    "update": lambda folder, day: bayesbed.issue(folder, between(wards(), FITTED, day)),
    "until": lambda folder, day: bayesbed.issue(folder, until=DAYS[day]),
    "refit": lambda folder, _: bayesbed.refit(folder),
    "refit until": lambda folder, day: bayesbed.refit(folder, until=DAYS[day - 6]),
    "undo": lambda folder, _: bayesbed.undo(folder),
    "rename": rename,
}


@settings(max_examples=8)
@given(steps=st.lists(st.tuples(st.sampled_from(list(STEPS)), st.sampled_from([92, 97, 104])), min_size=3, max_size=6))
@example(steps=[("update", 104), ("until", 97), ("rename", 0), ("refit", 0), ("undo", 0)])
@example(steps=[("update", 104), ("until", 92), ("update", 97), ("refit until", 97), ("refit", 0)])
def test_no_order_of_commands_loses_anything(fitted, tmp_path_factory, steps):
    folder = shutil.copytree(fitted, tmp_path_factory.mktemp("order") / "run")
    ever = held(folder)
    for name, day in [("update", 100), *steps]:
        with suppress(InputError):
            STEPS[name](folder, day)
        ever |= held(folder)
    assert recoverable(folder) == ever


@pytest.mark.parametrize("in_one_step", [True, False])
def test_a_refit_leaves_going_back_undoable(folder, in_one_step):
    bayesbed.issue(folder, wards())
    before = held(folder)
    if not in_one_step:
        bayesbed.issue(folder, until=DAYS[99])
    bayesbed.refit(folder, until=DAYS[99] if in_one_step else None)
    assert bayesbed.issue(folder).forecast.origin == DAYS[99]
    bayesbed.undo(folder)
    assert held(folder) == before
    bayesbed.refit(folder, until=DAYS[99], discard=True)
    assert DAYS[-1] not in recoverable(folder)


def test_a_fit_of_a_shorter_file_keeps_a_copy_of_the_rest(folder, quick):
    before = held(folder)
    quick(between(wards(), 20, FITTED - 5), out=folder, overwrite=True)
    assert recoverable(folder) == before


def test_going_back_passes_over_an_update_that_was_taken_back(folder):
    bayesbed.issue(folder, between(wards(shift=9), FITTED + 1, FITTED + 7))
    bayesbed.issue(folder, until=DAYS[FITTED])
    bayesbed.issue(folder, wards())
    issue = bayesbed.issue(folder, until=DAYS[FITTED + 7])
    np.testing.assert_array_equal(issue.run.panel.values.ravel(), between(wards(), 0, FITTED + 7)["occupied"])


@pytest.mark.parametrize(("days_ago", "stale"), [(1, False), (3, True)])
def test_a_stopped_feed_is_no_all_clear(cli, quick, days_ago, stale):
    last = pd.Timestamp.today().normalize() - pd.Timedelta(days=days_ago)
    table = wards(pd.date_range(end=last, periods=80))
    table.to_csv("feed.csv", index=False)
    quick(table[table["date"] < last], out="run")
    morning = ["forecast", "run", "feed.csv", "--alert", 0.5, "--json", "risk.json", "--report", "page.html"]
    assert cli(*morning)[0] == 0
    assert json.loads(Path("risk.json").read_text())["stale"] is stale
    assert cli(*morning)[0] == (4 if stale else 0)
    assert json.loads(Path("risk.json").read_text())["stale"] is stale
    assert ("is overdue" in Path("page.html").read_text()) is stale
    assert cli(*morning, "--threshold", 10)[0] == 3


def test_a_few_rewritten_sites_are_taken_in_and_named(quick):
    many = pd.concat(
        [wards().head(len(DAYS)).assign(site=f"Ward {n}", occupied=lambda t, n=n: t["occupied"] + n) for n in range(8)]
    )
    run = quick(between(many, 0, FITTED))
    corrected = many.assign(occupied=many["occupied"].mask(many["site"] == "Ward 3", many["occupied"] + 9))
    with pytest.warns(bayesbed.BayesbedWarning, match="Ward 3: this update changed 91"):
        assert run.updated(corrected).panel.values[3, 0] == run.panel.values[3, 0] + 9


def test_an_update_reads_and_writes_no_earlier_forecast(folder):
    """So its cost does not grow with their number."""
    bayesbed.issue(folder)
    (earlier,) = (folder / "issued").iterdir()
    earlier.write_bytes(b"not read")
    bayesbed.issue(folder, wards())
    assert earlier.read_bytes() == b"not read"


def test_where_shows_only_the_chosen_sites(cli, quick):
    table = pd.concat(
        [wards().assign(region="Coast"), wards(shift=5).replace({"Ash": "Fir", "Elm": "Oak"}).assign(region="Hills")]
    )
    quick(between(table, 0, FITTED), group="region", total=True, out="run")
    bayesbed.issue("run")
    issue = bayesbed.issue("run", table)
    assert set(issue.track_record["site"]) == set(issue.stated_chances["site"]) == {"Ash", "Elm", "Fir", "Oak"}
    assert cli("forecast", "run", "--where", "region=hills", "--report", "a.html", "--json", "a.json")[0] == 0
    for text in (Path("a.html").read_text(), Path("a.json").read_text()):
        assert "Fir" in text and "Hills" in text and not any(name in text for name in ("Ash", "Elm", "Coast"))
    assert len(bayesbed.load("run").ledger.forecasts[-1].fetch().sites) == 7
    assert cli("report", "run", "--where", "region=Dales")[0] == cli("report", "run", "--where", "kind=ICU")[0] == 2
