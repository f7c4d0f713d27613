"""What a file does not show is asked, all at once, and what was understood can be saved and given again."""

import io
import re
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from readings import first_reading

import bayesbed
from bayesbed import InputError
from bayesbed.core.notices import BayesbedWarning
from bayesbed.reading.description import Description
from bayesbed.reading.keywords import ReadingKeywords

DAYS = pd.date_range("2024-01-01", periods=60, name="date")
RNG = np.random.default_rng(0)
WIDE = pd.DataFrame(RNG.poisson([130, 12, 45], (60, 3)), DAYS, ["Elm", "Fir", "Oak"])
LONG = WIDE.melt(var_name="site", value_name="occupied", ignore_index=False).reset_index()


def text(table, title="", **how):
    return io.StringIO(title + table.to_csv(**{"index": False} | how))


def test_every_field_that_is_saved_is_a_keyword():
    assert set(Description.model_fields) - set(ReadingKeywords.__annotations__) == {"covariates", "parts"}


@pytest.mark.parametrize(
    "names", [["FLU_HOSP", "FLU_X", "FLU_Y"], ["krank", "neu", "schwer"], ["Hospitalised", "Ventilated", "ICU"]]
)
def test_columns_are_sites_only_on_evidence(names):
    with pytest.raises(InputError, match=r"value=.*sites_as_columns=True"):
        bayesbed.read(WIDE.set_axis(names, axis=1))
    assert bayesbed.read(WIDE.set_axis(names, axis=1).rename_axis(columns="ward"))["site"].nunique() == 3


def test_lines_of_measures_are_no_sites():
    wide = WIDE.set_axis(["Beds open", "Admissions", "Beds occupied"], axis=1)
    for table in (wide.T.rename_axis("Item"), wide.melt(var_name="Item", ignore_index=False)):
        with pytest.raises(InputError, match="Item=Beds occupied"):
            bayesbed.read(table)
        assert bayesbed.read(table, where="Item=Beds occupied")["occupied"].tolist() == WIDE["Oak"].tolist()


def test_a_column_that_never_moves_above_the_rest_is_no_site():
    with pytest.raises(InputError, match="value="):
        bayesbed.read(WIDE.assign(Plazas=200))


@pytest.mark.parametrize("name", ["name", "Surname", "patient name"])
def test_a_row_for_each_patient_and_day_is_refused_without_names(name):
    rows = [(DAYS[i + day], f"SECRET {i}", day + 1) for i in range(40) for day in range(3 + i % 9)]
    with pytest.raises(InputError, match="patients") as raised:
        bayesbed.read(pd.DataFrame(rows, columns=["date", name, "day of stay"]))
    assert "SECRET" not in str(raised.value)


def test_a_running_total_is_refused_until_confirmed():
    season = (LONG["date"] > DAYS[40]).rename("season")
    table = LONG.assign(occupied=LONG.groupby(["site", season])["occupied"].cumsum())
    with pytest.raises(InputError, match="running total"):
        bayesbed.read(table)
    assert len(bayesbed.read(table, unit="beds")) == len(table)


@pytest.mark.parametrize(
    ("title", "unit"), [("Occupancy rate", "percent"), ("Wards (%)", "percent"), ("Patients (target 85%)", "beds")]
)
def test_a_title_gives_the_unit(title, unit):
    assert first_reading(text(WIDE // 2 + 20, f"{title}\n\n", index=True), capacity=400).unit == unit


def test_a_title_of_counts_and_shares_is_a_question():
    with pytest.raises(InputError, match="Which unit"):
        first_reading(text(WIDE // 2, "Number and percentage of beds in use\n\n", index=True))


def test_all_questions_come_in_one_message_with_a_command_that_works(cli):
    Path("beds.csv").write_text("day;ward;site name;here;gone\n01/02/2024;A;a;1.234;1\n02/02/2024;A;a;1.250;2\n")
    code, _, said = cli("tidy", "beds.csv", "--keep-later")
    assert code == 2 and "4 questions" in said
    copied = shlex.split(re.search(r"`bayesbed (.*)`", said)[1])
    assert "--keep-later" in copied and cli(*copied, "--out", "tidy.csv")[0] == 0
    assert pd.read_csv("tidy.csv")["occupied"].tolist() == [1234, 1250]


def stays(days):
    rng = np.random.default_rng(0)
    came = DAYS[0] + pd.to_timedelta(np.sort(rng.integers(0, 1440 * 200, 1500)), "min")
    left = came + pd.to_timedelta(rng.integers(60, 1440 * 8, 1500), "min")
    table = pd.DataFrame({"spell": range(1500), "Ward": rng.choice(["A", "B"], 1500)})
    for name, times in (("Admission", came), ("Discharge", left)):
        table[f"{name} date"], table[f"{name} time"] = times.strftime("%d/%m/%Y"), times.strftime("%H:%M")
    return table[left < DAYS[0] + pd.Timedelta(days=3 * days)].to_csv(index=False)


def with_total_and_renaming(days):
    wide = WIDE.assign(**{"Åre + Co": WIDE.sum(axis=1), "Ash": WIDE["Oak"][30:], "Oak": WIDE["Oak"][:30]})
    table = wide[:days].melt(var_name="Trust", value_name="census", ignore_index=False).dropna()
    return (table.assign(census=table["census"] / 2, **{"total beds": 300})).to_csv(
        sep=";", decimal=",", date_format="%m/%d/%Y"
    )


EXPORTS = {
    "stays": stays,
    "totals": with_total_and_renaming,
    "sites across": lambda days: WIDE[:days].assign(Week=1, **{"Full %": 80}).to_csv(),
    "dates across": lambda days: WIDE[:days].assign(Total=WIDE.sum(axis=1)).T.rename_axis("Area").to_csv(),
    "weeks": lambda days: "Year,Week,beds\n" + "".join(f"2024,{i + 1},{i % 7}\n" for i in range(days - 10)),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_a_saved_description_leaves_nothing_to_guess(export, cli):
    for name, days in (("now.csv", 50), ("next.csv", 57)):
        Path(name).write_text(EXPORTS[export](days), encoding="utf-8")
    assert cli("tidy", "now.csv", "--save-config", "beds.toml")[0] == 0
    saved = Path("beds.toml").read_text(encoding="utf-8")
    assert all(block.startswith("# ") for block in saved.split("\n\n"))
    assert cli("tidy", "next.csv", "--config", "beds.toml")[0] == 0
    for name in ("now.csv", "next.csv"):
        pd.testing.assert_frame_equal(bayesbed.read(name, config="beds.toml"), bayesbed.read(name))
        assert first_reading(name, **tomllib.loads(saved)).reasons == {}


def test_a_configuration_serves_a_run_and_a_corrected_one_is_kept(cli):
    for name, days in (("now.csv", 50), ("next.csv", 57)):
        Path(name).write_text(with_total_and_renaming(days), encoding="utf-8")
    assert cli("tidy", "now.csv", "--save-config", "beds.toml")[0] == 0
    assert cli("fit", "now.csv", "--spec", "instant", "--config", "beds.toml")[0] == 0
    assert cli("forecast", "run", "next.csv", "--config", "beds.toml")[0] == 0
    assert cli("forecast", "run", "--config", "beds.toml")[0] == 0
    Path("shares.csv").write_text("date,Trust,census\n02/28/2024,Elm,85%\n")
    assert (
        "this data is in percent" in cli("forecast", "run", "shares.csv", "--config", "beds.toml", "--capacity", 9)[2]
    )
    Path("beds.toml").write_text("# mine")
    assert cli("tidy", "now.csv", "--save-config", "beds.toml")[0] == 2
    assert Path("beds.toml").read_text() == "# mine"


@pytest.mark.parametrize(
    "keywords",
    [
        {"sheet": 2},
        {"encoding": "cp1250"},
        {"query": "select 1"},
        {"weeks": "us"},
        {"year_starts": 7},
        {"census_at": "8:00"},
        {"flows": True},
    ]
    + [{name: True} for name in ("from_empty", "hourly", "closed_at_extract")],
    ids=str,
)
def test_an_option_that_cannot_apply_is_refused(keywords):
    with pytest.raises(InputError, match=f"{next(iter(keywords))}="):
        bayesbed.read(LONG, **keywords)


def test_rows_that_are_left_out_are_a_warning():
    with pytest.warns(BayesbedWarning, match="left out 1 bad row"):
        bayesbed.read(LONG.assign(occupied=LONG["occupied"].mask(LONG.index == 3, -1)), skip_bad_rows=True)


def test_labels_are_kept_for_filters_and_remarks_are_not():
    table = LONG.assign(area=LONG["site"].map({"Elm": "North", "Fir": "North", "Oak": "South"}), note="")
    table.loc[3, "note"] = "Mrs SECRET went home"
    assert first_reading(table).groups == {"area": {"Elm": "North", "Fir": "North", "Oak": "South"}}
