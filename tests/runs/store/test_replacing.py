"""Replacing a run loses no newer data, issued forecast or file of the user's, unless told to."""

from dataclasses import replace

import numpy as np
import pytest

import bayesbed
from bayesbed import InputError
from bayesbed.reading.description import Description
from bayesbed.runs.choices import Choices
from bayesbed.runs.prepare import prepare

NORTH = "North ICU (simulated)"
USERS_FILES = ("report.html", "tables/mine.csv", "study/scores.csv", "diagnose/notes.txt", "old/run.txt")


@pytest.fixture
def fitted_on(run, small):
    """Stands in for a new fit of some data, without the training."""
    return lambda data: run.with_ledger(prepare(data, Description(), Choices(spec=small)).ledger)


def until(table, date):
    return table[table["date"] <= date]


def origins(folder):
    return [str(own.origin.date()) for own in bayesbed.load(folder).ledger.forecasts]


def test_nothing_is_replaced_unasked(run, saved, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes.txt").write_text("keep")
    with pytest.raises(InputError, match="overwrite=True"):
        run.save(saved)
    with pytest.raises(InputError, match="not a bayesbed run"):
        run.save(tmp_path / "mine", overwrite=True, discard=True)
    assert (tmp_path / "mine" / "notes.txt").read_text() == "keep"


def test_the_users_files_stay_and_our_old_ones_go(run, saved, tmp_path):
    for name in (*USERS_FILES, "tables/extra.csv"):
        (saved / name).parent.mkdir(exist_ok=True)
        (saved / name).write_text("keep")
    other = replace(run, contents=replace(run.contents, tables={"extra": run.tables["weights"]}))
    other.save(saved, discard=True)
    assert [(saved / name).read_text() for name in USERS_FILES] == ["keep"] * len(USERS_FILES)
    assert {path.name for path in (saved / "tables").iterdir()} == {"mine.csv", "extra.csv", "extra (2).csv"}
    assert (saved / "tables" / "extra (2).csv").read_text() == "keep"
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_a_fit_of_older_data_is_refused_before_training(cli, saved, early, wards, small_file):
    early.to_csv("beds.csv", index=False)
    bayesbed.issue(saved, until(wards, "2023-12-07"))
    fit = ["fit", "beds.csv", "--spec", small_file, "--set", "networks.kinds=[tdnn]", "--out", saved, "--overwrite"]
    code, _, errors = cli(*fit)
    assert code == 2 and "Training" not in errors
    assert all(part in errors for part in ("21 value(s)", "1 issued forecast", "refit", "--discard"))
    assert origins(saved) == ["2023-12-07"]
    assert cli(*fit, "--discard")[0] == 0
    assert origins(saved) == []


def test_a_fit_of_the_same_or_longer_data_keeps_the_track_record(saved, early, wards, fitted_on):
    bayesbed.issue(saved)
    fitted_on(early).save(saved, overwrite=True)
    bayesbed.rename(saved, NORTH, "Nord")
    before = bayesbed.issue(saved, until(wards, "2023-12-07")).track_record
    fitted_on(wards).save(saved, overwrite=True)
    after = bayesbed.issue(saved).track_record
    assert len(after) == 2 * len(before) == 24
    assert after["wis"][:12].tolist() == before["wis"].tolist()


CHANGES = {
    "a correction": lambda early: early.tail(1).assign(occupied=1.0),
    "a planned closure": lambda early: early.tail(1).assign(date="2023-12-03", occupied=np.nan, capacity=5),
    "a new ward": lambda early: early.tail(5).assign(site="Oak"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_fit_does_not_set_an_update_back(saved, early, fitted_on, change):
    bayesbed.issue(saved, CHANGES[change](early))
    with pytest.raises(InputError, match="from its updates"):
        fitted_on(early).save(saved, overwrite=True)


def test_another_hospital_replaces_only_a_run_that_has_issued_nothing(run, saved, early, fitted_on):
    other = fitted_on(early.assign(site="Other " + early["site"]))
    other.save(saved, overwrite=True)
    run.save(saved, overwrite=True)
    bayesbed.issue(saved)
    with pytest.raises(InputError, match="1 issued forecast"):
        other.save(saved, overwrite=True)


def test_an_updated_run_is_saved_with_its_track_record(saved, wards, tmp_path):
    loaded = bayesbed.load(saved)
    bayesbed.issue(saved)
    loaded.updated(until(wards, "2023-12-07")).save(saved, overwrite=True)
    assert len(bayesbed.issue(saved).track_record) == 12
    bayesbed.load(saved).updated(wards).save(tmp_path / "copy")
    assert origins(tmp_path / "copy") == ["2023-11-30", "2023-12-07"]


def test_a_stale_run_is_not_saved_over_one_that_has_moved_on(saved, wards):
    stale = bayesbed.load(saved)
    bayesbed.issue(saved, until(wards, "2023-12-07"))
    for run in (stale, stale.updated(wards)):
        with pytest.raises(InputError, match="1 later change"):
            run.save(saved, overwrite=True)
    assert origins(saved) == ["2023-12-07"]


def test_a_fit_mends_a_run_whose_manifest_is_lost(saved, early, fitted_on):
    bayesbed.issue(saved)
    (saved / "run.json").write_text("{")
    fitted_on(early).save(saved, overwrite=True)
    assert origins(saved) == ["2023-11-30"]
