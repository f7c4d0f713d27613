import os
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="session")
def trust():
    """Makes simulated wards, five to a hospital and two hospitals to a region. Every seventh runs close to full."""

    def make(count, periods=120, step="D", end="2024-03-06"):
        rng, dates = np.random.default_rng(0), pd.date_range(end=end, periods=periods, freq=step)
        wards = np.arange(count)
        beds = 30 + 3 * (wards % 11)
        usual = beds * np.where(wards % 7 == 0, 0.94, 0.5)
        occupied = usual[:, None] + lfilter([1], [1, -0.7], rng.normal(0, 1.3, (count, periods)))
        columns = {
            "site": [f"Ward {ward:03}" for ward in wards],
            "hospital": [f"Infirmary {ward // 5:02}" for ward in wards],
            "region": [f"Shire {ward // 10:02}" for ward in wards],
            "capacity": beds,
        }
        table = pd.DataFrame({name: np.repeat(values, periods) for name, values in columns.items()})
        return table.assign(date=np.tile(dates, count), occupied=occupied.round().ravel())

    return make


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None and not os.environ.get("CI"):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def view(browser):
    """Opens a page, which must fit a phone, ask for nothing else, and raise no error."""
    opened = []

    def open_page(path, **settings):
        page, events = browser.new_page(viewport={"width": 360, "height": 800}, **settings), []
        page.set_default_timeout(10_000)
        page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
        page.on("pageerror", lambda error: events.append(error.stack))
        page.on("console", lambda message: events.append(message.text))
        page.goto(path.resolve().as_uri())
        opened.append((page, events, path.resolve().as_uri()))
        for width in (360, 900, 1200):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_page
    for page, events, address in opened:
        page.close()
        assert events == [address]
