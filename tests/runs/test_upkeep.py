"""A saved run from week to week: its history, undoing, its sites, and training anew."""

import numpy as np
import pandas as pd
import pytest

import bayesbed
from bayesbed import InputError

NORTH = "North ICU (simulated)"
RURAL = "Rural ICU (simulated)"


@pytest.fixture(scope="module")
def weeks(wards):
    starts = pd.date_range("2023-12-01", periods=3, freq="7D")
    return [wards[wards["date"].between(start, start + pd.Timedelta(days=6))] for start in starts]


def assert_same_issue(issue, other):
    pd.testing.assert_frame_equal(issue.forecast.risk(), other.forecast.risk())
    pd.testing.assert_frame_equal(issue.track_record, other.track_record)
    assert issue.run.reading == other.run.reading


def test_undo_takes_an_update_back_whole(cli, saved, wards, weeks):
    bayesbed.issue(saved)
    before = bayesbed.issue(saved, weeks[0])
    wrong = pd.concat([weeks[0], weeks[1], weeks[1].head(7).assign(site="Oak")]).assign(capacity=500)
    wrong.assign(beds=wrong.pop("occupied") + 3).to_csv("wrong.csv", index=False)
    code, _, said = cli("forecast", saved, "wrong.csv", "--value", "beds")
    assert code == 0 and all(part in said for part in ("added 28", "revised 21", "'Oak'", "to 500 (was 60)"))
    assert cli("report", saved, "wrong.csv")[0] == 0
    assert bayesbed.history(saved)[["action", "source", "added", "revised"]].to_numpy().tolist()[1:] == [
        ["update", "", 21, 0],
        ["update", "wrong.csv", 28, 21],
    ]
    assert "wrong.csv" in cli("history", saved)[1]
    taken = bayesbed.issue(saved, keep=False)

    code, output, _ = cli("undo", saved)
    assert code == 0 and "Withdrew the forecast from 2023-12-14" in output
    assert_same_issue(bayesbed.issue(saved, keep=False), before)
    again = bayesbed.load(saved).forecast(saved / "undone" / "2-rows.csv")
    np.testing.assert_array_equal(again.quantiles, taken.forecast.quantiles)
    np.testing.assert_allclose(pd.read_csv(saved / "undone" / "2-forecast.csv")["value"], again.quantiles.ravel())
    assert cli("undo", saved)[0] == 0
    assert "nothing to undo" in cli("undo", saved)[2]


def test_undo_brings_back_the_forecast_that_was_replaced(saved, early, weeks):
    first = bayesbed.issue(saved).forecast
    bayesbed.issue(saved, early.eval("occupied = occupied * 2"), accept=True)
    bayesbed.undo(saved)
    medians = bayesbed.issue(saved, weeks[0]).track_record["median"]
    assert medians.tolist() == first.summary()["median"].tolist()


def test_until_restores_an_alert_and_can_be_undone(cli, saved, weeks):
    alert = ["--threshold", 50, "--alert", 0.5]
    assert cli("forecast", saved, *alert)[0] == 3
    bayesbed.issue(saved, weeks[0].assign(capacity=500))
    later = bayesbed.issue(saved, weeks[1].drop(columns="capacity"))
    assert cli("forecast", saved, *alert)[0] == 0
    assert cli("forecast", saved, "--until", "2023-11-30", *alert)[0] == 3
    assert len(bayesbed.load(saved).ledger.forecasts) == 1
    bayesbed.undo(saved)
    assert_same_issue(bayesbed.issue(saved), later)
    assert "end of the fit" in cli("forecast", saved, "--until", "2023-11-29")[2]


def test_one_capacity_is_remembered_for_one_site_only(saved):
    assert bayesbed.issue(saved, capacity=90).forecast.capacity[:, 0].tolist() == [90, 90, 90]
    assert bayesbed.issue(saved).forecast.capacity[:, 0].tolist() == [60, 8, 42]
    bayesbed.issue(saved, capacity=90, where=f"site={NORTH}")
    assert bayesbed.issue(saved).forecast.capacity[:, 0].tolist() == [90, 8, 42]


@pytest.mark.parametrize("name_came_first", [False, True])
def test_a_renamed_site_keeps_everything(run, saved, tmp_path, weeks, name_came_first):
    run.save(tmp_path / "plain")
    for week in (None, *weeks):
        plain = bayesbed.issue(tmp_path / "plain", week)
    new = "Nord"  # it sorts into the same place, so it gets the same random paths
    bayesbed.issue(saved)
    bayesbed.issue(saved, weeks[0])
    steps = [
        lambda: bayesbed.rename(saved, NORTH, new),
        lambda: bayesbed.issue(saved, weeks[1].replace(NORTH, new), accept=True),
    ]
    for step in reversed(steps) if name_came_first else steps:
        step()
    renamed = bayesbed.issue(saved, weeks[2])
    assert renamed.forecast.sites[0] == new and set(renamed.run.tables["site_scores"]["site"]) == {
        *renamed.forecast.sites
    }
    np.testing.assert_array_equal(renamed.forecast.quantiles, plain.forecast.quantiles)
    assert renamed.forecast.notes == {}
    ours, theirs = (issue.track_record.replace(NORTH, new).query("origin < '2023-12-14'") for issue in (renamed, plain))
    pd.testing.assert_frame_equal(ours, theirs)
    for _ in range(3):
        bayesbed.undo(saved)
    assert bayesbed.load(saved).panel.sites == run.panel.sites


def test_two_sites_do_not_become_one(cli, saved):
    assert "two sites" in cli("rename", saved, NORTH, RURAL)[2]
    assert "no site 'Oak'" in cli("rename", saved, "Oak", "Elm")[2]


def test_a_retired_site_has_no_forecast_until_it_reopens(cli, run, saved, weeks):
    bayesbed.issue(saved)
    assert cli("retire", saved, RURAL.upper())[0] == 0
    assert bayesbed.issue(saved, weeks[0].query("site == @RURAL")).forecast.origin == run.forecast().origin
    issue = bayesbed.issue(saved, weeks[0])
    assert RURAL not in issue.forecast.sites and len(issue.forecast.sites) == 2
    assert "without a site" in cli("retire", saved, *issue.forecast.sites)[2]
    assert cli("retire", saved, RURAL, "--reopen")[0] == 0
    np.testing.assert_array_equal(bayesbed.load(saved).forecast().quantiles, run.forecast(weeks[0]).quantiles)


def test_refit_is_a_fit_of_the_same_data_that_keeps_the_record(cli, saved, wards, weeks, run):
    for week in (None, *weeks[:2]):
        before = bayesbed.issue(saved, week)
    bayesbed.retire(saved, RURAL)
    code, output, _ = cli("refit", saved, "--seed", 3)
    assert code == 0 and "Weights" in output
    after = bayesbed.issue(saved)
    fresh = bayesbed.fit(wards.query("date <= '2023-12-14' and site != @RURAL"), spec=run.spec, seed=3)
    np.testing.assert_array_equal(after.forecast.quantiles, fresh.forecast().quantiles)
    pd.testing.assert_frame_equal(after.track_record, before.track_record)
    assert bayesbed.history(saved)["action"].tolist() == ["fit", "update", "update", "retire", "refit"]
    assert "cannot be undone" in cli("undo", saved)[2]
    (saved / "journal.npz").unlink()
    np.testing.assert_array_equal(bayesbed.load(saved).forecast().quantiles, after.forecast.quantiles)


def test_refit_can_go_back_before_the_fit(saved, early):
    with pytest.raises(InputError, match="no column 'flu'"):
        bayesbed.refit(saved, observed="flu")
    with pytest.raises(InputError, match="weekly"):
        bayesbed.refit(saved, weekly="mean")
    bayesbed.refit(saved, until="2023-11-20", settings={"networks.kinds": ["tdnn"]})
    run = bayesbed.load(saved)
    assert (run.forecast().origin, run.spec.networks.kinds) == (pd.Timestamp("2023-11-20"), ("tdnn",))
    assert run.forecast(early).origin == early["date"].max()
