"""Publishers' files, unchanged, against the figures that their README gives."""

# ruff: noqa: E501
import pytest

import bayesbed

FILES = [
    ("california-counties.csv", {"value": "icu_covid_confirmed_patients"}, 56, 63806, 1120868, "2020-03-29", "2023-05-12"),
    ("germany-states.csv", {"site": "bundesland_name", "value": "intensivbetten_belegt"}, 16, 37552, 36237372, "2020-03-20", "2026-08-22"),
    ("sao-paulo.csv", {"value": "pacientes_uti_ultimo_dia"}, 18, 20430, 6127670, "2020-10-08", "2023-11-18"),
    ("chile.csv", {}, 16, 19968, 992989, "2020-04-01", "2023-08-31"),
    ("singapore.csv", {}, 8, 17409, 1483377.8, "2018-01-01", "2024-01-13"),
    ("singapore.xlsx", {}, 9, 21847, 18561.101, "2018-01-01", "2025-06-07"),
    ("wales.csv", {"site": "health_board_name", "value": "daily_beds_occupied", "where": "specialism=mental_illness"}, 7, 273, 43224.5, "2021-01-01", "2024-03-01"),
    ("stays.csv", {"site": "PatType", "census_at": "12:00"}, 5, 1370, 17413, "2024-01-01", "2024-09-30"),
]  # fmt: skip
UNITS = {"singapore.csv": "percent", "singapore.xlsx": "fraction"}


@pytest.mark.parametrize(
    ("name", "options", "sites", "values", "total", "first", "last"), FILES, ids=[f[0] for f in FILES]
)
def test_reads_to_the_published_figures(shared, name, options, sites, values, total, first, last):
    table = bayesbed.read(shared / "data" / name, **options)
    assert (table["site"].nunique(), table["occupied"].count()) == (sites, values)
    assert table["occupied"].sum() == pytest.approx(total, abs=0.05)
    assert (str(table["date"].min().date()), str(table["date"].max().date())) == (first, last)
    assert table.get("unit", ["beds"])[0] == UNITS.get(name, "beds")
