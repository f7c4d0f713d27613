"""The unit follows from all the evidence, or is a question."""

import numpy as np
import pandas as pd
import pytest
from readings import first_reading, next_reading

import bayesbed
from bayesbed import InputError

BEDS = np.tile([20.0, 22, 25, 23, 21, 19, 24], 4)
SHARE = BEDS / 32


def table(values, name="occupied", first="2024-01-01", **columns):
    return pd.DataFrame({"date": pd.date_range(first, periods=len(values)), name: values, **columns})


def unit(source, **options):
    return first_reading(source, **options).unit


def update(history, values, name="occupied", **options):
    run = first_reading(history)
    return next_reading(table(values, name, "2024-01-29"), run, **options).unit


@pytest.mark.parametrize("name", ["OccupancyRate", "occupancyrate", "pctOccupied", "Occupancy (%)", "OCC_PCT"])
def test_a_header_names_a_share(name):
    assert (unit(table(100 * SHARE, name)), unit(table(SHARE, name))) == ("percent", "fraction")


def test_capacity_is_evidence():
    assert unit(table(SHARE)) == "fraction"
    assert bayesbed.read(table(SHARE), capacity=4)["capacity"].tolist() == [4] * 28
    for values in (SHARE, 100 * SHARE):
        with pytest.raises(InputError, match="unit='beds' or"):
            unit(table(values, capacity=32))
    assert unit(table(SHARE, capacity=32), unit="beds") == "beds"


@pytest.mark.parametrize("options", [{"capacity": "signs"}, {"capacity": "shares"}, {"capacity": "85%"}])
def test_a_capacity_is_no_percentage(options):
    with pytest.raises(InputError, match="apacity"):
        unit(table(BEDS, signs="76%", shares=0.76), **options)


def test_an_update_in_another_unit_is_seen():
    beds, percent, fraction = table(BEDS, capacity=32), table([f"{100 * share}%" for share in SHARE]), table(SHARE)
    assert update(percent, SHARE[:7]) == "fraction"
    assert update(beds, [f"{value}%" for value in BEDS]) == update(fraction, 100 * SHARE[:7]) == "percent"
    with pytest.raises(InputError, match="unit='fraction'"):
        update(beds, SHARE[:7])
    for history, values in ((beds, 100 * SHARE), (beds, (100 * SHARE).round()), (percent, BEDS), (fraction, BEDS[:1])):
        with pytest.raises(InputError, match="unit='beds' or"):
            update(history, values)
    assert update(percent, BEDS, unit="percent") == "percent"


def test_a_surge_or_a_closure_is_no_other_unit():
    ward = table(BEDS // 4, capacity=20)
    assert {update(ward, values) for values in ([22], [22, 23, 25], [0, 1, 0])} == {"beds"}
    assert update(table(100 * SHARE, "rate"), [100, 99], "rate") == "percent"


def test_the_unit_survives_a_tidy_file(cli):
    table([f"{value}%" for value in BEDS]).to_csv("in.csv", index=False)
    assert cli("tidy", "in.csv", "--out", "tidy.csv")[0] == 0
    assert unit("tidy.csv") == "percent"
