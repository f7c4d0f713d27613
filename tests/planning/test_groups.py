"""Groups, totals and parts, on simulated wards."""

import json

import numpy as np
import pandas as pd
import pytest
from readings import first_reading

import bayesbed
from bayesbed.core.panel import Panel
from bayesbed.reading.totals import hierarchy_of

HOSPITALS = {"A1": "Alder", "A2": "Alder", "B1": "Birch", "B2": "Birch", "C1": "Cedar"}


@pytest.fixture(scope="module")
def region():
    rng = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=200)
    tables = [
        pd.DataFrame({"date": days, "site": ward, "occupied": rng.poisson(40, 200), "hospital": hospital})
        for ward, hospital in HOSPITALS.items()
    ]
    table = pd.concat(tables, ignore_index=True)
    capacity = table["site"].map({"A1": 41.5, "A2": 70}).fillna(55.5)
    return table.assign(capacity=capacity, area=np.where(table["hospital"] == "Cedar", "South", "North"))


@pytest.fixture(scope="module")
def grouped(quick, region):
    return quick(region, group=["hospital", "area"], total=True)


def with_sum(table, name, extra=0):
    total = table.groupby("date", as_index=False)[["occupied", "capacity"]].sum().assign(site=name)
    return pd.concat([table, total.assign(occupied=total["occupied"] + extra)])[
        ["date", "site", "occupied", "capacity"]
    ]


def test_every_path_adds_up_and_pooling_saves_beds(grouped):
    forecast = grouped.forecast()
    assert forecast.sites[5:] == ("Alder", "Birch", "Cedar", "North", "South", "Total")
    paths = forecast.paths(300).pivot(index=["path", "horizon"], columns="site", values="value")
    assert (paths["Alder"] == paths["A1"] + paths["A2"]).all()
    assert (paths["Total"] == paths["North"] + paths["South"]).all() and paths["Total"].std() > 5
    risk = forecast.risk().set_index("site")
    assert risk["capacity"]["Alder"] == 111.5
    assert risk["beds_saved"]["Total"] == risk["beds_needed"][:5].sum() - risk["beds_needed"]["Total"] > 20
    high = forecast.to_frame().query("site == 'Total' and quantile == 0.975")["value"]
    np.testing.assert_allclose(high, 200 + 1.96 * np.sqrt(200), rtol=0.07)  # five independent Poisson counts


def test_spare_beds_are_sought_in_the_smallest_group(grouped):
    spare = grouped.forecast().spare_beds().query("site == 'A1'")
    assert list(spare["spare_at"]) == ["A2"]
    assert spare["chance_of_a_bed"].item() > 0.95 and spare["free_beds"].item() == pytest.approx(30, abs=4)


def test_groups_are_saved_follow_updates_and_have_a_track_record(grouped, region, cli, tmp_path):
    grouped.save("run")
    bayesbed.issue("run")
    last = region[region["date"] == region["date"].max()]
    new = pd.concat([last.assign(date=last["date"] + pd.Timedelta(days=day)) for day in (1, 2, 3, 4)])
    new.loc[new["site"] == "B2", "hospital"] = "Alder"
    issue = bayesbed.issue("run", new)
    assert issue.forecast.hierarchy.groups["Alder"] == ("A1", "A2", "B2")
    assert set(issue.record().of_groups.query("site == 'Total'")["observed"]) == {last["occupied"].sum()}
    alder = last[last["hospital"] == "Alder"]["occupied"].sum()
    assert set(issue.record().of_groups.query("site == 'Alder'")["observed"]) == {alder}
    bayesbed.undo("run")
    code, output, _ = cli("forecast", "run", "--json", "-")
    assert code == 0 and json.loads(output)["groups"]["Alder"] == ["A1", "A2"]


def test_a_total_in_the_file_is_no_further_site(quick, region):
    forecast = quick(with_sum(region, "Shire"), total=True).forecast()
    assert forecast.known.past.sites == tuple(HOSPITALS)
    np.testing.assert_array_equal(forecast.samples[-1], forecast.samples[:5].sum(0))
    np.testing.assert_array_equal(forecast.samples[forecast.sites.index("Shire")], forecast.samples[-1])


def test_near_totals_and_subtotals_are_recognised_and_coincidences_are_not(region):
    def found(table, **keywords):
        reading = first_reading(table, site="site", **keywords)
        return hierarchy_of(Panel.from_frame(reading.rows), reading.description, reading.groups, total=True)

    near = found(with_sum(region, "Shire", extra=3))
    assert near.overlapping == {"Shire"} and "Shire" not in near.among([*HOSPITALS, "Shire"]).groups["Total"]
    alder = with_sum(region[region["hospital"] == "Alder"], "Alder").query("site == 'Alder'")
    nested = found(pd.concat([region, alder]), group="hospital")
    assert nested.groups["Alder"] == ("A1", "A2") and nested.groups["Total"] == tuple(HOSPITALS)
    pair = region[region["site"].isin(["A1", "A2"])]
    big = pair.query("site == 'A1'").assign(site="Big", occupied=np.random.default_rng(1).poisson(80, 200))
    assert found(pd.concat([pair, big])).groups == {"Total": ("A1", "A2", "Big")}


def test_a_part_never_exceeds_its_whole_and_is_not_added_to_it(quick, region):
    unit = region.query("site == 'A1'").assign(site="Unit")
    part = unit.assign(site="Ventilated", occupied=np.random.default_rng(0).binomial(unit["occupied"], 0.9))
    run = quick(pd.concat([unit, part])[["date", "site", "occupied"]])
    free, nested = run.forecast(), run.forecast(part="ventilated=Unit", total=True)
    assert (free.samples[1] > free.samples[0]).mean() > 0.01
    assert (nested.samples[1] <= nested.samples[0]).all() and (nested.quantiles[1] <= nested.quantiles[0]).all()
    assert nested.samples[1].mean() == pytest.approx(free.samples[1].mean(), abs=0.8)
    np.testing.assert_array_equal(nested.samples[2], nested.samples[0])
    with pytest.raises(bayesbed.InputError, match="no part of it"):
        run.forecast(part="Unit=Ventilated")


def test_percentages_do_not_add_up(quick, region):
    with pytest.raises(bayesbed.InputError, match="does not add up"):
        quick(region[["date", "site", "occupied"]], unit="percent", total=True)


@pytest.mark.parametrize("column", ["occupied", "capacity"])
def test_a_total_that_says_more_than_its_sites_keeps_its_own_figures(quick, region, column, tmp_path):
    table = with_sum(region.assign(capacity=80.0), "Shire").reset_index(drop=True)
    lately = (table["site"] == "Shire") & (table["date"] > "2024-07-10")
    table.loc[lately, column] = {"occupied": 420, "capacity": 190}[column]
    run = quick(table)
    assert run.forecast().alerts(100, 0.5) == ["Shire"]
    bayesbed.write_report(run, tmp_path / "page.html")
    assert "Shire as a whole has a" in (tmp_path / "page.html").read_text()


def test_a_part_hides_no_total_and_survives_a_renaming(quick, region, tmp_path):
    part = region.query("site == 'A1'").assign(site="Vent", occupied=lambda rows: rows["occupied"] // 2)
    quick(
        pd.concat([with_sum(region, "Shire"), part[["date", "site", "occupied"]]]), part="vent=a1", out=tmp_path / "run"
    )
    bayesbed.rename(tmp_path / "run", "A1", "Critical")
    forecast = bayesbed.forecast(tmp_path / "run", total=True)
    assert forecast.hierarchy.parts == {"Vent": "Critical"}
    assert forecast.latest[-1] == region[region["date"] == region["date"].max()]["occupied"].sum()


def test_a_site_that_seldom_reports_does_not_blank_its_group(quick, region):
    seldom = region[(region["site"] != "C1") | (region["date"].dt.day_of_week == 0)]
    assert quick(seldom, total=True).forecast().scheduled[-1].all()


def test_a_ward_that_changes_its_name_in_the_file_is_counted_once(region):
    table = region[["date", "site", "occupied", "capacity"]]
    lately = (table["site"] == "A1") & (table["date"] > "2024-07-10")
    renamed = bayesbed.forecast(table.assign(site=table["site"].mask(lately, "Ash")), total=True)
    assert renamed.capacity[-1, 0] == table.groupby("site")["capacity"].last().sum()
    assert renamed.summary().query("site == 'Total'")["median"].mean() == pytest.approx(200, abs=12)
    assert "those of 'Ash' begin" in renamed.notes["A1"]

    small = table[lately].assign(site="Annex", occupied=4)
    late = bayesbed.forecast(pd.concat([table[~lately], small]), total=True)
    assert "A1" in late.hierarchy.groups["Total"]


@pytest.mark.parametrize("case", ["peaks", "blanks", "new", "ahead"])
def test_a_reported_total_is_never_added_to_its_sites(quick, region, case):
    table = with_sum(region, "Trust").reset_index(drop=True)
    is_total, lately = table["site"] == "Trust", table["date"] > "2024-07-15"
    left_out = {
        "blanks": (table["site"] == "A1") & (table["date"].dt.day_of_week == 0),
        "new": is_total & ~lately,
        "ahead": ~is_total & lately,
    }
    table = table[~left_out[case]] if case in left_out else table
    forecast = quick(table, total=True, weekly="peak" if case == "peaks" else None).forecast()
    assert forecast.hierarchy.groups["Total"] == tuple(HOSPITALS)
    assert case == "peaks" or forecast.origin == table["date"].max()


def test_a_part_follows_a_renamed_whole_through_a_refit(quick, region, tmp_path):
    whole = region[region["site"] == "A1"][["date", "site", "occupied"]]
    quick(
        pd.concat([whole, whole.assign(site="V", occupied=whole["occupied"] // 2)]), part="V=A1", out=tmp_path / "run"
    )
    bayesbed.rename(tmp_path / "run", "A1", "ICU")
    assert bayesbed.refit(tmp_path / "run").hierarchy.parts == {"V": "ICU"}


def test_a_reported_total_follows_the_plans_of_its_sites(quick, region):
    closure = pd.DataFrame({"date": [pd.Timestamp("2024-07-19")], "site": "A2", "capacity": 10.0})
    forecast = quick(pd.concat([with_sum(region, "Trust"), closure])).forecast()
    assert forecast.sites[-1] == "Trust" and forecast.capacity[-1, 0] == 41.5 + 10 + 3 * 55.5


def test_a_rename_within_a_week_or_beside_a_late_ward_is_counted_once(quick, region):
    table = region.assign(site=region["site"].mask((region["site"] == "A2") & (region["date"] > "2024-06-18"), "Ash"))
    late = table[(table["site"] != "B1") | (table["date"] < "2024-07-18")]
    for rows, options in ((table, {"weekly": "mean"}), (late, {})):
        assert quick(rows, total=True, **options).forecast().hierarchy.groups["Total"] == (
            "A1",
            "Ash",
            "B1",
            "B2",
            "C1",
        )


def test_a_backtest_scores_the_total_without_a_closed_ward_and_a_rival_on_our_cells(region, untrained):
    table = with_sum(region[(region["site"] != "A1") | (region["date"] < "2024-02-15")], "Trust")
    options = {"spec": untrained, "train_end": "2024-06-30", "every": 5, "horizon": 2, "total": True}
    result = bayesbed.backtest(table, **options)
    total = result.scores.query("site == 'Total' and model == 'forecast'")
    assert total["n"].sum() == 8 and total["mae"].max() < 25
    scores = bayesbed.backtest(table, against=[result.forecasts], **options).summary
    assert scores["wis"].iloc[0] == pytest.approx(scores["wis"].iloc[-1])
