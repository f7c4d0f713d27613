"""A stay list is counted only where it is complete. The hospitals are simulated, so the true census is known."""

import numpy as np
import pandas as pd
import pytest
from readings import first_reading, next_reading, told

import bayesbed
from bayesbed import InputError
from bayesbed.reading.coarsen import coarsen

START = pd.Timestamp("2024-01-01")


def day(number):
    return START + pd.Timedelta(days=number)


def hospital(seed, daily=6.0, stay=6.0, wards=("Ash", "Oak")):
    """Every stay admitted from day -200 to day 300, with its eventual discharge."""
    rng = np.random.default_rng(seed)
    count = rng.poisson(500 * daily)
    admitted = (day(-200) + pd.to_timedelta(np.sort(rng.uniform(0, 500, count)), "D")).floor("min")
    lengths = pd.to_timedelta(rng.gamma(1.5, stay / 1.5, count), "D").ceil("min")
    columns = {"ward": rng.choice(wards, count), "admitted": admitted, "discharged": admitted + lengths}
    return pd.DataFrame({"id": np.arange(count), **columns})


def extract(stays, first, last):
    """Everyone who was in between two days, as known on the last."""
    listed = stays[(stays["discharged"] > day(first)) & (stays["admitted"] <= day(last))]
    return listed.assign(discharged=listed["discharged"].where(listed["discharged"] <= day(last)))


def truth(stays, rows):
    """The census for each row, by brute force."""
    times = rows["date"].to_numpy()[:, None]
    present = (stays["admitted"].to_numpy() <= times) & (stays["discharged"].to_numpy() > times)
    return (present & (stays["ward"].to_numpy(str) == rows["site"].to_numpy(str)[:, None])).sum(1)


def updated(reading, *extracts):
    rows = reading.rows
    for stays in extracts:
        newer = next_reading(stays, reading, rows).rows
        rows = newer.set_index(["site", "date"]).combine_first(rows.set_index(["site", "date"])).reset_index()
    return rows[reading.rows.columns]


@pytest.mark.parametrize("seed", range(12))
def test_any_slicing_gives_the_whole_lists_census(seed):
    rng = np.random.default_rng(seed)
    stays = hospital(seed, daily=rng.choice([1, 3, 10]), stay=rng.choice([2, 6, 20]))
    options = [{}, {"weekly": "peak"}, {"census_at": "8:00"}, {"hourly": True}][seed % 4]
    reading = first_reading(extract(stays, 0, 150), **options)
    rows = reading.rows
    for last in 150 + np.cumsum(rng.uniform(2, 15, 4)):
        known_until = (rows["date"].max() - START) / pd.Timedelta(days=1)
        newer = extract(stays, max(known_until - rng.choice([0, 0, 1.5, 20, 200]), 0), last)
        rows = updated(type(reading)(rows, "beds", reading.description), newer)
    whole = first_reading(extract(stays, 0, last), **options)
    since = max(rows["date"].min(), whole.rows["date"].min())
    ours, expected = (coarsen(own[own["date"] > since], whole.description) for own in (rows, whole.rows))
    pd.testing.assert_frame_equal(ours, expected, check_dtype=False)


@pytest.mark.parametrize("options", [{}, {"hourly": True}])
def test_counts_and_flows_are_true(options):
    stays = hospital(0)
    rows = first_reading(extract(stays, 0, 40), **options).rows
    np.testing.assert_array_equal(rows["occupied"], truth(stays, rows))
    assert (rows["date"].min() <= day(1), rows["date"].max() >= day(39)) == (True, True)
    ash = rows[rows["site"] == "Ash"]
    np.testing.assert_array_equal(ash["occupied"].diff()[1:], (ash["admissions"] - ash["discharges"])[1:])
    arrived = stays["admitted"].between(*ash["date"].iloc[[0, -1]], inclusive="right") & (stays["ward"] == "Ash")
    assert ash["admissions"][1:].sum() == arrived.sum()


def test_flows_are_shown_only_if_asked_for():
    stays = extract(hospital(0), 0, 30)
    assert list(bayesbed.read(stays).columns) == ["date", "site", "occupied"]
    assert list(bayesbed.read(stays, flows=True).columns[3:]) == ["admissions", "discharges"]
    assert list(bayesbed.read(stays, covariates=["admissions"]).columns[3:]) == ["admissions"]


@pytest.mark.parametrize("blank_slips", [0, 2])
def test_finished_stays_end_where_they_are_complete(blank_slips):
    stays = hospital(1, daily=12)
    finished = extract(stays, 0, 150).dropna().copy()
    finished.loc[finished.index[-blank_slips:][:blank_slips], "discharged"] = pd.NaT
    reading = first_reading(finished)
    last = reading.rows[reading.rows["date"] == reading.rows["date"].max()]
    assert day(110) < last["date"].max() < day(140)
    assert last["occupied"].sum() >= 0.95 * truth(stays, last).sum()
    assert "only finished stays" in told(reading)
    with pytest.raises(InputError, match="only finished stays"):
        first_reading(extract(stays, 0, 14).dropna())


def test_a_ward_of_long_stays_is_not_hidden_by_the_others():
    stays = pd.concat([hospital(2, 40, 1, ["Day"]), hospital(3, 0.5, 20, ["Long"])], ignore_index=True)
    rows = first_reading(extract(stays, 0, 280).dropna()).rows
    last = rows[rows["site"] == "Long"].tail(1)
    assert last["occupied"].item() >= truth(stays, last).item() - 1


def test_admissions_followed_to_their_end_are_complete():
    stays = hospital(4)
    followed = stays[(stays["discharged"] > day(0)) & (stays["admitted"] <= day(150))]
    rows = first_reading(followed).rows
    assert rows["date"].max() == day(149)
    np.testing.assert_array_equal(rows["occupied"], truth(stays, rows))


def test_a_list_of_admissions_starts_once_it_has_filled():
    stays = hospital(5)
    admissions = extract(stays, 0, 100).query("admitted >= @START")
    rows = first_reading(admissions).rows
    first = rows[rows["date"] == rows["date"].min()]
    assert first["occupied"].sum() >= 0.85 * truth(stays, first).sum()
    assert first_reading(admissions, from_empty=True).rows["date"].min() == day(1)
    with pytest.raises(InputError, match="from_empty="):
        first_reading(extract(stays, 0, 10).query("admitted >= @START"))


def test_recent_admissions_never_lower_the_runs_history():
    stays = hospital(6)
    reading = first_reading(extract(stays, 0, 150))
    newer = extract(stays, 0, 160)
    for since in (140, 149, 150, 152):
        with pytest.raises(InputError, match="whenever they were admitted"):
            updated(reading, newer[newer["admitted"] >= day(since)])
    rows = updated(reading, newer[newer["admitted"] >= day(90)])
    np.testing.assert_array_equal(rows["occupied"], truth(stays, rows))
    assert rows["date"].max() == day(159)


def test_current_patients_alone_are_no_history():
    current = extract(hospital(7), 150, 150)
    with pytest.raises(InputError, match="only current patients"):
        bayesbed.read(current)


def test_a_discharge_entered_late_revises_the_run():
    stays = hospital(8)
    earlier = extract(stays, 0, 150).copy()
    earlier.loc[earlier["discharged"].between(day(146), day(148)).idxmax(), "discharged"] = pd.NaT
    rows = updated(first_reading(earlier), extract(stays, 140, 160))
    np.testing.assert_array_equal(rows["occupied"], truth(stays, rows))


def test_a_ward_with_nobody_to_list_is_empty():
    stays = hospital(9)
    stays = stays[(stays["ward"] == "Ash") | (stays["discharged"] < day(140))]
    rows = updated(first_reading(extract(stays, 0, 150)), extract(stays, 148, 160))
    assert rows.groupby("site")["date"].max().tolist() == [day(159), day(159)]
    np.testing.assert_array_equal(rows["occupied"], truth(stays, rows))


@pytest.mark.parametrize("planned_stay", [pd.NaT, pd.Timedelta(days=2)])
@pytest.mark.parametrize("ahead", [[3], [1, 2, 4, 5, 7], [30, 60], [40_000]])
def test_bookings_add_no_days(ahead, planned_stay):
    stays = extract(hospital(10), 0, 100.6)
    booked = pd.DatetimeIndex([day(100.4 + days) for days in ahead]).floor("min")
    ends = booked + planned_stay if planned_stay is not pd.NaT else pd.NaT
    bookings = pd.DataFrame({"id": -1, "ward": "Ash", "admitted": booked, "discharged": ends})
    reading = first_reading(pd.concat([stays, bookings]))
    pd.testing.assert_frame_equal(reading.rows, first_reading(stays).rows)
    assert "booked" in told(reading)


@pytest.mark.parametrize("seed", range(4))
def test_one_ward_with_only_finished_stays_ends_where_it_is_complete(seed):
    stays = hospital(seed)

    def without_oaks_patients(listed):
        return listed[(listed["ward"] == "Ash") | listed["discharged"].notna()]

    alone = first_reading(without_oaks_patients(extract(stays, 0, 150))).rows
    later = updated(first_reading(extract(stays, 0, 143)), without_oaks_patients(extract(stays, 142, 150)))
    for rows in (alone, later):
        assert np.abs(rows["occupied"] - truth(stays, rows)).max() <= 1
        last = rows.groupby("site")["date"].max()
        assert day(110) < last["Oak"] < day(149) <= last["Ash"]


@pytest.mark.parametrize("closed", [100, 125, 135])
def test_a_ward_that_has_drained_is_counted_as_empty(closed):
    stays = hospital(0, stay=3, daily=12)
    stays = stays[(stays["ward"] == "Ash") | (stays["admitted"] < day(closed))]
    rows = first_reading(extract(stays, 0, 150)).rows
    assert rows.groupby("site")["date"].max().nunique() == 1 and (rows["occupied"] == truth(stays, rows)).all()


def assert_true_census(listed, stays, last=149, **keywords):
    rows = first_reading(listed, **keywords).rows
    np.testing.assert_array_equal(rows["occupied"], truth(stays, rows))
    assert rows["date"].max() >= day(last)


@pytest.mark.parametrize("blank_until_last", [False, True])
def test_the_episodes_of_a_spell_are_one_patient(blank_until_last):
    stays = hospital(0)
    listed = extract(stays, 0, 150)
    episodes = listed.loc[listed.index.repeat(1 + listed["id"] % 4)].rename(columns={"id": "spell no"})
    if blank_until_last:
        episodes["discharged"] = episodes["discharged"].mask(episodes.duplicated("spell no", keep="last"))
    assert_true_census(episodes.assign(episode_id=range(len(episodes))), stays)


def test_stays_that_were_never_closed_are_named():
    stays = hospital(0)
    listed = extract(stays, 0, 280).reset_index(drop=True)
    listed.loc[[100, 300], "discharged"] = pd.NaT
    with pytest.raises(InputError, match="row 101, 301 seem never closed"):
        first_reading(listed, from_empty=True)
    assert_true_census(listed, stays[~stays["id"].isin(listed["id"][[100, 300]])], longest_stay=60)


def test_patients_who_leave_at_the_extracts_time_are_still_in():
    stays = hospital(0)
    assert_true_census(extract(stays, 0, 150.4).fillna({"discharged": day(150.4)}), stays, last=150)


@pytest.mark.parametrize("seed", range(3))
def test_a_small_ward_with_only_finished_stays_gets_no_low_figure(seed):
    small = hospital(seed + 1, daily=0.5, stay=10, wards=["Small"]).eval("id = id + 10000")
    stays = pd.concat([hospital(0), small], ignore_index=True)
    listed = extract(stays, 0, 250)
    rows = first_reading(listed[(listed["ward"] != "Small") | listed["discharged"].notna()]).rows
    assert (truth(stays, rows) - rows["occupied"]).max() <= 1


def test_terse_headers_and_shifted_years():
    stays = hospital(0)
    listed = extract(stays, 0, 150)
    assert_true_census(listed.rename(columns={"admitted": "D.O.A", "discharged": "D.O.D"}), stays)
    with pytest.raises(InputError, match="admitted='von' discharged='bis'"):
        first_reading(listed.rename(columns={"admitted": "von", "discharged": "bis"}))
    for years in (90, 200):
        shifted = listed.assign(
            **{name: listed[name] + pd.DateOffset(years=years) for name in ("admitted", "discharged")}
        )
        with pytest.raises(InputError, match="shifted"):
            first_reading(shifted)


def test_bookings_and_planned_admissions_are_counted():
    stays = extract(hospital(0), 0, 100.6).assign(route=lambda rows: np.where(rows["id"] % 3, "urgent", "Elective"))
    booked = {"ward": "Ash", "admitted": day(110.4), "discharged": [day(113.5), day(113.5), pd.NaT], "id": [-1, -2, -3]}
    reading = first_reading(pd.concat([stays, pd.DataFrame(booked)]), planned="route=elective")
    assert reading.booked.fillna(-1).query("site == 'Ash'").to_numpy().tolist() == [
        [day(111), "Ash", 2, 3],
        [day(111), "Ash", 1, -1],
    ]
    rows = reading.rows[reading.rows["date"] > day(10)]
    elective = stays["admitted"][stays["route"] == "Elective"]
    assert rows["planned"].sum() == elective.between(day(10), day(100), inclusive="right").sum()
    counts = reading.rows[["date", "site", "occupied"]].assign(elective=2)
    assert set(bayesbed.read(counts, planned="elective", weekly="mean")["planned"].dropna()) == {14}
