import numpy as np
import pandas as pd
import pytest

import bayesbed


@pytest.fixture
def stays():
    rng = np.random.default_rng(0)
    admitted = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 24 * 90, 900)), "h")
    discharged = pd.Series(admitted + pd.to_timedelta(rng.integers(0, 200, 900), "h"))
    columns = {"Admitted": admitted, "Discharged": discharged.where(discharged < admitted.max())}
    return pd.DataFrame(
        {"Patient ID": [f"SECRET{i}" for i in range(900)], **columns, "Ward": rng.choice(["A", "B"], 900)}
    )


@pytest.mark.parametrize(
    ("extracted", "last"), [("2024-03-20 06:00", 19), ("2024-03-20 09:00", 20), (pd.Timestamp("2024-03-20"), 20)]
)
def test_no_census_is_taken_after_the_extract(stays, extracted, last):
    assert bayesbed.read(stays, census_at="8:00", extract_date=extracted)["date"].max().day == last


def test_the_census_counts_who_is_in_a_bed(stays):
    table = bayesbed.read(pd.concat([stays, stays.head(5)]), census_at="8:00", extract_date="2024-04-02")
    assert table["date"].max() == pd.Timestamp("2024-04-02")
    for row in table.itertuples():
        now = row.date + pd.Timedelta(hours=8)
        assert (
            row.occupied
            == ((stays["Ward"] == row.site) & (stays["Admitted"] <= now) & ~(stays["Discharged"] <= now)).sum()
        )


def test_mistakes_are_reported_by_row_and_name_no_patient(stays, tmp_path):
    stays.loc[4, "Discharged"] = pd.Timestamp("2023-01-01")
    stays.to_csv(tmp_path / "stays.csv", index=False)
    stays.drop(4).to_csv(tmp_path / "right.csv", index=False)
    for name, options, message in [
        ("stays.csv", {}, "row 6, the discharge is before the admission"),
        ("right.csv", {"site": "Patient ID"}, "looks like patients"),
        ("right.csv", {"admitted": "Patient ID", "discharged": "Discharged"}, "not a date"),
        ("right.csv", {"where": "Patient ID=x"}, "No row has"),
    ]:
        with pytest.raises(bayesbed.InputError, match=message) as raised:
            bayesbed.read(tmp_path / name, **options)
        assert "SECRET" not in str(raised.value)


def test_no_identifier_reaches_a_run_a_report_or_the_log(stays, cli, small_file, tmp_path):
    stays.to_csv("stays.csv", index=False)
    results = [cli("fit", "stays.csv", "--spec", small_file), cli("report", "run", "--out", "run/report.html")]
    assert [result[0] for result in results] == [0, 0]
    assert "SECRET" not in str(results)
    for file in (path for path in (tmp_path / "run").rglob("*") if path.is_file()):
        assert not any("SECRET".encode(code) in file.read_bytes() for code in ("utf-8", "utf-32-le"))


def test_other_ways_to_export_the_same_stays(stays):
    expected, (admitted, discharged) = bayesbed.read(stays), (stays[name].dt for name in ("Admitted", "Discharged"))
    apart = {"Admission date": admitted.strftime("%d/%m/%Y"), "Admission time": admitted.strftime("%H:%M")}
    apart |= {"Discharge date": discharged.strftime("%d/%m/%Y"), "Discharge time": discharged.strftime("%H%M")}
    for table in (
        pd.DataFrame({**apart, "WardName": stays["Ward"], "Hospital number": stays["Patient ID"]}),
        stays.assign(Discharged=discharged.strftime("%Y-%m-%d %H:%M").fillna("9999-12-31")),
        stays.assign(**{"Expected discharge": stays["Admitted"]}),
    ):
        pd.testing.assert_frame_equal(bayesbed.read(table), expected)


def test_an_unclear_list_or_a_mistyped_admission_is_a_question(stays):
    with pytest.raises(bayesbed.InputError, match="admitted= and discharged= from 'start', 'end'"):
        bayesbed.read(stays.rename(columns={"Admitted": "start", "Discharged": "end"}), date="start")
    stays.loc[899, ["Admitted", "Discharged"]] = pd.Timestamp("2025-03-30"), pd.NaT
    with pytest.raises(bayesbed.InputError, match=r"row 900.*after all others"):
        bayesbed.read(stays.assign(Discharged=stays["Admitted"]))


def test_times_beside_named_date_columns(stays):
    table = {"Ward": stays["Ward"]}
    for name, times in (("Start", stays["Admitted"].dt), ("End", stays["Discharged"].dt)):
        table |= {f"{name}Date": times.strftime("%Y-%m-%d"), f"{name}Time": times.strftime("%H:%M")}
    counts = bayesbed.read(pd.DataFrame(table), admitted="StartDate", discharged="EndDate")
    pd.testing.assert_frame_equal(counts, bayesbed.read(stays))


@pytest.mark.parametrize("name", ["discharge_location", "AdmissionLocation", "Referring hospital", "Community"])
def test_where_patients_come_from_or_go_is_no_ward(stays, name):
    assert set(bayesbed.read(stays.rename(columns={"Ward": name}))["site"]) == {"hospital"}


def test_discharges_by_date_and_serial_dates(stays):
    stays = stays.assign(Discharged=stays["Discharged"] + pd.Timedelta(minutes=1))
    serial = {
        name: (stays[name] - pd.Timestamp("1899-12-30")).dt.total_seconds() / 86400 for name in stays.columns[1:3]
    }
    for table in (stays.assign(Discharged=stays["Discharged"].dt.date), stays.assign(**serial)):
        pd.testing.assert_frame_equal(bayesbed.read(table), bayesbed.read(stays))


def test_an_hourly_census_through_the_clock_changes():
    times = {
        "admitted": ["2024-03-30T22:30Z", "2024-10-27T00:50Z", "2024-10-27T03:00Z"],
        "discharged": [None, "2024-10-27T01:10Z", None],  # on the wall clock, the second leaves before arriving
    }
    counts = bayesbed.read(pd.DataFrame(times), hourly=True, timezone="Europe/London").set_index("date")["occupied"]
    assert counts.index[:3].hour.tolist() == [23, 0, 2]
    assert counts["2024-10-27"].tolist() == [1, 1, 1, 2]
