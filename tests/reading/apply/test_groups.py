"""Each site's groups are read beside its rows."""

import pandas as pd
import pytest
from readings import first_reading, next_reading, told

from bayesbed import InputError

WARDS = pd.DataFrame({"ward": ["A", "B", "C"], "hospital": ["Elm", "Elm", "Fir"], "region": ["North", "North", ""]})
BEDS = WARDS.merge(pd.DataFrame({"date": pd.date_range("2024-01-01", periods=10), "occupied": 5}), "cross")
GROUPS = {"hospital": {"A": "Elm", "B": "Elm", "C": "Fir"}, "region": {"A": "North", "B": "North"}}


def first(table, **options):
    return first_reading(table, **options)


def test_groups_in_each_layout():
    wide = BEDS.pivot(index=list(WARDS), columns="date", values="occupied").reset_index()
    stays = BEDS.rename(columns={"date": "admitted"}).assign(discharged=None).drop(columns="occupied")
    stays.loc[::2, "discharged"] = stays["admitted"]
    for table, options in ((BEDS, {}), (wide, {}), (stays, {"from_empty": True})):
        groups = first(table, group=["hospital", "region"], **options).groups
        assert (groups, list(groups)) == (GROUPS, ["hospital", "region"])


def test_the_latest_group_holds_and_a_blank_changes_nothing():
    beds = BEDS.copy()
    beds.loc[8:9, "hospital"] = ["Fir", ""]
    reading = first(beds[::-1], site="ward", group="hospital")
    assert reading.groups == {"hospital": {"A": "Fir", "B": "Elm", "C": "Fir"}, "region": GROUPS["region"]}
    assert "more than one 'hospital' for 'A'" in told(reading)


def test_an_update_may_lack_a_group_column():
    earlier = first(BEDS, group=["hospital", "region"])
    assert next_reading(BEDS.drop(columns="region"), earlier).groups == {"hospital": GROUPS["hospital"]}
    with pytest.raises(InputError, match=r"no column 'region'.*group="):
        next_reading(BEDS.drop(columns="region"), earlier, group="region")
