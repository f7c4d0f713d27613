"""Every option of every command is obeyed or refused. All data is simulated.

Each is given a value that must matter. The command must then refuse it, or leave something other than it would have.
"""

import inspect
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

import bayesbed
from bayesbed.cli import app, main
from bayesbed.reading.keywords import ReadingKeywords

COMMANDS = typer.main.get_command(app).commands
ARGUMENTS = {
    "fit": ["beds.csv", "--out", "new"],
    "refit": ["run"],
    "forecast": ["run"],
    "forecast newer": ["run", "newer.csv"],
    "forecast data": ["beds.csv"],
    "report": ["run"],
    "plan": ["run", "--bed-cost", "1", "--shortfall-cost", "4"],
    "backtest": ["beds.csv", "--train-end", "2024-03-22"],
    "describe": ["beds.csv"],
    "tidy": ["beds.csv"],
    "retire": ["run", "Ash"],
    "rename": ["run", "Ash", "Oak"],
    "history": ["run"],
    "undo": ["run"],
    "diagnose": ["absent"],
    "compare": ["absent"],
}
VALUES = {
    **dict.fromkeys(("horizon", "seed", "block", "notice", "min_open", "every", "refit_every", "samples"), "3"),
    **dict.fromkeys(("alert", "cancelled"), "0.01"),
    **dict.fromkeys(("until", "train_end", "extract_date", "reference_date"), "2024-03-21"),
    "weekly": "peak",
    **dict.fromkeys(("bed_cost", "shortfall_cost", "mean_stay", "longest_stay", "alert_within", "year_starts"), "2"),
    "capacity": "33",
    "limit": "40",
    "threshold": "50",
    "holidays": "GB-ENG",
    "g": "1",
    "window": "2024-03-31..2024-04-01",
    "where": "site=Ash",
    "unit": "percent",
    "encoding": "utf-16",
    "weeks": "us",
    "week_ends": "friday",
    "missing": "30.5",
    "ignore": "Ash",
    "lacks": "earlier",
    "excel": "given.xlsx",
    "json": "given.json",
    "report": "given.html",
    "summary": "given.txt",
}
# These allow something that is otherwise refused, so they change nothing where nothing needs allowing.
PERMISSIONS = {"overwrite", "discard", "restart", "skip_bad_rows", "keep_later"}
# These say how to read a file that is ambiguous, or has several readings a day. The reader is tested on those.
CONVENTIONS = {"date_order", "decimal", "timezone", "daily", "census_at"}
ALREADY_SO = {("forecast newer", "accept"), ("forecast data", "keep"), ("report", "total")}
CASES = [
    (form, parameter)
    for form in ARGUMENTS
    for parameter in COMMANDS[form.split()[0]].params
    if parameter.param_type_name == "option"
    and parameter.name not in PERMISSIONS | CONVENTIONS
    and (form, parameter.name) not in ALREADY_SO
]


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """Runs a command in a new copy of one folder, and gives its exit code, what it printed and the files after it."""
    start = tmp_path_factory.mktemp("start")
    days = pd.date_range("2024-01-01", periods=92)
    counts = np.random.default_rng(0).poisson(30, 2 * len(days)) + 0.5
    table = pd.DataFrame({"date": days.append(days), "site": np.repeat(["Ash", "Elm"], len(days)), "occupied": counts})
    table = table.assign(capacity=34)
    table[table["date"] < days[-3]].to_csv(start / "beds.csv", index=False)
    table.assign(date=table["date"].dt.strftime("%d/%m/%Y")).to_csv(start / "newer.csv", index=False)
    spec = bayesbed.Spec.load("instant").changed({"pool.members": ["structural"], "horizon": 4})
    bayesbed.fit(start / "beds.csv", spec=spec, out=start / "run")
    known = {}

    def run(arguments, capsys, monkeypatch):
        if tuple(arguments) not in known:
            folder = shutil.copytree(start, tmp_path_factory.mktemp("trial") / "work")
            monkeypatch.chdir(folder)
            monkeypatch.setattr(
                bayesbed.Spec,
                "load",
                lambda source="default", load=bayesbed.Spec.load: (
                    spec if source in ("default", "instant") else load(source)
                ),
            )
            monkeypatch.setattr("bayesbed.outputs.findings.Findings.save", lambda self, out: Path(out).mkdir())
            with pytest.raises(SystemExit) as ended:
                main(arguments)
            files = {str(path): path.suffix in (".csv", ".html") and path.read_bytes() for path in Path().rglob("*")}
            files = {name.partition("issued/")[0]: content for name, content in files.items()}
            known[tuple(arguments)] = ended.value.code, capsys.readouterr().out, files
        return known[tuple(arguments)]

    return run


@pytest.mark.parametrize(("form", "parameter"), CASES, ids=lambda part: getattr(part, "name", part))
def test_an_option_is_obeyed_or_refused(outcome, capsys, monkeypatch, form, parameter):
    plain = [form.split()[0], *ARGUMENTS[form]]
    flag = (parameter.secondary_opts or parameter.opts)[0]
    words = [flag] if parameter.is_flag else [flag, VALUES.get(parameter.name, "given")]
    others = plain[: plain.index(flag)] + plain[plain.index(flag) + 2 :] if flag in plain else plain
    given = outcome([*others, *words], capsys, monkeypatch)
    assert given[0] == 2 or given != outcome(plain, capsys, monkeypatch)


def test_every_command_is_tried_and_every_option_is_a_keyword_in_python():
    assert {form.split()[0] for form in ARGUMENTS} == set(COMMANDS)
    functions = {"forecast": "issue", "report": "issue", "tidy": "read"}
    for name, command in COMMANDS.items():
        keywords = inspect.signature(getattr(bayesbed, functions.get(name, name))).parameters
        options = {parameter.name for parameter in command.params if parameter.param_type_name == "option"}
        assert options - {"config", *(("out", "overwrite") if name == "tidy" else ())} <= set(keywords), name
        assert not any(keyword.kind == keyword.VAR_KEYWORD for keyword in keywords.values())
    assert set(ReadingKeywords.__annotations__) <= set(inspect.signature(bayesbed.Run.forecast).parameters)


def test_a_configuration_gives_options_and_a_flag_wins(cli, saved):
    Path("morning.toml").write_text(f"run = '{saved}'\njson = 'risk.json'\nthreshold = [50, 60]\ntotal = true\n")
    assert cli("forecast", "--config", "morning.toml")[0] == 0
    assert json.loads(Path("risk.json").read_text())["thresholds"] == [50, 60]
    assert cli("forecast", "--config", "morning.toml", "--threshold", 70)[0] == 0
    risks = json.loads(Path("risk.json").read_text())
    assert risks["thresholds"] == [70] and "Total" in risks["groups"]
    assert bayesbed.issue(config="morning.toml", threshold=80).thresholds == (80,)
    Path("morning.toml").write_text("treshold = 50\n")
    assert "Did you mean --threshold" in cli("forecast", saved, "--config", "morning.toml")[2]
    with pytest.raises(bayesbed.InputError, match="Did you mean threshold="):
        bayesbed.issue(saved, config="morning.toml")
