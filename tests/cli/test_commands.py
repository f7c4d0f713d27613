"""The command line, as an analyst uses it."""

import json
import subprocess
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import bayesbed


def test_help_imports_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bayesbed", "--help"], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "backtest" in done.stdout and "typer" in imported
    assert not imported & {"jax", "pymc", "pandas", "numpy"}


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (None, [], "no such file"),
        (lambda table: table.drop(columns="occupied"), [], "No column holds occupancy"),
        (lambda table: table.astype({"occupied": object}).replace(40, "forty"), [], "'forty' is not a number"),
        (lambda table: table.replace(40, -4), [], "negative"),
        (lambda table: table.head(7), [], "too short"),
        (lambda table: table, ["--horizon", "0"], "horizon = 0"),
        (lambda table: table, ["--g", "lots"], "average.g = 'lots'"),
        (lambda table: table, ["--meta", "pymc", "--g", "eb"], "cannot be sampled"),
        (lambda table: table, ["--set", "search.unit=[3]"], "unknown key 'search.unit'"),
        (lambda table: table, ["--spec", "nightly"], "no specification 'nightly'"),
    ],
)
def test_a_mistake_exits_2_before_any_training(cli, early, change, arguments, message):
    if change:
        change(early).to_csv("beds.csv", index=False)
    code, _, errors = cli("fit", "beds.csv", *arguments)
    assert code == 2 and message in errors
    assert "Training" not in errors and errors.count("Error") == 1
    assert not list(Path().glob("run*"))


def test_fit_without_data_says_that_it_is_simulated(cli, small_file):
    code, output, errors = cli("fit", "--spec", small_file, "--set", "networks.kinds=[tdnn]", "--g", "2.5")
    assert code == 0 and "built-in simulated example" in errors
    assert all(word in output for word in ("Weights", "last-value", "Forecast from", "(simulated"))
    assert bayesbed.load("run").spec.average.g == 2.5


def test_three_weeks_with_an_untidy_export(cli, wards, small_file):
    export = wards.rename(columns={"date": "Tag", "site": "Station", "occupied": "Belegt", "capacity": "Betten"})
    export = export.assign(Frei=1, Art="ITS")

    def write(first, last):
        rows = export[export["Tag"].between(first, last)]
        rows.to_csv("export.csv", sep=";", index=False, date_format="%d/%m/%Y", encoding="cp1252")

    write("2023-01-01", "2023-11-30")
    columns = ["--site", "Station", "--value", "Belegt", "--capacity", "Betten", "--where", "Art=ITS"]
    assert cli("fit", "export.csv", "--spec", small_file, *columns)[0] == cli("forecast", "run")[0] == 0
    for first, last in (("2023-12-01", "2023-12-03"), ("2023-12-04", "2023-12-06")):
        write(first, last)  # only the new rows, with dates that could be read both ways
        code, output, _ = cli("forecast", "run", "export.csv", "--out", "forecast.csv")
        assert code == 0 and "Track record" in output
    expected = bayesbed.load("run").forecast(wards[wards["date"] <= "2023-12-06"]).to_frame()
    assert pd.read_csv("forecast.csv")["value"].tolist() == expected["value"].tolist()
    assert bayesbed.issue("run").track_record.groupby("origin").size().tolist() == [12, 9]


def test_alerts_and_json(cli, saved):
    assert cli("forecast", saved, "--alert", 0.9)[0] == 0
    code, output, _ = cli("forecast", saved, "--capacity", 15, "--alert", 0.9, "--json", "-", "--no-keep")
    risks = json.loads(output)
    assert code == 3 and risks["alerts"] == ["North ICU (simulated)", "South ICU (simulated)"]
    assert len(risks["sites"][0]["above_92_by_period"]) == len(risks["dates"]) == 4
    assert cli("forecast", saved, "--alert", 0.9)[0] == 0
    assert cli("forecast", saved, "--threshold", 0.9)[0] == cli("forecast", saved, "--alert", 20)[0] == 2


def test_exports_keep_names_as_text(cli, saved, wards):
    names = {
        "North ICU (simulated)": "=1+1",
        "South ICU (simulated)": "[/bold]<script>",
        "Rural ICU (simulated)": "007",
    }
    wards.assign(site=wards["site"].map(names)).to_csv("new.csv", index=False)
    outputs = ["--out", "q.csv", "--excel", "f.xlsx", "--paths", "p.csv", "--hubverse", "h.csv"]
    code, output, _ = cli("forecast", saved, "new.csv", "--accept", *outputs)
    assert code == 0 and "[/bold]<script>" in output
    cells = [cell for cell in openpyxl.load_workbook("f.xlsx")["Risk"]["A"] if cell.value in names.values()]
    assert [cell.data_type for cell in cells] == ["s"] * 3
    assert all("\n'=1+1," in Path(name).read_text() for name in ("q.csv", "p.csv"))
    header = "reference_date,target,horizon,target_end_date,location,output_type,output_type_id,value\n"
    assert Path("h.csv").read_text().startswith(header)
    assert cli("tidy", "new.csv", "--out", "tidy.csv")[0] == 0
    pd.testing.assert_frame_equal(bayesbed.read("tidy.csv"), bayesbed.read("new.csv"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
@pytest.mark.parametrize(("sites", "years", "message"), [(5000, (1930, 2024), "limit is"), (1, (2024, 9024), "year")])
def test_data_past_the_limits_is_refused_under_a_cap(tmp_path, sites, years, message):
    rows = (f"{year}-01-0{day},{site},5\n" for year in years for day in (1, 2, 3) for site in range(sites))
    (tmp_path / "beds.csv").write_text("date,site,occupied\n" + "".join(rows))
    capped = 'ulimit -d 1300000 -t 60; OPENBLAS_NUM_THREADS=1 exec "$0" -m bayesbed fit beds.csv'
    done = subprocess.run(["bash", "-c", capped, sys.executable], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and message in done.stderr
