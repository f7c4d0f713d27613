"""The report, in headless Chromium."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest

import bayesbed

ODD = "<script>window.hacked = 1</script>\"'=1+1"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None and not os.environ.get("CI"):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def view(browser, tmp_path):
    def open_page(source):
        bayesbed.write_report(source, tmp_path / "report.html")
        page, events = browser.new_page(viewport={"width": 1100, "height": 800}), []
        page.on("request", lambda request: events.append(request.url))
        page.on("pageerror", lambda error: events.append(str(error)))
        page.on("console", lambda message: events.append(message.text))
        page.goto((tmp_path / "report.html").as_uri())
        assert events == [(tmp_path / "report.html").as_uri()]
        for width in (360, 1100):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return page

    return open_page


def test_the_page_leads_with_the_sites_at_risk_and_reads_out_the_chart(view, saved, wards):
    bayesbed.issue(saved)
    crowded = wards[wards["site"].str.startswith("North")].assign(site=ODD, capacity=10)
    roomy = wards.assign(capacity=wards["capacity"].where(wards["site"].str.startswith("South"), 200))
    page = view(bayesbed.issue(saved, pd.concat([roomy, crowded])))
    assert page.locator("section").evaluate_all("all => all.map(one => one.id)") == [
        "when",
        "total",
        "changes",
        "risk",
        "sites",
        "model",
    ]
    assert ODD in page.locator("#when li a").all_inner_texts()
    assert page.inner_text(".answer.danger").startswith("2 of 4 sites are likely to be full")
    assert page.locator(".grid td.calm").count() >= 8
    assert page.locator(".grid thead th").first.inner_text().split() == ["Mon", "1"]
    assert "The weekend" not in page.inner_text("#when") and "stale" in page.inner_text("header")
    assert all("WIS" not in text and "tdnn" not in text for text in page.locator("section").all_inner_texts()[:-1])
    assert page.evaluate("window.hacked") is None
    assert "simulated data" in page.inner_text("header") and "As issued" in page.inner_text("#sites")
    card = page.locator("article").filter(has_text="window.hacked")
    assert card.locator(".capacity").count() == 1
    card.locator("svg").hover(position={"x": 5, "y": 50})
    assert card.locator(".reading").inner_text() == f"Fri 8 Dec 2023: {crowded['occupied'].iloc[-24]:.0f}"


def test_two_hundred_sites_can_be_searched_and_printed(view, run, wards):
    one = wards[wards["site"].str.startswith("South")]
    many = pd.concat([one.assign(site=f"Ward {i:03}", capacity=20 + i % 30 or np.nan) for i in range(197)])
    page = view(run.updated(pd.concat([wards, many]), accept=True))
    assert page.locator("article").count() == 201
    assert page.locator("#when li").count() <= 9
    page.fill("#filter", "ward 12")
    assert page.locator("article:visible").count() == page.locator("#risk tbody tr:visible").count() == 10
    assert page.pdf().startswith(b"%PDF")
