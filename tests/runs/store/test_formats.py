"""Every released format opens whole, and today's does not drift."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic.json_schema import models_json_schema

import bayesbed
from bayesbed import InputError
from bayesbed.core.panel import STAYS_SO_FAR
from bayesbed.runs.store import journal, manifest, schema

FIXTURES = Path(__file__).parents[2] / "fixtures"
MAKER = runpy.run_path(str(FIXTURES / "make_fixture.py"))
MEMBERS = [MAKER["BackToTheMean"]()]
FOLDERS = sorted(FIXTURES.glob("format-*/*"))
each_fixture = pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: f"{path.parent.name}/{path.name}")
# The cheapest training that shows that a run's data and settings still make a fit.
QUICK = {"training.epochs": 1, "search.repeats": 1, "search.draws": 1, "search.methods": ["random"], "study": False}


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_table(table, file):
    expected = pd.read_csv(file, parse_dates=[name for name in ("date", "origin") if name in table])
    ours, expected = (rows.sort_values("site", kind="stable", ignore_index=True) for rows in (table, expected))
    pd.testing.assert_frame_equal(ours[expected.columns], expected, check_dtype=False, rtol=1e-6)


def assert_whole(path, folder):
    issue = bayesbed.issue(path, keep=False, members=MEMBERS)
    run = bayesbed.load(path, MEMBERS)
    if (folder / "data.csv").exists():
        assert_table(run.panel.to_frame(), folder / "data.csv")
        record = issue.record()
        assert_table(pd.concat([record.scores, record.of_groups]), folder / "track-record.csv")
    issued = pd.read_csv(folder / "forecast.csv")
    np.testing.assert_allclose(run.ledger.forecasts[-1].fetch().quantiles.ravel(), issued["value"], rtol=1e-6)
    assert {name: len(table) for name, table in run.tables.items()} == {
        file.stem: len(pd.read_csv(file)) for file in (folder / "run" / "tables").iterdir()
    }
    if (folder / "run" / "posterior.nc").exists():
        assert run.posterior["posterior"].sizes["chain"] == 4
    low, median, high = (issued.query(f"quantile == {level}")["value"].to_numpy() for level in (0.025, 0.5, 0.975))
    assert (np.abs(issue.forecast.summary()["median"] - median) < (high - low) / 2).all()
    return issue


def next_rows(run):
    """Each site's latest values again, a fortnight further, with the covariates that a forecast needs."""
    rows = run.ledger.rows().astype({"site": str}).drop(columns=list(STAYS_SO_FAR), errors="ignore")
    rows = rows[rows["date"] > run.ledger.end - pd.Timedelta(days=14)]
    if run.reading.weekly:
        days = pd.date_range(run.ledger.end, periods=15)[1:]
        return rows.drop_duplicates("site").drop(columns="date").merge(pd.Series(days, name="date"), "cross")
    return rows.assign(date=rows["date"] + pd.Timedelta(days=14))


@each_fixture
def test_a_released_run_opens_whole_and_lives_on(folder, tmp_path):
    path = shutil.copytree(folder / "run", tmp_path / "run")
    before = files(path)
    opened = assert_whole(path, folder)
    assert len(bayesbed.history(path)) == (8 if folder.name == "every-entry" else 2)
    assert files(path) == before

    rows = next_rows(opened.run)
    rows = rows[["date", "site", *rows.columns.drop(["date", "site"])]]
    assert bayesbed.issue(path, rows, members=MEMBERS).forecast.origin == opened.forecast.origin + pd.Timedelta(days=14)
    assert json.loads((path / "run.json").read_text())["format"] == schema.FORMAT
    assert before.keys() <= files(path).keys()
    bayesbed.undo(path)
    np.testing.assert_array_equal(assert_whole(path, folder).forecast.quantiles, opened.forecast.quantiles)

    spec = opened.run.spec
    settings = QUICK | {"networks.kinds": spec.networks.kinds[:1], "average.meta": "analytic"}
    if spec.combiner == "meta-model":
        settings |= {"networks.kinds": [], "pool.members": ["ridge"]}
        settings = {key: value for key, value in settings.items() if not key.startswith(("search", "training"))}
    bayesbed.refit(path, members=MEMBERS, settings=settings)
    pd.testing.assert_frame_equal(bayesbed.issue(path, members=MEMBERS).track_record, opened.track_record)


def test_the_open_week_of_format_1_is_finished_and_its_updates_undone(tmp_path):
    path = shutil.copytree(FIXTURES / "format-1" / "open-week" / "run", tmp_path / "run")
    days = MAKER["wards"]()
    weeks = bayesbed.read(days, weekly="peak")
    for first in ("2023-12-28", "2023-12-14"):
        panel = bayesbed.load(path).updated(days[days["date"] >= first]).panel
        assert panel.to_frame().dropna()["occupied"].tolist() == weeks["occupied"].tolist()
        if len(bayesbed.history(path)) > 1:
            bayesbed.undo(path)


def test_format_1_notices_an_edit_and_a_foreign_journal(tmp_path):
    path = shutil.copytree(FIXTURES / "format-1" / "statistical" / "run", tmp_path / "run")
    shutil.copy(FIXTURES / "format-1" / "stay-list" / "run" / "journal.npz", path)
    with pytest.raises(InputError, match=r"journal\.npz.*another run"):
        bayesbed.load(path)
    (path / "run.json").write_text((path / "run.json").read_text().replace('"horizon": 4', '"horizon": 9'))
    with pytest.raises(InputError, match=r"run\.json.*edited"):
        bayesbed.load(path)


def described():
    """The records' fields and types, without their prose."""
    records = [
        (record, "validation")
        for record in (schema.Manifest, schema.FittedLedger, schema.Journal, schema.FiguresRecord)
    ]
    found = models_json_schema(records)[1]["$defs"]

    def plain(node):
        if not isinstance(node, dict):
            return node
        return {key: plain(value) for key, value in node.items() if key not in ("title", "description")}

    return plain(found)


def test_the_schema_has_not_drifted():
    """If this fails, runs that users have saved no longer open: docs/run-format.md says what to do."""
    assert described() == json.loads((Path(__file__).parent / f"format-{schema.FORMAT}.json").read_text())


def test_settings_may_come_and_go(run):
    saved = run.spec.model_dump(mode="json")
    del saved["training"]["clip"], saved["groups"]
    saved["search"]["abandoned"] = saved["abandoned"] = 1
    assert manifest.read_spec(saved) == run.spec
    assert journal.read_options({"value": "beds", "abandoned": 1}).value == "beds"


def test_a_ledger_survives_the_round_trip(run, wards):
    odd = wards.tail(40).assign(site="=Ω, 007", occupied=lambda rows: rows["occupied"] + 0.1)
    ledger = run.updated(odd).until("2023-12-10").ledger
    again = journal.with_journal(journal.unpack_fitted(journal.pack_fitted(ledger)), journal.pack_journal(ledger), None)
    assert list(map(vars, again.entries)) == list(map(vars, ledger.entries))
    pd.testing.assert_frame_equal(again.panel.to_frame(), ledger.panel.to_frame(), check_exact=True)
