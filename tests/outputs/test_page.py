"""The page, in headless Chromium. All data is simulated."""

import re

import numpy as np
import pandas as pd
import pytest

import bayesbed
from bayesbed.outputs.levels import Levels
from bayesbed.outputs.page.cells import Cells
from bayesbed.outputs.page.meeting import Expected
from bayesbed.outputs.page.words import amount, percent

ODD = "</script><script>window.hacked = 1</script>\"'=1+1"
JARGON = re.compile(
    r"\b(median|quantile|percentile|interval|probabilit|posterior|prior|WIS|Brier|coverage|calibrat|variance|"
    r"distribution|horizon|origin|member|band|tdnn|structural|pretrained|refit)",
    re.IGNORECASE,
)


def cells(page, section, site):
    row = page.locator(f"#{section} tr[data-row]").filter(has=page.get_by_text(site, exact=True))
    return [" ".join(text.split()) for text in row.first.locator("td").all_inner_texts()]


def shown(page, section="meeting"):
    return page.locator(f"#{section} tr[data-row]:visible a").all_inner_texts()


@pytest.fixture(scope="module")
def mornings(quick, trust, tmp_path_factory):
    """A run of eight wards that has forecast every week, and its latest issue with all that a page can show."""
    folder = tmp_path_factory.mktemp("mornings")
    table = trust(8).drop(columns=["hospital", "region"]).replace({"Ward 007": ODD})
    table.loc[(table["site"] == "Ward 000") & (table["date"] == table["date"].max()), "capacity"] = 45
    quick(table[table["date"] <= "2024-01-24"], horizon=7, out=folder / "run")
    for day in pd.date_range("2024-01-24", "2024-02-28", freq="7D"):
        bayesbed.issue(folder / "run", table[table["date"] <= day])
    asked = {"scenario": "Surge: admissions=+20%", "mean_stay": 5, "bed_cost": 1, "shortfall_cost": 6, "total": True}
    return bayesbed.issue(folder / "run", table, report=folder / "page.html", **asked), folder / "page.html"


def test_the_page_opens_with_the_bed_meetings_table(view, mornings):
    issue, path = mornings
    forecast, page = issue.forecast, view(path)
    order = ["meeting", "why", "beds", "plan", "scenario", "when", "sites", "right", "model"]
    assert page.locator("section").evaluate_all("all => all.map(one => one.id)") == order
    assert page.locator("#meeting tbody tr").first.bounding_box()["y"] < 500
    heads = page.locator("#meeting thead th").all_inner_texts()
    assert heads[2:4] == ["The first day ahead\nThu 7 Mar", "The weekend\nSat 9 Mar to Sun 10 Mar"]

    row = forecast.sites.index("Ward 001")
    weekend = forecast.samples[row][:, 2:4].max(1)
    low, middle, high = np.quantile(weekend, [0.1, 0.5, 0.9], method="inverted_cdf").astype(int)
    latest = int(forecast.latest[row])
    now, _, busiest, chance = cells(page, "meeting", "Ward 001")
    assert (now, chance) == (f"{latest} patients {33 - latest} free", "<1%")
    assert busiest == f"{middle} patients {low} to {high} {33 - middle} free {33 - high} to {33 - low}"

    assert shown(page)[:2] == ["Total", ODD] and page.evaluate("window.hacked") is None
    assert "stale" in page.inner_text("header")
    page.emulate_media(media="print")
    assert not JARGON.search(" ".join(page.locator("header, section:not(#model)").all_inner_texts()))


@pytest.mark.parametrize(
    ("free", "said"),
    [
        ((0, 3, 9), "3 free 0 to 9"),
        ((-2, 0, 4), "0 free 2 short to 4 free"),
        ((-9, -3, 1), "3 short 9 short to 1 free"),
        ((-9, -3, -1), "3 short 1 to 9"),
    ],
)
def test_beds_are_free_or_short(mornings, free, said):
    forecast = mornings[0].forecast
    ones = np.ones(len(forecast.sites))
    time = Expected(None, np.outer(ones, (20, 22, 25)), np.outer(ones, free), 100 * ones, ones)
    (_, beds), level = Cells(forecast, Levels()).meeting([time])[0][1]
    assert " ".join(beds) == said and (level.label, level.colour) == ("full", "red")


def test_why_adds_up_and_names_the_beds_that_opened(view, mornings):
    issue, path = mornings
    page = view(path)
    for site in ("Total", "Ward 000"):
        latest, expected, causes = cells(page, "why", site)
        moves = [float(move) for move in re.findall(r"[-+][\d.]+", causes.replace("−", "-"))]
        assert moves and float(latest) + sum(moves) == pytest.approx(float(expected.split()[0]), abs=0.7)
    assert re.search(
        r"Ward 000\. The chance of being full is <1%.*points from a change of beds", page.inner_text("#changes")
    )
    planned = issue.plan.table.query("site == 'Ward 003'")["beds"]
    assert [int(text.split()[0]) for text in cells(page, "plan", "Ward 003")] == planned.tolist()
    surge = issue.forecast.scenario.risk().set_index("site")["full"][ODD]
    assert cells(page, "scenario", ODD)[1].startswith(percent(surge))


@pytest.mark.parametrize("threshold", [96, 105])
def test_a_readers_threshold_gives_the_page_that_python_would_write(view, mornings, tmp_path, threshold):
    issue, path = mornings
    bayesbed.write_report(issue, tmp_path / "other.html", [45, 50, threshold])
    page, written = view(path), view(tmp_path / "other.html", java_script_enabled=False)
    for box, value in zip(page.locator("#levels input").all(), (45, 50, threshold), strict=True):
        box.fill(str(value))
    assert page.inner_text("#headline") == written.inner_text("#headline")
    assert f"over {threshold}% full" in page.inner_text("#headline")
    likely = [site for site in issue.forecast.alerts(threshold, 0.5) if site != "Total"]
    assert sorted(page.locator("#headline .danger a").all_inner_texts()) == sorted(likely)
    risk = issue.forecast.risk([threshold]).set_index("site")
    for site in (ODD, "Ward 000", "Ward 001"):
        assert cells(page, "meeting", site) == cells(written, "meeting", site)
        assert cells(page, "meeting", site)[-1] == percent(risk[f"above_{threshold}"][site])


def test_a_readers_beds_and_costs_give_pythons_answers(view, mornings):
    issue, path = mornings
    page, forecast = view(path), issue.forecast
    page.fill("#bed-cost", "2")
    page.fill("#shortfall-cost", "9")
    for beds in (5, 48, 52, 90):
        page.get_by_label(f"Beds at {ODD}").fill(str(beds))
        total = forecast.capacity[-1, 0] + beds - 51
        for site, open_beds in ((ODD, beds), ("Total", total)):
            demand = forecast.demand.values[forecast.sites.index(site)].astype(float)
            choices = np.arange(400)
            short = np.array([np.maximum(demand - choice, 0).mean(1).sum() for choice in choices])
            cost = 2 * 7 * choices + 9 * short
            needed = np.quantile(demand.max(0), 0.95, method="inverted_cdf")
            _, _, to_open, too_few, *figures = cells(page, "beds", site)
            assert (to_open, too_few) == (
                f"{max(needed - open_beds, 0):g}",
                percent((demand.max(0) > open_beds).mean()),
            )
            expected = [short[int(open_beds)], cost[int(open_beds)], cost.argmin(), cost.min()]
            numbers = [float(text.replace(",", "")) for text in " ".join(figures).split()]
            assert numbers == pytest.approx(expected, abs=0.6, rel=5e-4) and numbers[2] == cost.argmin()


def test_were_we_right_for_a_chosen_period(view, mornings):
    issue, path = mornings
    page = view(path)
    page.select_option("#past-site", label=ODD)
    page.select_option("#past-period", label="February 2024")
    record = issue.track_record.query("site == @ODD and '2024-02-01' <= date <= '2024-02-29'")
    miss = amount("beds", (record["median"] - record["observed"]).abs().mean())
    said = page.locator("#verdict p").first.inner_text()
    assert said.startswith(f"{record['covered_80'].sum():.0f} of 29 counts") and said.endswith(f"out by {miss}.")

    stated = issue.stated_chances.query("event == 'full' and '2024-02-01' <= origin <= '2024-02-29'")
    lines = [row.split("\t") for row in page.locator("#verdict table").last.locator("tbody tr").all_inner_texts()]
    assert sum(int(line[1]) for line in lines) == len(stated) == 32
    assert sum(int(line[3].split()[0]) for line in lines) == stated["happened"].sum() > 0

    page.fill("#past-to", "2024-02-10")
    day = record.set_index("date").loc["2024-02-10"]
    expected = f"Sat 10 Feb 2024: {day['observed']:g}; we expected {day['median']:g} ("
    assert page.inner_text("#right .reading").startswith(expected)
    page.fill("#past-to", "2024-01-25")
    assert "No forecast in this period" in page.inner_text("#verdict")


def test_two_hundred_wards_fold_open_by_keyboard_and_print(view, quick, trust, tmp_path):
    run = quick(trust(200, 60), group=["hospital", "region"], horizon=7)
    bayesbed.write_report(run, tmp_path / "page.html", {"Amber": 85, "Black alert": 92})
    page = view(tmp_path / "page.html")
    assert "over 92% full (Black alert)" in page.inner_text("#headline")
    assert page.locator("#meeting [data-colour=black] em").first.text_content() == "Black alert"
    assert len(shown(page)) == 21 and shown(page) == shown(page, "beds")

    page.locator("#meeting").get_by_label("The sites of Shire 00").focus()
    page.keyboard.press("Enter")
    assert {"Infirmary 00", "Infirmary 01"} < set(shown(page)) and "Ward 000" not in shown(page)
    for key in ("Tab", "Tab", "Space", "Tab", "Tab"):
        page.keyboard.press(key)
    ward = page.evaluate("document.activeElement.textContent")
    assert len(shown(page)) == 28 and ward in ("Ward 000", "Ward 007")
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("article:target .reading").startswith("Tue 12 Mar 2024: about ")

    named = page.locator("#headline a").last
    named.click()
    assert named.inner_text() in shown(page)
    page.fill("#filter", "ward 12")
    assert page.locator("article:visible").count() == 10 and "Shire 12" in shown(page)
    page.fill("#filter", "")
    assert len(re.findall(rb"/Type /Page\b", page.pdf())) < 20
    page.click("#everything")
    assert len(shown(page)) == 261


def test_quiet_sites_fold_away_until_a_threshold_makes_them_matter(view, quick, trust, tmp_path):
    bayesbed.write_report(quick(trust(14, 60)), tmp_path / "page.html")
    page = view(tmp_path / "page.html")
    assert sorted(shown(page)) == ["Total", "Ward 000", "Ward 007"]
    fold = page.locator("#meeting").get_by_role("button", name="12 quiet sites")
    fold.click()
    assert len(shown(page)) == 15
    fold.click()
    page.locator("#levels input").first.fill("10")
    assert len(shown(page)) == 15


@pytest.mark.parametrize(
    ("step", "horizon", "title", "first"),
    [
        ("h", 24, "Hour by hour", "01:00\nWed"),
        ("D", 150, "Month by month", "Mar\n2024"),
        ("W-WED", 30, "Month by month", "Mar\n2024"),
    ],
)
def test_hours_and_months_look_like_what_they_are(view, quick, trust, tmp_path, step, horizon, title, first):
    bayesbed.write_report(quick(trust(1, 400, step), horizon=horizon), tmp_path / "page.html")
    page = view(tmp_path / "page.html")
    assert (page.inner_text("#when h2"), page.locator("#when thead th").first.inner_text()) == (title, first)


def test_tomorrow_is_the_readers_and_beds_can_be_typed_where_none_are_known(view, quick, trust, tmp_path):
    today = pd.Timestamp.today().normalize()
    run = quick(trust(2, end=today - pd.Timedelta(days=1)).drop(columns="capacity"))
    bayesbed.write_report(run, tmp_path / "page.html")
    page, tomorrow = view(tmp_path / "page.html"), today + pd.Timedelta(days=1)
    assert (
        page.locator("#meeting thead th").nth(3).inner_text() == f"Tomorrow\n{tomorrow:%a} {tomorrow.day} {tomorrow:%b}"
    )
    assert cells(page, "beds", "Total")[2:4] == ["–", "–"]
    for site in ("Ward 000", "Ward 001"):
        page.get_by_label(f"Beds at {site}").fill("10")
    needed = run.forecast(total=True).risk()["beds_needed"].iloc[-1]
    assert cells(page, "beds", "Total")[::2][:2] == ["20", f"{needed - 20:g}"]
