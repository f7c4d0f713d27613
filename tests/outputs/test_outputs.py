"""Hubs' files, workbooks and notebooks."""

import inspect
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
import typer

import bayesbed
from bayesbed.cli import app, options

SATURDAYS = pd.date_range("2024-01-06", periods=60, freq="W-SAT")
TARGET = "wk inc flu hosp"


@pytest.fixture(scope="module")
def weekly(quick):
    counts = np.random.default_rng(0).poisson([[90], [300]], (2, 60)).ravel() + 0.5
    table = pd.DataFrame({"date": np.tile(SATURDAYS, 2), "site": np.repeat(["01", "06"], 60), "occupied": counts})
    return quick(table, horizon=6).forecast()


@pytest.fixture
def tasks(tmp_path):
    """Shaped like FluSight's."""
    saturdays = [str(day.date()) for day in pd.date_range("2025-01-04", periods=20, freq="W-SAT")]
    ids = {
        "reference_date": {"required": None, "optional": saturdays},
        "target": {"required": None, "optional": [TARGET]},
        "horizon": {"required": None, "optional": [-1, 0, 1, 2, 3]},
        "location": {"required": None, "optional": ["US", "01", "06"]},
        "target_end_date": {"required": None, "optional": saturdays},
    }
    value = {"type": "integer", "minimum": 0}
    outputs = {
        "quantile": {"output_type_id": {"required": [0.01, 0.33, 0.5, 0.99]}, "is_required": True, "value": value},
        "sample": {"output_type_id_params": {"min_samples_per_task": 100, "max_samples_per_task": 100}, "value": value},
    }
    (tmp_path / "tasks.json").write_text(
        json.dumps({"rounds": [{"model_tasks": [{"task_ids": ids, "output_type": outputs}]}]})
    )
    return tmp_path / "tasks.json"


def test_a_hubs_file_has_its_horizons_levels_and_samples(weekly, tasks):
    table = weekly.hubverse(reference_date="2025-03-01", samples=100, tasks=tasks)
    assert list(table)[:5] == ["reference_date", "target", "horizon", "location", "target_end_date"]
    assert (
        set(table["horizon"]) == {0, 1, 2, 3} and set(table["target"]) == {TARGET} and (table["value"] % 1 == 0).all()
    )
    assert (table["target_end_date"] == table["reference_date"] + pd.to_timedelta(7 * table["horizon"], "D")).all()
    assert table.groupby("output_type").size().to_dict() == {"quantile": 2 * 4 * 4, "sample": 2 * 4 * 100}
    assert list(weekly.hubverse()["horizon"].unique()) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"reference_date": "2025-03-02"}, "no reference_date '2025-03-02'"),
        ({"reference_date": "02/01/2025"}, "not a clear date"),
        ({"reference_date": "next sat"}, "not a clear date"),
        ({"reference_date": 20250301}, "not a clear date"),
        ({"target": "beds"}, "Choose --target from 'wk inc flu hosp'"),
        ({"samples": 5}, "takes 100 to 100 samples"),
    ],
)
def test_what_the_hub_would_reject_is_refused(weekly, tasks, given, message):
    with pytest.raises(bayesbed.InputError, match=message):
        weekly.hubverse(tasks=tasks, **given)


def test_fractions_are_shown_as_percentages(quick, steady, cli):
    quick(steady.assign(occupied=steady["occupied"] / 250), unit="fraction", out="run")
    code, output, _ = cli("forecast", "run", "--excel", "book.xlsx")
    latest = steady["occupied"].iloc[-1] / 2.5
    assert code == 0 and "in percent" in output and (f"{latest:.0f}" in output or f"{latest:.1f}" in output)
    sheet = openpyxl.load_workbook("book.xlsx")["Forecast"]
    formats = {head.value: cell.number_format for head, cell in zip(sheet[1], sheet[2], strict=True)}
    assert (formats["median"], formats["full"], formats["horizon"]) == ("0.0%", "0%", "General")


def test_in_a_notebook(quick, steady):
    run = quick(steady.assign(site=steady["site"].str.replace("Ash", "<b>$Ash$")), until="2023-06-30")
    forecast = run.forecast()
    assert forecast.origin == pd.Timestamp("2023-06-30")
    assert "&lt;b&gt;" in forecast._repr_html_() and "structural" in run._repr_html_() and len(repr(forecast)) < 100
    draws = forecast.to_xarray()
    np.testing.assert_allclose(draws.median("draw").values.ravel(), forecast.summary()["median"], rtol=1e-3)
    assert draws.dims == ("site", "date", "draw") and list(draws["date"].values) == list(forecast.dates.values)
    figure = run.plot()
    assert [axes.get_title() for axes in figure.axes] == list(forecast.sites)
    np.testing.assert_allclose(figure.axes[1].lines[1].get_ydata(), draws.median("draw")[1], rtol=1e-3)


def test_every_option_of_a_command_is_a_keyword_in_python():
    from bayesbed.planning.questions import Questions
    from bayesbed.reading.description import Description
    from bayesbed.runs.prepare import SHORTCUTS
    from bayesbed.runs.publish import Outputs

    fitting = {*SHORTCUTS, "until", "set"}
    issuing = {
        *Outputs.__annotations__,
        *Questions.__annotations__,
        *options.ARRANGING,
        "accept",
        "until",
        *options.UNTRAINED,
    }
    further = {"fit": fitting, "refit": fitting, "backtest": fitting, "forecast": issuing, "report": issuing}
    further["tidy"] = {"out", "overwrite"}  # `read` returns the table, for the caller to save
    for name, command in typer.main.get_command(app).commands.items():
        function = getattr(bayesbed, {"forecast": "issue", "report": "issue", "tidy": "read"}.get(name, name))
        keywords = {*inspect.signature(function).parameters, *further.get(name, ()), *Description.model_fields}
        assert {own.name for own in command.params if own.param_type_name == "option"} <= keywords, name
