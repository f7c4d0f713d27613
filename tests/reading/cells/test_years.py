"""A year beside a month, quarter or week need not be the calendar's."""

import pandas as pd
import pytest

import bayesbed
from bayesbed import InputError

MONTHS = pd.date_range("2021-10-01", periods=24, freq="MS")
FISCAL = MONTHS.year + (MONTHS.month >= 10)


def dates(columns, **options):
    """In the order of the rows."""
    table = pd.DataFrame(columns)
    return bayesbed.read(table.assign(occupied=range(len(table))), **options).sort_values("occupied")["date"].tolist()


@pytest.mark.parametrize("months", [MONTHS.strftime("%b"), MONTHS.month])
def test_a_fiscal_year_of_one_number(months):
    assert dates({"Fiscal Year": FISCAL, "Month": months}, year_starts=10) == list(MONTHS)
    for year, starts, message in (("FY", None, "year_starts="), ("FY", 4, "like 2021-22"), ("Year", None, "Fiscal")):
        with pytest.raises(InputError, match=message):
            dates({year: FISCAL, "Month": months}, year_starts=starts)


def test_a_fiscal_year_that_is_the_calendars():
    assert dates({"Fiscal Year": MONTHS.year, "Month": MONTHS.strftime("%b")}) == list(MONTHS)


def test_fiscal_quarters():
    ends = list(pd.to_datetime(["2021-12-31", "2022-03-31", "2022-06-30"]))
    assert dates({"Fiscal Year": 2022, "Quarter": [1, 2, 3]}, year_starts=10) == ends
    assert dates({"Fiscal quarter": ["2022Q1", "2022Q2", "2022Q3"]}, year_starts=10) == ends
    assert dates({"date": pd.period_range("2021-10-01", periods=3, freq="Q-MAR")}) == ends


@pytest.mark.parametrize("first", ["2024-12-09", "2021-12-12"])  # Mondays, whose year is early, and Sundays
@pytest.mark.parametrize("count", [5, 60])
@pytest.mark.parametrize("step", [1, -1])
def test_a_calendar_year_beside_an_iso_week(first, count, step):
    days = pd.date_range(first, periods=count, freq="7D")[::step]
    sundays = days + pd.to_timedelta(6 - days.day_of_week, "D")
    assert dates({"Year": days.year, "Week": days.isocalendar()["week"].to_numpy()}) == list(sundays)
