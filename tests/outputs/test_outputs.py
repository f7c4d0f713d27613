"""Workbooks and notebooks."""

import numpy as np
import openpyxl
import pandas as pd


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
