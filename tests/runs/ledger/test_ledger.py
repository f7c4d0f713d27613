"""The data that a ledger holds, whatever way it arrived. Nothing is fitted here. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesbed
from bayesbed import InputError
from bayesbed.core.panel import Panel
from bayesbed.reading.cells.dates import last_moment
from bayesbed.reading.description import Description
from bayesbed.reading.read import read_first
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.updates.enter import back_to, with_capacity, with_data
from bayesbed.runs.updates.update import Update

DAYS = pd.date_range("2024-01-03", periods=130)
FITTED = 90


def simulate(seed=0, gaps=0.0, days=DAYS, levels=(("Ash", 80), ("Elm", 30), ("Fir", 6))):
    rng = np.random.default_rng(seed)
    parts = [
        pd.DataFrame({"date": days, "site": site, "occupied": rng.poisson(level, len(days)), "capacity": 2 * level})
        for site, level in levels
    ]
    table = pd.concat(parts, ignore_index=True).astype({"occupied": float, "capacity": float})
    return table[rng.random(len(table)) >= gaps]


def start(table, **options):
    reading = read_first(table, Description().given(**options))
    return Ledger.start(Panel.from_frame(reading.periods(), unit=reading.unit), reading)


def days(table, first, last):
    return table[table["date"].between(DAYS[first], DAYS[last])]


def update(ledger, table, accept=False, **options):
    return with_data(ledger, Update.among(table, options | {"accept": accept}), None, ()).ledger


def until(ledger, date):
    return back_to(ledger, last_moment(date, "until"), ()).ledger


def assert_same(ledger, other):
    assert (ledger.panel.start, len(ledger.panel)) == (other.panel.start, len(other.panel))
    pd.testing.assert_frame_equal(ledger.panel.to_frame(), other.panel.to_frame())


BEDS = simulate()
WEEK = days(BEDS, FITTED + 1, FITTED + 7)


@pytest.fixture(scope="module")
def ledger():
    return start(days(BEDS, 0, FITTED))


@st.composite
def slices(draw):
    """Spans that run from the fit to the last day, each reaching back over some days before it."""
    ends = sorted({*draw(st.lists(st.integers(FITTED + 1, len(DAYS) - 1), max_size=3)), len(DAYS) - 1})
    overlaps = st.sampled_from([0, 0, 1, 4, 11, FITTED])
    return [(after + 1 - draw(overlaps), end) for after, end in zip([FITTED, *ends], ends, strict=False)]


@pytest.mark.parametrize("options", [{}, {"weekly": "mean"}, {"weekly": "peak"}], ids=str)
@settings(max_examples=8)
@given(spans=slices(), seed=st.integers(0, 99), by_site=st.booleans())
def test_any_slicing_gives_the_panel_of_the_whole_file(options, spans, seed, by_site):
    table = simulate(seed, gaps=0.1)
    ledger = start(days(table, 0, FITTED), **options)
    for span in spans:
        part = days(table, *span)
        for _, rows in part.groupby(by_site & (part["site"] == "Elm")):
            ledger = update(ledger, rows)
    assert_same(ledger, start(table, **options))


HABITS = {
    "silent over the fit's end": lambda t: t[(t["site"] != "Elm") | ~t["date"].between(DAYS[44], DAYS[110])],
    "weekdays only": lambda t: t[t["date"].dt.day_of_week < 5],
    "weekends only later": lambda t: t[(t["date"].dt.day_of_week < 5) | (t["date"] > DAYS[100])],
    "weekends only early": lambda t: t[(t["date"].dt.day_of_week < 5) | (t["date"] < DAYS[20])],
    "daily, then weekly": lambda t: t[(t["date"].dt.day_of_week == 6) | (t["date"] < DAYS[89])],
    "weekly, then daily": lambda t: t[(t["date"].dt.day_of_week == 6) | (t["date"] > DAYS[88])],
}


@pytest.mark.parametrize("habit", HABITS)
def test_weeks_are_those_of_the_whole_file_however_sites_report(habit):
    table = HABITS[habit](simulate(gaps=0.05 * ("then" not in habit)))
    ledger = start(days(table, 0, FITTED), weekly="mean")
    for span in ((FITTED + 1, FITTED + 16), (FITTED + 10, len(DAYS) - 1)):
        ledger = update(ledger, days(table, *span))
    assert_same(ledger, start(table, weekly="mean"))


@pytest.mark.parametrize("options", [{}, {"daily": "peak"}, {"daily": "mean"}, {"census_at": "12:00"}], ids=str)
def test_hours_may_be_sliced_anywhere(options):
    hours = pd.date_range("2024-01-01", periods=24 * 30, freq="h")
    table = simulate(days=hours, gaps=0.02)
    ledger = start(table[table["date"] <= hours[24 * 25 + 7]], **options)
    for first, last in ((8, 8), (9, 24), (20, 61), (62, 119)):
        ledger = update(ledger, table[table["date"].between(hours[24 * 25 + first], hours[24 * 25 + last])])
    assert_same(ledger, start(table, **options))
    for date, last in (("2024-01-28", "2024-01-28 23:00"), ("2024-01-28 14:00", "2024-01-28 14:00")):
        assert_same(until(ledger, date), start(table[table["date"] <= last], **options))


@pytest.mark.parametrize("options", [{}, {"weekly": "peak"}], ids=str)
@settings(max_examples=6)
@given(spans=slices(), seed=st.integers(0, 99))
def test_any_slicing_of_a_stay_list_gives_the_census_of_the_whole(options, spans, seed):
    rng = np.random.default_rng(seed)
    admitted = DAYS[0] + pd.to_timedelta(np.sort(rng.integers(0, 24 * len(DAYS), 2500)), "h")
    discharged = admitted + pd.to_timedelta(1 + rng.exponential(120, 2500).astype(int), "h")
    stays = pd.DataFrame({"ward": rng.choice(["Ash", "Elm"], 2500), "admitted": admitted, "discharged": discharged})

    def extract(first, last):
        """Everyone who was in from the first day to the evening of the last."""
        taken = DAYS[last] + pd.Timedelta(hours=23)
        listed = stays[(stays["admitted"] <= taken) & (stays["discharged"] > DAYS[first] - pd.Timedelta(days=1))]
        return listed.assign(discharged=listed["discharged"].where(listed["discharged"] <= taken))

    ledger = fitted = start(extract(0, FITTED), **options)
    for span in spans:
        ledger = update(ledger, extract(*span))
    whole = extract(0, len(DAYS) - 1)
    assert_same(ledger, update(fitted, whole))
    np.testing.assert_array_equal(ledger.panel.values[:, -10:], start(whole, **options).panel.values[:, -10:])


@pytest.mark.parametrize("options", [{}, {"weekly": "mean"}], ids=str)
def test_a_whole_export_is_kept_as_only_what_is_new(options):
    ledger = start(days(BEDS, 0, FITTED), **options)
    export = days(BEDS, 0, FITTED + 7).copy()
    export.loc[5, "occupied"] += 9
    export.loc[6, "occupied"] = np.nan
    newer = update(ledger, export)
    entry = newer.entries[-1]
    assert (entry.added, entry.revised, len(newer.rows_of(1))) == (21, 1, 22)
    assert f"'Ash' on 2024-01-08, from {BEDS['occupied'][5]:g} to {export['occupied'][5]:g}" in entry.summary
    assert_same(newer, start(export.fillna({"occupied": BEDS["occupied"]}), **options))
    assert update(newer, export) is newer
    assert_same(newer.undone(), ledger)


def weekly_rows(total):
    return bayesbed.read(BEDS, weekly="mean").query("date > @DAYS[@FITTED]").eval(f"occupied = occupied * {total}")


def shifted(table, **offset):
    return table.assign(date=table["date"] + pd.DateOffset(**offset))


MISFITS = {
    "weekly totals": (weekly_rows(7), "run is daily, but this data is weekly"),
    "two weekly means": (weekly_rows(1).groupby("site").head(2), "run is daily, but this data is weekly"),
    "bed-hours": (WEEK.eval("occupied = occupied * 24"), "another scale"),
    "admissions": (WEEK.eval("occupied = occupied // 10"), "another scale"),
    "a rewritten history": (days(BEDS, 0, FITTED).eval("occupied = occupied // 3"), "rewrites the history"),
    "two wards swapped": (BEDS.replace({"Ash": "Elm", "Elm": "Ash"}), "rewrites the history of 'Ash', 'Elm'"),
    "foreign sites": (WEEK.assign(site="Other " + WEEK["site"]), "not the run's"),
    "one date astray": (pd.concat([WEEK, shifted(WEEK.tail(1), months=2)]), "mistyped"),
    "one site's date astray": (shifted(WEEK.head(1), months=2), "mistyped"),
    "the next day in another month": (shifted(WEEK.groupby("site").head(1), months=3), "mistyped"),
    "next year": (shifted(WEEK, years=1), "mistyped"),
    "ten years ago": (shifted(WEEK.head(1), years=-10), "mistyped"),
}


@pytest.mark.parametrize("name", MISFITS)
def test_a_misfit_is_refused_until_confirmed(ledger, name):
    table, cause = MISFITS[name]
    with pytest.raises(InputError, match=f"{cause}.*accept"):
        update(ledger, table)
    accepted = update(ledger, table, accept=True)
    assert len(accepted.entries) == 2
    assert_same(accepted.undone(), ledger)


FITS = {
    "a fortnight revised": days(BEDS, FITTED - 13, FITTED + 7).eval("occupied = occupied + 4"),
    "the whole history recounted": BEDS.eval("occupied = occupied * 1.02"),
    "three corrections": BEDS.iloc[[10, 17, 24]].eval("occupied = occupied + 20"),
    "a new ward with the others": pd.concat([WEEK, WEEK.head(7).assign(site="Oak")]),
    "a new ward alone, with its history": BEDS.head(FITTED).assign(site="Oak"),
    "a surge everywhere": WEEK.assign(occupied=WEEK["occupied"] * np.tile(1.4 ** np.arange(1, 8), 3)),
    "one ward overrun": WEEK.assign(occupied=WEEK["occupied"].where(WEEK["site"] != "Elm", 200)),
    "one startling value": WEEK.head(1).eval("occupied = occupied * 10"),
    "closure": WEEK.assign(occupied=0.0),
    "the first day back": shifted(days(BEDS, FITTED, FITTED), months=6),
}


@pytest.mark.parametrize("name", FITS)
def test_an_ordinary_update_passes(ledger, name):
    rows = FITS[name]
    np.testing.assert_allclose(update(ledger, rows).panel.at(rows)["occupied"], rows["occupied"])


def test_another_unit_is_converted_or_refused(ledger):
    shares = BEDS.eval("occupied = occupied / capacity").drop(columns="capacity")
    percent = start(days(shares, 0, FITTED).eval("occupied = 100 * occupied"), unit="percent")
    np.testing.assert_allclose(update(percent, shares, unit="fraction").panel.values.ravel(), 100 * shares["occupied"])
    for run, rows in ((ledger, days(shares, FITTED + 1, FITTED + 7)), (percent, WEEK)):
        with pytest.raises(InputError, match="unit"):
            update(run, rows)
        assert update(run, rows, accept=True).panel.at(rows)["occupied"].equals(rows["occupied"])


def test_periods_are_made_in_one_way_only(ledger):
    with pytest.raises(InputError, match=r"run is daily, so it cannot take (--)?weekly"):
        update(ledger, BEDS, weekly="mean", accept=True)
    weekly = start(days(BEDS, 0, FITTED), weekly="mean")
    with pytest.raises(InputError, match=r"fitted with .*weekly.*mean"):
        update(weekly, BEDS, weekly="peak")
    with pytest.raises(InputError, match="from finer reports"):
        update(weekly, bayesbed.read(BEDS, weekly="peak"))


def test_a_run_of_weekly_figures_takes_days_only_when_told_how():
    ledger = start(bayesbed.read(days(BEDS, 0, FITTED), weekly="mean"))
    with pytest.raises(InputError, match=r"Add .*weekly.*mean"):
        update(ledger, BEDS)
    ledger = update(ledger, days(BEDS, FITTED - 4, FITTED + 9), weekly="mean")
    assert_same(update(ledger, days(BEDS, FITTED + 10, len(DAYS) - 1)), start(BEDS, weekly="mean"))
    assert update(ledger, days(BEDS, 16, 18)) is ledger  # three days of a week that it has only as one figure


@pytest.mark.parametrize("options", [{}, {"weekly": "mean"}], ids=str)
def test_going_back_to_a_date_takes_back_capacity_and_sites(options):
    ledger = start(days(BEDS, 0, FITTED), **options)
    wrong = pd.concat([days(BEDS, FITTED - 3, FITTED + 14), WEEK.head(7).assign(site="Oak")]).assign(capacity=999)
    assert_same(until(update(ledger, wrong), DAYS[FITTED]), ledger)
    midway = until(update(ledger, BEDS), DAYS[FITTED + 10])
    assert_same(midway, start(days(BEDS, 0, FITTED + 10), **options))
    assert_same(update(midway, BEDS), start(BEDS, **options))
    assert_same(midway.undone(), start(BEDS, **options))


def test_going_back_keeps_a_closure_that_was_planned_by_then(ledger):
    planned = update(ledger, WEEK.iloc[[3]].assign(occupied=np.nan, capacity=10))
    assert_same(until(update(planned, WEEK), DAYS[FITTED]), planned)


def test_a_number_of_beds_applies_from_the_latest_report(ledger):
    assert with_capacity(ledger, Update.among(None, {"capacity": "90"})).ledger.panel.latest("capacity").tolist() == [
        90,
        90,
        90,
    ]
    one = with_capacity(ledger, Update.among(None, {"capacity": 90, "where": ["site=Elm"]})).ledger
    assert one.panel.latest("capacity").tolist() == [160, 90, 12]
    assert one.entries[-1].summary == "set the capacity of 'Elm' to 90 (was 60)"
