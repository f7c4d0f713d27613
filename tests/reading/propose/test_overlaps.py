"""No patient is counted twice: totals and renamed sites are described once, and what is new is put to the user."""

import numpy as np
import pandas as pd
import pytest
from readings import first_reading

import bayesbed
from bayesbed import InputError
from bayesbed.core.panel import Panel
from bayesbed.reading.description import equation, sides
from bayesbed.runs.arrangement import arrangement
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.updates.enter import with_data
from bayesbed.runs.updates.update import Update

DAYS = pd.date_range("2024-01-01", periods=120, name="date")
LEVELS = {"Elm": 30, "Fir": 20, "Oak": 100, "A+E": 50, "Yew": 140}
WARDS = pd.DataFrame(np.random.default_rng(0).poisson(list(LEVELS.values()), (120, 5)), DAYS, list(LEVELS)).astype(
    float
)
AREAS = WARDS.assign(North=WARDS["Elm"] + WARDS["Oak"], South=WARDS["Fir"] + WARDS["A+E"])


def long(wide):
    return wide.melt(var_name="site", value_name="occupied", ignore_index=False).dropna().reset_index()


def renamed(wide, old, new, last, gap=0):
    days = np.arange(len(wide))
    return wide.assign(**{new: wide[old].where(days > last + gap), old: wide[old].where(days <= last)})


def started(table, **keywords):
    reading = first_reading(table, **keywords)
    return Ledger.start(Panel.from_frame(reading.periods()), reading)


def updated(ledger, table, **keywords):
    return with_data(ledger, Update.among(table, keywords), None, ()).ledger


def counted(ledger, length=None):
    hierarchy = arrangement(ledger, bayesbed.Spec.load("instant").changed({"data.total": True}).data)
    past = ledger.panel.as_of(length or len(ledger.panel))
    total = next(sites for name, sites in reversed(hierarchy.groups.items()) if name.startswith("Total"))
    return set(hierarchy.counted(total)).intersection(past.sites) - set(hierarchy.succeeded(past))


FORMS = {
    "subtotals": AREAS,
    "and a total": AREAS.assign(Shire=WARDS.sum(axis=1)),
    "an area of one site": AREAS.assign(East=WARDS["Yew"], Shire=WARDS.sum(axis=1)),
    "a slip": AREAS.assign(North=AREAS["North"].mask(DAYS[40] == DAYS, 90)),
    "blanks": AREAS.mask(np.random.default_rng(1).random(AREAS.shape) < 0.03),
    "a late start": AREAS.assign(North=AREAS["North"].iloc[70:]),
    "rounded means": (AREAS / 0.7).round(1),
    "a near total": AREAS.assign(Shire=WARDS.sum(axis=1) + 4),
    "too few dates to regress": AREAS[["North", "Elm", "Oak", "South", "Fir", "A+E", "Yew"]].head(9),
}


@pytest.mark.parametrize("form", FORMS)
def test_only_the_wards_are_added_up(form):
    assert counted(started(long(FORMS[form]), adds_up=True)) == set(LEVELS)


@pytest.mark.parametrize("seed", range(10))
def test_sites_that_merely_move_together_are_no_totals(seed):
    rng = np.random.default_rng(seed)
    wave = np.exp(np.sin(np.arange(120) / 15))[:, None]
    wide = pd.DataFrame(rng.poisson(wave * rng.uniform(20, 300, 12)), DAYS, [f"Site {i}" for i in range(12)])
    assert first_reading(long(wide), adds_up=True).description.sums == ()


def test_a_guess_can_be_corrected_and_a_sum_declared():
    assert counted(started(long(AREAS), separate="North")) == {*LEVELS, "North"}
    assert counted(started(long(WARDS), sums="Yew=Oak+Elm")) == set(LEVELS) - {"Yew"}
    with pytest.raises(InputError, match="names no site"):
        first_reading(long(WARDS), sums="Yaw")
    assert sides(equation('=Ω "x"', ["A+E", "Elm / 1"])) == ('=Ω "x"', ("A+E", "Elm / 1"))


def test_signs_of_totals_whose_parts_are_not_found_are_a_question():
    with pytest.raises(InputError, match="'West total' may be a total"):
        first_reading(long(WARDS.rename(columns={"Yew": "West total"})), adds_up=True)
    shuffled = AREAS.assign(East=WARDS["Yew"] + 9, Gum=9, Shire=WARDS.sum(axis=1) + 9).head(9).sort_index(axis=1)
    with pytest.raises(InputError, match="subtotals"):
        first_reading(long(shuffled), adds_up=True)


@pytest.mark.parametrize("gap", [0, 4, 20])
def test_a_renamed_site_counts_once_at_every_origin(gap):
    ledger = started(long(renamed(WARDS, "Yew", "Ash", 90, gap)))
    assert counted(ledger) == set(LEVELS) - {"Yew"} | {"Ash"}
    assert counted(ledger, 91) == set(LEVELS)


@pytest.mark.parametrize("first", [0, 80, 97])
def test_an_export_that_gives_past_dates_the_new_name_too(first):
    relabelled = long(WARDS[first:].rename(columns={"Yew": "Ash"}))
    ledger = started(long(WARDS[:100]))
    with pytest.raises(InputError, match="'Yew' may now be called 'Ash'"):
        updated(ledger, relabelled)
    for both in (updated(ledger, relabelled, accept=True), started([long(WARDS[:100]), relabelled])):
        assert counted(both) == {*LEVELS, "Ash"} - {"Yew"}


def test_an_unclear_succession_is_a_question_only_for_a_sum():
    wide = renamed(WARDS, "Yew", "Ash", 100)
    wide.loc[DAYS[101], "Ash"] = round(0.6 * wide["Yew"].iloc[100])
    assert first_reading(long(wide)).description.renamed == ()
    with pytest.raises(InputError, match="'Yew' may now be called 'Ash'"):
        first_reading(long(wide), adds_up=True)


@pytest.mark.parametrize(
    ("wide", "question", "wards"),
    [
        (renamed(WARDS, "Yew", "Ash", 99, 4), "'Yew' may now be called 'Ash'", {*LEVELS, "Ash"} - {"Yew"}),
        (WARDS.assign(Shire=WARDS.sum(axis=1)[100:]), "'Shire' seems to be a total", set(LEVELS)),
    ],
)
def test_what_is_new_in_an_update_is_put_to_the_user(wide, question, wards):
    ledger = started(long(wide[:100]))
    with pytest.raises(InputError, match=question):
        updated(ledger, long(wide[100:110]))
    assert counted(updated(updated(ledger, long(wide[100:110]), accept=True), long(wide))) == wards
    apart = updated(ledger, long(wide[100:110]), separate=wide.columns[-1])
    assert counted(apart) == set(wide.columns)


@pytest.mark.parametrize("total", ["Total", "Elm House"])
def test_parts_are_summed_without_their_total_and_through_a_renaming(total):
    wide = renamed(WARDS.assign(**{total: WARDS.sum(axis=1)}), "Fir", "Fig", 104)
    table = long(wide).assign(hospital="Elm House")
    keywords = {"site": "site", "sum_to": "hospital"}
    assert bayesbed.read(table, **keywords)["occupied"].tolist() == WARDS.sum(axis=1).tolist()
    ledger = started(table[table["date"] < DAYS[100]], **keywords)
    with pytest.raises(InputError, match="may now be called 'Elm House / Fig'"):
        updated(ledger, table[table["date"] >= DAYS[100]])
    ledger = updated(ledger, table[table["date"].between(DAYS[100], DAYS[110])], accept=True)
    assert updated(ledger, table[table["date"] > DAYS[110]]).panel.values[0].tolist() == WARDS.sum(axis=1).tolist()


@pytest.mark.parametrize("decimals", [0, 1])
def test_what_may_be_percentages_is_not_added_up(decimals):
    table = long((95 - np.sqrt(WARDS)).round(decimals))
    with pytest.raises(InputError, match="unit='beds' or unit='percent'"):
        first_reading(table, adds_up=True)
    with pytest.raises(InputError, match="cannot be added up"):
        counted(started(table))
    assert counted(updated(started(table), table, unit="beds")) == set(LEVELS)
