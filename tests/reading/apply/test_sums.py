"""Wards are summed to hospitals without undercounting, and capacity may come from elsewhere."""

import io

import numpy as np
import pandas as pd
import pytest
from readings import first_reading

import bayesbed
from bayesbed import InputError
from bayesbed.core.panel import Panel
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.store import journal
from bayesbed.runs.updates import enter as updates
from bayesbed.runs.updates.update import Update

DAYS = pd.date_range("2024-01-01", periods=120, unit="s")
WARDS = pd.DataFrame(
    {"hospital": ["Elm", "Elm", "Fir", "Fir"], "ward": ["1", "2", "1", "3"], "occupied": [1, 2, 4, 8], "capacity": 10}
)
BEDS = WARDS.merge(pd.DataFrame({"date": DAYS, "day": range(120)}), "cross")
SITES = BEDS.query("ward == '1'")[["date", "hospital", "occupied"]]


def without(condition):
    return BEDS.query(f"not ({condition})").drop(columns="day")


def by_day(table, site, column="occupied"):
    return table[table["site"] == site].set_index("date")[column].reindex(DAYS).fillna(-1).tolist()


def updated(ledger, table, **keywords):
    return updates.with_data(ledger, Update.among(table, keywords), None, ()).ledger


def started(table, **options):
    reading = first_reading(table, **options)
    return Ledger.start(Panel.from_frame(reading.periods()), reading)


@pytest.mark.parametrize(
    ("gap", "expected"),
    [
        ("day in (0, 50, 119)", [-1] + [3] * 49 + [-1] + [3] * 68 + [-1]),
        ("day < 30", [1] * 30 + [3] * 90),  # it opens
        ("day >= 60", [3] * 60 + [-1] * 42 + [1] * 18),  # it closes, or has it only stopped reporting?
        ("day % 10 != 5", ([1] * 5 + [3] + [1] * 4) * 12),  # it is an overflow ward
    ],
)
def test_a_sum_that_lacks_a_usual_part_is_missing(gap, expected):
    table = bayesbed.read(without(f"ward == '2' and {gap}"), sum_to="hospital")
    assert by_day(table, "Elm") == expected
    assert by_day(table, "Elm", "capacity") == [{-1: -1, 1: 10, 3: 20}[beds] for beds in expected]
    assert by_day(table, "Fir") == [12] * 120


@pytest.mark.parametrize("cuts", [(41, 42, 51, 80, 100), (45, 61, 70, 71)])
def test_sums_are_the_same_in_any_slices(cuts):
    beds = without("(ward == '2' and (day == 41 or 50 <= day < 105)) or (ward == '3' and (day < 60 or day == 70))")
    ledger = started(beds[beds["date"] < DAYS[40]], sum_to="hospital")
    for first, end in zip((38, *cuts), (*cuts, 120), strict=True):
        ledger = updated(ledger, beds[beds["date"].isin(DAYS[first:end])])
        ledger = journal.with_journal(
            journal.unpack_fitted(journal.pack_fitted(ledger)), journal.pack_journal(ledger), None
        )
    pd.testing.assert_frame_equal(ledger.panel.to_frame(), started(beds, sum_to="hospital").panel.to_frame())


def test_shares_are_summed_only_with_their_capacity():
    shares = BEDS.assign(capacity=np.where(BEDS["ward"] == "1", 30, 10), occupied=BEDS["occupied"] * 10)
    assert by_day(bayesbed.read(shares, sum_to="hospital", unit="percent"), "Elm") == [12.5] * 120
    with pytest.raises(InputError, match="percent cannot be summed"):
        bayesbed.read(shares.drop(columns="capacity"), sum_to="hospital", unit="percent")


def test_sums_have_groups_and_flows_and_may_come_from_stays():
    reading = first_reading(BEDS.assign(region="North", came=1), sum_to="hospital", group="region", admissions="came")
    assert reading.groups == {"region": {"Elm": "North", "Fir": "North"}}
    assert by_day(reading.rows, "Fir", "admissions") == [2] * 120
    stays = BEDS[["hospital", "ward"]].assign(
        admitted=BEDS["date"], discharged=BEDS["date"].shift(-1).where(BEDS["day"] < 119)
    )
    assert by_day(bayesbed.read(stays, sum_to="hospital"), "Elm")[1:] == [2] * 119


def test_capacity_is_occupied_plus_free():
    table = bayesbed.read(SITES.assign(free=np.where(SITES["hospital"] == "Elm", 5, -1)), free="free")
    assert table.groupby("site")["capacity"].unique().map(list).tolist() == [[6], [3]]
    with pytest.raises(InputError, match="cannot go with capacity="):
        bayesbed.read(SITES.assign(free=1), free="free", capacity=3)


def test_a_table_of_capacity(tmp_path):
    file = tmp_path / "capacity.csv"
    file.write_text("Site;Beds;From\nELM;10;\nElm;12;31/01/2024\nFir;20;11/01/2024\nFir;0;15/05/2024\nGum;5;\n")
    for capacity in (file, str(file), pd.read_csv(file, sep=";")):
        table = bayesbed.read(SITES, capacity=capacity)
        assert by_day(table, "Elm", "capacity") == [10] * 30 + [12] * 90
        assert by_day(table, "Fir", "capacity") == [-1] * 10 + [20] * 110
        assert table.iloc[-1][["date", "capacity"]].tolist() == [pd.Timestamp("2024-05-15"), 0]


def test_capacity_by_site_in_python():
    assert by_day(bayesbed.read(SITES, capacity={"Elm": 10, "Fir": 20}), "Fir", "capacity") == [20] * 120


def test_a_planned_change_holds_from_the_next_period_with_or_without_new_data():
    mondays = SITES[SITES["date"].dt.day_of_week == 0]
    plan = pd.DataFrame({"site": ["Elm", "Elm", "Fir"], "capacity": [10, 6, 20], "from": [None, "2024-04-30", None]})
    for ledger in (
        started(mondays, capacity=plan),
        updates.with_capacity(started(mondays), Update.among(None, {"capacity": plan})).ledger,
    ):
        assert ledger.panel.capacity(len(ledger.panel) + 1)[:, -1].tolist() == [6, 20]
    assert started(mondays, capacity=plan).panel.capacity(18)[0, -1] == 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("site,capacity\nElm,10\nElm,12\n", "Row 3 gives a site a second capacity"),
        ("site,capacity\nOak,10\n", "has 'Oak', but the sites are 'Elm', 'Fir'"),
        ("site,capacity\nElm,80%\n", "is a percentage"),
        ("site,capacity,until\nElm,10,2024-02-01\n", "a date at which a capacity ends"),
    ],
)
def test_a_doubtful_table_of_capacity_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        bayesbed.read(SITES, capacity=io.StringIO(text))


def test_a_run_remembers_a_table_of_capacity(saved, run, cli):
    beds = {site: 100 + number for number, site in enumerate(run.panel.sites)}
    pd.Series(beds, name="capacity").rename_axis("site").to_csv("capacity.csv")
    assert cli("forecast", saved, "--capacity", "capacity.csv")[0] == 0
    assert bayesbed.load(saved).panel.latest("capacity").to_dict() == beds


def test_a_plan_for_one_part_alone_is_refused():
    ledger = started(BEDS.drop(columns="day"), sum_to="hospital", site="ward")
    plan = WARDS.assign(date=DAYS[-1] + pd.Timedelta(days=3), occupied=np.nan, capacity=4)
    with pytest.raises(InputError, match="other parts of 'Elm'"):
        updated(ledger, plan[:1])
    assert updated(ledger, plan[:2]).panel.latest("capacity").tolist() == [8, 20]
