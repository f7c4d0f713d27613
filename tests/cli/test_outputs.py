"""No output destroys data or a part of a run, whichever command or function writes it."""

import os
import shutil
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import bayesbed
from bayesbed import InputError
from bayesbed.core.files import replacing, write_table
from bayesbed.outputs.findings import Findings

EXPORTS = ["--out", "q.csv", "--excel", "f.xlsx", "--paths", "p.csv", "--hubverse", "h.csv", "--json", "r.json"]
DATA_FILES = {
    "tidy.csv": lambda beds, name: beds.to_csv(name, index=False),
    "like-an-export.csv": lambda beds, name: beds.rename(columns={"occupied": "value"}).to_csv(name, index=False),
    "needs-options.txt": lambda beds, name: beds.set_axis(list("abcd"), axis=1).to_csv(name, sep="|"),
    "utf-16.csv": lambda beds, name: beds.to_csv(name, encoding="utf-16"),
    "old-mac.csv": lambda beds, name: beds.to_csv(name, lineterminator="\r"),
    "beds.csv.gz": lambda beds, name: beds.to_csv(name),
    "beds.xlsx": lambda beds, name: beds.to_excel(name, sheet_name="Forecast"),
    "beds.parquet": lambda beds, name: beds.to_parquet(name),
}


@pytest.mark.parametrize("name", DATA_FILES)
def test_no_writer_replaces_data(cli, saved, run, wards, name):
    DATA_FILES[name](wards.head(60), name)
    wards.tail(20).to_csv("week.csv", index=False)
    before = Path(name).read_bytes()
    for command in (["forecast", saved], ["report", saved], ["tidy", "week.csv"]):
        code, _, errors = cli(*command, "--out", name)
        assert code == 2 and ("holds data" in errors or (command[0] == "tidy" and "its name says" in errors))
    with pytest.raises(InputError, match=r"holds data|its name says"):
        write_table(Path(name), run.forecast().to_frame())
    assert Path(name).read_bytes() == before
    assert not list(Path().glob(".*part*"))


def test_python_writers_are_guarded_too(run, saved, early, tmp_path):
    early.to_csv(tmp_path / "scores.csv", index=False)
    findings = Findings({"scores": pd.DataFrame({"site": ["Elm"], "count": [3]})}, {}, {}, [], False)
    with pytest.raises(InputError, match="holds data"):
        bayesbed.write_report(run, tmp_path / "scores.csv")
    with pytest.raises(InputError, match="holds data"):
        findings.save(tmp_path)
    with pytest.raises(InputError, match="part of the run"):
        findings.save(saved / "tables")


@pytest.mark.parametrize("part", ["run.json", "arrays.npz", "journal.npz", "tables/scores.csv"])
def test_no_output_lands_in_any_run(cli, saved, early, part):
    early.to_csv("beds.csv", index=False)
    shutil.copytree(saved, "other")
    Path("link").symlink_to("other")
    for command in (["forecast", saved], ["tidy", "beds.csv", "--overwrite"]):
        for folder in ("other", "link"):
            code, _, errors = cli(*command, "--out", f"{folder}/{part}")
            assert code == 2 and "part of the run" in errors
    assert cli("backtest", "beds.csv", "--train-end", "2023-11-01", "--out", "other/tables")[0] == 2


def test_a_result_replaces_an_earlier_one(cli, saved, tmp_path):
    Path("q.csv").touch()
    for count in (1, 2):
        assert cli("forecast", saved, *EXPORTS)[0] == cli("report", saved, "--out", saved / "report.html")[0] == 0
        table = pd.DataFrame({"site": ["Elm"], "count": [count], "mean": [2.5], f"new {count}": [0]})
        Findings({"statistics": table}, {}, {}, ["One lag.", "About 7 days."], True).save("found")
        with replacing(tmp_path / "paths.parquet") as draft:
            pd.read_csv("p.csv").to_parquet(draft)
    assert pd.read_csv("found/statistics.csv")["count"].tolist() == [2]


def test_a_workbook_of_ours_with_a_sheet_of_theirs_stays(cli, saved):
    assert cli("forecast", saved, "--excel", "f.xlsx")[0] == 0
    book = openpyxl.load_workbook("f.xlsx")
    book.create_sheet("Counts")
    book.save("f.xlsx")
    assert cli("forecast", saved, "--excel", "f.xlsx")[0] == 2


def test_tidy_data_is_replaced_only_by_more_of_it_or_on_request(cli, wards, early):
    early.to_csv("early.csv", index=False)
    wards.to_csv("longer.csv", index=False)
    for name in ("early.csv", "early.csv", "longer.csv"):
        assert cli("tidy", name, "--out", "tidy.csv")[0] == 0
    code, _, errors = cli("tidy", "early.csv", "--out", "tidy.csv")
    assert code == 2 and "--overwrite" in errors and len(pd.read_csv("tidy.csv")) == len(wards)
    assert cli("tidy", "early.csv", "--out", "tidy.csv", "--overwrite")[0] == 0
    assert cli("tidy", "early.csv", "--out", "./early.csv", "--overwrite")[0] == 2


@pytest.mark.skipif(os.name != "posix" or os.geteuid() == 0, reason="needs permissions that bind")
@pytest.mark.parametrize("mode", [0o555, 0o000])
def test_a_folder_without_permission_gives_a_message(cli, saved, early, mode):
    early.to_csv("beds.csv", index=False)
    Path("shut").mkdir(mode)
    backtest = ["backtest", "beds.csv", "--train-end", "2023-11-01"]
    for command in (["forecast", saved], ["tidy", "beds.csv"], ["describe", "beds.csv"], ["fit", "beds.csv"], backtest):
        code, _, errors = cli(*command, "--out", "shut/out")
        assert code == 2 and "Permission denied" in errors and "Training" not in errors
    Path("shut").chmod(0o755)


def test_one_time_of_day_shows_in_every_date(tmp_path):
    origin = pd.Timestamp("2024-01-01")
    write_table(tmp_path / "hours.csv", pd.DataFrame({"origin": [origin], "date": [origin + pd.Timedelta(hours=1)]}))
    assert (tmp_path / "hours.csv").read_text() == "origin,date\n2024-01-01 00:00,2024-01-01 01:00\n"


OTHER_FILES = {
    "tasks.json": '{"rounds": []}',
    "notes.html": "<!doctype html><html><title>Minutes</title></html>",
    "list.csv": "ward,sister\nElm,on leave\n",
    "annotated.csv": "site,origin,date,horizon,quantile,value,comment\n",
    "one-line.csv": "Ask about the winter ward.",
}


@pytest.mark.parametrize("name", OTHER_FILES)
def test_only_our_own_results_are_replaced(cli, saved, name):
    Path(name).write_text(OTHER_FILES[name])
    assert cli("forecast", saved, "--out", name)[0] == 2
    assert Path(name).read_text() == OTHER_FILES[name]


def test_a_folder_of_results_leaves_the_users_files_of_the_same_names(cli, early):
    early.to_csv("beds.csv", index=False)
    Path("mine").mkdir()
    for name in ("notes.csv", "index.html"):
        Path("mine", name).write_text("mine")
    assert cli("describe", "beds.csv", "--out", "mine")[0] == 2
    assert cli("backtest", "beds.csv", "--train-end", "2023-11-01", "--out", "mine")[0] == 2
    assert [path.read_text() for path in Path("mine").iterdir()] == ["mine", "mine"]


def test_a_file_is_in_the_format_that_its_name_says(cli, saved, capsys):
    for _ in range(2):
        names = ["--out", "q.parquet", "--paths", "p.parquet", "--hubverse", "h.parquet", "--samples", 2]
        assert cli("forecast", saved, *names)[0] == 0
    assert cli("forecast", saved, "--out", "q.csv")[0] == 0
    assert pd.read_parquet("q.parquet")["value"].tolist() == pd.read_csv("q.csv")["value"].tolist()
    assert set(pd.read_parquet("h.parquet")["output_type"]) == {"quantile", "sample"}
    for flag, name in (("--json", "r.csv"), ("--excel", "f.xls"), ("--paths", "p.xlsx"), ("--report", "r.pdf")):
        assert "its name says" in cli("forecast", saved, flag, name)[2] and not Path(name).exists()
    bayesbed.issue(saved, json="-")
    assert capsys.readouterr().out.startswith("{") and not Path("-").exists()


def test_too_many_paths_are_refused_before_any_work(cli, saved):
    assert "10000" in cli("forecast", saved, "--hubverse", "h.csv", "--samples", 10**8)[2]
    assert "10,000" in cli("backtest", "absent.csv", "--train-end", "2023-11-01", "--paths", 10**8)[2]
    with pytest.raises(InputError, match="10,000"):
        bayesbed.load(saved).forecast().paths(10**8)
