"""The faults page and the misdiagnoses, in real Chromium."""

import pytest
from playwright.sync_api import expect

from fleetdx.domain.batch import Batch, History
from fleetdx.domain.messages import Case
from fleetdx.pipeline.imports import import_history
from tests.web.serving import OIL_PUMP, case

pytestmark = pytest.mark.xdist_group("browser")

COSTS = 'diagnose = 10\nrepair = 30\nmiss = 30\ncurrency = "EUR"\n[faults.oil_pump]\nrepair = 40\n'


@pytest.fixture
def garage(open_garage, tmp_path):
    (costs := tmp_path / "costs.toml").write_text(COSTS)
    return open_garage(costs=costs)


@pytest.fixture
def page(browser, garage):
    with browser.new_context(base_url=garage.url) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


def rows(page):
    return [row.split("\t") for row in page.locator("tbody tr").all_inner_texts()]


def test_a_merge_shows_what_it_would_do_and_waits_for_a_yes(garage, page):
    history = History(Batch.of([Case("1", OIL_PUMP), Case("2", OIL_PUMP)]), [("Oil Pump",), ("turbo",)])
    import_history(garage.site.service.recorder, history)
    garage.send_cases(case("a", OIL_PUMP))
    garage.send_outcomes({"case_id": "a", "faults": ["turbo"]})
    apart = [
        ["injector", "0", "30.00", "30.00"],
        ["oil_pump", "1", "40.00", "30.00"],
        ["turbo", "2", "30.00", "30.00"],
    ]

    def ask():
        form = page.locator("form", has_text="Merge")
        form.get_by_label("Fault").select_option("oil_pump")
        form.get_by_label("Into").select_option("turbo")
        form.get_by_role("button").click()
        expect(page.get_by_role("heading", name="Merge oil_pump into turbo?")).to_be_visible()

    page.goto("/faults")
    ask()
    assert rows(page)[2] == ["After", "turbo", "3", "40.00", "30.00"]
    page.get_by_role("link", name="Keep them apart").click()
    expect(page.get_by_role("heading", name="Faults")).to_be_visible()
    assert rows(page) == apart
    ask()
    page.get_by_role("button", name="Merge them").click()
    expect(page.get_by_role("heading", name="Faults")).to_be_visible()
    assert rows(page) == [apart[0], ["turbo", "3", "40.00", "30.00"]]
    assert garage.json("/v1/report")["cost"] == 40


def test_a_misdiagnosis_of_a_merged_fault_shows_what_spoke_for_the_name_that_was_said(garage, page):
    (said,) = garage.send_cases(case("a", OIL_PUMP))
    garage.send_outcomes({"case_id": "a", "faults": ["injector"]})
    garage.post("/v1/faults/oil_pump/merge", json={"name": "turbo"}).raise_for_status()
    page.goto("/misdiagnoses")
    page.get_by_role("link", name="turbo").click()
    expect(page.get_by_role("heading", name="Said turbo, found injector")).to_be_visible()
    (wrong,) = garage.json(f"/v1/misdiagnoses/{page.url.rpartition('/')[2]}")["items"]
    why, then = wrong["why"]["turbo"], said["probabilities"]
    reached = why["prior"] + why["rest"] + sum(change["change"] for change in why["changes"])
    assert reached == pytest.approx(then["oil_pump"] + then["turbo"], abs=1e-4)
    assert wrong["excess"] == 40 + 30 + 10


def test_another_spelling_of_a_known_fault_is_not_asked_about_as_new(garage, page):
    garage.send_cases(case("a"))
    page.goto("/cases/a")
    page.get_by_label("Another fault").fill("oil pump, Turbo")
    with page.expect_navigation():
        page.get_by_label("Another fault").press("Enter")
    assert garage.json("/v1/cases/a")["outcome"]["faults"] == ["oil_pump", "turbo"]
    assert garage.json("/v1/faults")["items"] == ["injector", "oil_pump", "turbo"]
