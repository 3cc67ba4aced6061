"""Mapping work orders' texts, by the API and in Chromium."""

import pytest

from tests.feeds.yard import order
from tests.web.serving import lines

TEXTS = ["EGR valve repair", "Repair EGR", "<b>Oil</b> change"]


@pytest.fixture
def ordered(garage):
    garage.post(
        "/v1/orders", content=lines(*(order(str(n), n, n + 1, None, text=t) for n, t in enumerate(TEXTS)))
    )
    return garage


def test_the_api_lists_groups_and_maps_and_forgets_them(ordered):
    assert [len(group) for group in ordered.json("/v1/orders/texts")["groups"]] == [2, 1]
    assert ordered.post("/v1/orders/texts", json={"texts": ["*egr*"], "means": "egr_valve"}).json() == 2
    assert ordered.json("/v1/orders/texts")["unsure"] == 1
    assert ordered.post("/v1/orders/texts", json={"texts": ["*EGR*"], "means": None}).json() == 2
    assert ordered.post("/v1/orders/texts", json={"texts": ["x"], "means": "unknown"}).status_code == 400


def test_one_click_maps_a_whole_group(ordered, browser):
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto(f"{ordered.base_url}/orders")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.get_by_role("form", name="<b>Oil</b>").get_by_role("button", name="Routine work").click()
    page.get_by_text("Lines that people have mapped: 1").wait_for()
    page.get_by_label("The fault").fill("EGR valve")
    page.keyboard.press("Enter")
    page.get_by_text("Nothing to map").wait_for()
    assert ordered.json("/v1/orders/texts") == {"mapped": 3, "unsure": 0, "groups": []}
    assert "EGR valve" in ordered.json("/v1/faults")["items"]
    page.close()
