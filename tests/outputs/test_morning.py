"""What a morning's job writes: alerts, the summary, the tables, and a page for each hospital. All data is simulated."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesbed
from bayesbed.runs.hospital_pages import file_names

LAST = "2024-03-06"


@pytest.fixture(scope="module")
def region(trust):
    return trust(15)


@pytest.fixture(scope="module")
def fitted(quick, region, tmp_path_factory):
    folder = tmp_path_factory.mktemp("region") / "run"
    quick(region[region["date"] <= "2024-02-21"], group=["hospital", "region"], horizon=7, out=folder)
    bayesbed.issue(folder)
    bayesbed.issue(folder, region[region["date"] <= "2024-02-24"])
    return folder


@pytest.fixture
def folder(fitted, cli):
    return shutil.copytree(fitted, Path("run"))


def closing(region, site, days):
    """With the beds of one site cut to five, some days after the data ends."""
    row = region[region["site"] == site].tail(1)
    return pd.concat([region, row.assign(date=row["date"] + pd.Timedelta(days=days), occupied=np.nan, capacity=5)])


def test_alerts_can_be_limited_to_the_next_periods(folder, region):
    table = closing(region, "Ward 003", 4)
    for within, alerts in ((3, False), (4, True), (99, True)):
        assert ("Ward 003" in bayesbed.issue(folder, table, alert=0.99, alert_within=within).alerts) is alerts
    with pytest.raises(bayesbed.InputError, match="limits an alert"):
        bayesbed.issue(folder, alert_within=3)


def test_only_an_alert_that_was_not_raised_last_time_is_new(cli, folder, region):
    def new(*data, **options):
        issue = bayesbed.issue(folder, *data, alert=0.99, json="r.json", summary="s.txt", **options)
        assert json.loads(Path("r.json").read_text())["new_alerts"] == issue.new_alerts
        return issue.new_alerts

    first = closing(region[region["date"] < LAST], "Ward 003", 4)
    assert new(first, keep=False) == ["Ward 003"]
    bayesbed.issue(folder, first)
    assert new(where="hospital=Infirmary 01") == []
    assert new() == ["Ward 003"]
    assert new() == []
    assert cli("report", folder)[0] == 0
    assert new(closing(region, "Ward 008", 2)) == ["Ward 008"]
    text = Path("s.txt").read_text()
    assert text.startswith("Bed forecast from data up to Wed 6 Mar 2024") and len(text.splitlines()) < 30
    assert "- New: Ward 008\n- Still: Ward 003\n" in text and "stale" in text
    assert new(threshold=99) == ["Ward 003", "Ward 008"]


def test_named_levels_and_the_two_questions_in_the_json_and_the_workbook(cli, folder):
    levels = ["--threshold", "Amber=85", "--threshold", "Red = 95%"]
    asked = ["--json", "r.json", "--excel", "f.xlsx", "--explain", "why.csv", "--bed-cost", 1, "--shortfall-cost", 5]
    for _ in range(2):
        assert cli("forecast", folder, *levels, *asked)[0] == 0
    risk = json.loads(Path("r.json").read_text())
    assert (risk["levels"], risk["headline"]) == ({"Amber": 85, "Red": 95}, "above_95")
    sheets = pd.read_excel("f.xlsx", sheet_name=None, engine="openpyxl")
    assert {"Why", "What changed", "Plan", "Key"} < set(openpyxl.load_workbook("f.xlsx").sheetnames)
    ward, forecast = sheets["Forecast"].query("site == 'Ward 000'"), bayesbed.forecast(folder)
    demand = forecast.demand.values[0]
    assert ward["beds_to_open"].tolist() == risk["sites"][0]["beds_to_open_by_period"]
    assert ward["beds_to_open"].tolist() == (np.quantile(demand, 0.95, 1, method="inverted_cdf") - 30).clip(0).tolist()
    sums = pd.read_csv("why.csv").groupby(["site", "date"], sort=False)["value"].sum()
    np.testing.assert_allclose(sums, sheets["Forecast"]["median"], atol=1e-6)
    assert "a percentage" in cli("forecast", folder, "--threshold", "Red")[2]


def test_the_tables_count_every_patient_once(folder, region):
    bayesbed.retire(folder, "Ward 014")
    forecast = bayesbed.issue(folder, region, total=True, tables="out").forecast
    read = {path.stem: pd.read_csv(path) for path in Path("out").iterdir()}
    for name in ("forecast", "risks", "history", "track_record"):
        for table in (read[name], read[f"group_{name}"]):
            assert len(table) and not table.duplicated(["site", "date"]).any()
        assert (
            read[name]["site"].str.startswith("Ward").all()
            and not read[f"group_{name}"]["site"].str.match("Ward").any()
        )
    assert read["history"]["occupied"].sum() == region["occupied"].sum()
    total = read["group_forecast"].query("site == 'Total'")["mean"]
    np.testing.assert_allclose(read["forecast"].groupby("date")["mean"].sum(), total, atol=0.01)
    assert read["forecast"]["median"].tolist() == forecast.summary()["median"][: 14 * 7].tolist()
    assert read["track_record"].query("date == '2024-02-26'")["horizon"].unique().tolist() == [2]
    assert set(read["track_record_by_horizon"].query("date == '2024-02-26'")["horizon"]) == {2, 5}
    parents = pd.concat([read["sites"], read["groups"]]).set_index("site")["parent"]
    assert parents[["Ward 012", "Infirmary 02", "Shire 01"]].tolist() == ["Infirmary 02", "Shire 01", "Total"]
    assert read["sites"].query("not has_forecast")["site"].tolist() == ["Ward 014"]

    bayesbed.issue(folder, tables="out", threshold=90.5, where="hospital=Infirmary 01")
    assert not any(
        re.search("Ward 00[0-4]|Ward 01|Infirmary 0[02]", path.read_text()) for path in Path("out").iterdir()
    )


@pytest.mark.parametrize("name", ["history.csv", "sites.csv"])
def test_the_tables_replace_no_file_of_the_users(cli, folder, region, name):
    Path("out").mkdir()
    region[["site", "date", "occupied", "capacity"]].to_csv(Path("out", name), index=False)
    before = Path("out", name).read_bytes()
    code, _, errors = cli("forecast", folder, "--tables", "out")
    assert code == 2 and "holds data" in errors and [path.read_bytes() for path in Path("out").iterdir()] == [before]
    assert "part of the run" in cli("forecast", folder, "--tables", "run/tables")[2]


def test_a_hospitals_page_holds_nothing_of_the_others(cli, folder, region):
    theirs = region["hospital"] == "Infirmary 01"
    region.assign(capacity=region["capacity"].mask(theirs, 98765)).to_csv("all-of-them.csv", index=False)
    scenarios = ["Close Ward 006: capacity=-10 at Ward 006", "Help Ward 006: capacity=+5", "Surge: admissions=+9%"]
    asked = [word for scenario in scenarios for word in ("--scenario", scenario)]
    asked += ["--mean-stay", 5, "--bed-cost", 1, "--shortfall-cost", 5, "--total", "--pages", "out", "--by", "Hospital"]
    assert cli("report", folder, "all-of-them.csv", *asked)[0] == 0
    assert sorted(path.name for path in Path().glob("**/*.html")) == [
        f"infirmary-0{number}.html" for number in range(3)
    ]
    pages = [Path("out", f"infirmary-0{number}.html").read_text() for number in range(3)]
    for number, page in enumerate(pages):
        assert {int(ward) // 5 for ward in re.findall(r"Ward (\d+)", page)} == {number}
        assert set(re.findall(r"Infirmary \d+", page)) == {f"Infirmary 0{number}"}
        assert bool(re.search("98,?765|49[34],?[0-9]{3}", page)) is (number == 1)
        assert "all-of-them" not in page and "15 site" not in page and "Shire 00" not in page
        assert "Surge" in page and "Were we right?" in page and "The plan" in page
    assert "Close Ward 006" in pages[1] and "10 bed(s)" not in pages[0]
    code, _, errors = cli("forecast", folder, "--pages", "out", "--by", "trust", "--out", "early.csv")
    assert code == 2 and "'hospital'" in errors and not Path("early.csv").exists()


def test_chosen_sites_get_no_scenario_about_the_others(folder):
    scenarios = ["Close Ward 006: capacity=-10 at Ward 006", "Help Ward 006: capacity=+5"]
    forecast = bayesbed.load(folder).forecast(scenario=scenarios, where="hospital=Infirmary 00")
    assert list(forecast.scenarios) == ["Scenario 1"]
    assert len(forecast.assumptions) == 1 and "Ward 006" not in forecast.assumptions[0]


def test_weekly_sums_are_not_called_beds(cli):
    days = pd.date_range(end="2025-02-23", periods=350)
    pd.DataFrame({"date": days, "new": np.random.default_rng(0).poisson(9, 350)}).to_csv("new.csv", index=False)
    outputs = ["--report", "page.html", "--json", "risk.json", "--summary", "summary.txt", "--tables", "tables"]
    assert cli("forecast", "new.csv", "--weekly", "sum", *outputs)[0] == 0
    risk, page = json.loads(Path("risk.json").read_text()), Path("page.html").read_text()
    assert risk["unit"] == "sums" and "beds_needed" not in risk["sites"][0]
    assert "How many beds must be open?" not in page and "sums over each week" in page
    assert "sums over each week" in Path("summary.txt").read_text()


@given(
    st.sets(st.text("aA./\\: é\0", max_size=3) | st.sampled_from(["CON", "com1", "界" * 300, "界" * 301]), max_size=12)
)
def test_file_names_are_safe_and_distinct(labels):
    names = file_names(labels).values()
    assert len({name.casefold() for name in names}) == len(labels)
    assert all(re.fullmatch(r"(?!(con|com1)\.)\w[\w-]*\.html", name) and len(name.encode()) < 255 for name in names)


def test_the_summary_gives_no_all_clear_for_a_site_that_has_stopped_reporting(tmp_path):
    days = pd.date_range("2024-01-01", periods=150)
    counts = np.random.default_rng(0).poisson(20, len(days))
    quiet = pd.DataFrame({"date": days, "site": "Elm", "occupied": counts, "capacity": 100})
    stopped = quiet[:80].assign(site="Oak", occupied=counts[:80] + 70)
    bayesbed.issue(pd.concat([quiet, stopped]), alert=0.2, summary=tmp_path / "summary.txt")
    text = (tmp_path / "summary.txt").read_text()
    assert "not reporting, for Oak" in text
    assert "no site that reports has" in text and "at every site that reports" in text
