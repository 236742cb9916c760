import shutil

import pytest

from evaluation.made_up import results_of, score
from solitaire_agents.evaluation.reports.report import as_html

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
OVERFLOWS = "it => it.scrollWidth > it.clientWidth"


@pytest.mark.slow
@pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")
def test_nothing_in_the_report_is_wider_than_a_phone():
    playwright = pytest.importorskip("playwright.sync_api")
    results = results_of(score("runs/" + "long_name" * 8, 5, untrained=True), score("b", 3))
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", *OFFLINE])
        page = browser.new_page(viewport={"width": 390, "height": 844})
        page.set_content(as_html(results))
        parts = page.locator("html, .wide, .command").all()
        assert [part.inner_text() for part in parts if part.evaluate(OVERFLOWS)] == []
