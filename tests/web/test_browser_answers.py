"""Nobody's work is lost in real Chromium, and every page fits a phone. The tests share one server."""

import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.web.serving import HEALTHY, OIL_PUMP, case, model, serving

pytestmark = pytest.mark.xdist_group("browser")

PHONE = {"width": 390, "height": 844}
SECRETS = {name: name * 8 for name in ("north", "south", "boss")}
OFF_THE_SCREEN = """() => [...document.querySelectorAll("header a, main *:not(svg *, .unseen)")]
    .filter((one) => one.checkVisibility() && one.getBoundingClientRect().right > innerWidth + 0.5)
    .map((one) => one.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def garage(tmp_path_factory):
    tokens = ",".join(f"{n}:{'administer' if n == 'boss' else 'diagnose'}:{s}" for n, s in SECRETS.items())
    with serving(f"sqlite:///{tmp_path_factory.mktemp('answers')}/ledger.db", tokens=tokens) as garage:
        garage.install(model())
        garage.headers["Authorization"] = f"Bearer {SECRETS['boss']}"
        yield garage


@pytest.fixture
def visit(browser, garage):
    """Opens a page on somebody's own phone."""
    with ExitStack() as stack:

        def open_page(path, name="north"):
            context = stack.enter_context(browser.new_context(base_url=garage.url, viewport=PHONE))
            context.set_default_timeout(60_000)
            (page := context.new_page()).goto(path)
            sign_in(page, name)
            return page

        yield open_page


def sign_in(page, name):
    page.get_by_label("Token").fill(SECRETS[name])
    press(page, "Sign in")


def press(page, button):
    with page.expect_navigation():
        page.get_by_role("button", name=button).first.click()


def found(garage, case_id):
    outcome = garage.json(f"/v1/cases/{case_id}")["outcome"]
    return outcome and (outcome["faults"], outcome["by"], outcome.get("note"))


def test_a_page_that_was_open_while_a_colleague_answered_asks_before_it_overwrites(garage, visit):
    garage.send_cases(case("shared"))
    north, south = visit("/cases/shared"), visit("/cases/shared", "south")
    north.get_by_label("Note").fill("it whistles")
    press(north, "Claim")
    press(north, "turbo")
    south.get_by_label("Note").fill("low pressure")
    press(south, "oil_pump")
    asked = re.compile(r"Found turbo: it whistles.*north.*You answered: oil_pump.*low pressure", re.DOTALL)
    expect(south.get_by_role("alert")).to_contain_text(asked)
    assert found(garage, "shared") == (["turbo"], "north", "it whistles")
    press(south, "Send it all the same")
    assert found(garage, "shared") == (["oil_pump"], "south", "low pressure")


def test_an_answer_on_the_wrong_case_is_withdrawn_and_can_be_given_again(garage, visit):
    garage.send_cases(case("wrong", asset="truck-1"))
    page = visit("/cases/wrong")
    press(page, "oil_pump")
    page.get_by_role("status").get_by_role("link").click()
    press(page, "Withdraw this answer")
    expect(page.get_by_role("button", name="Claim")).to_be_visible()
    assert (found(garage, "wrong"), "wrong" in garage.queued()) == (None, True)
    assert garage.send_cases(case("next", OIL_PUMP, asset="truck-1"))[0]["verdict"] == "repair"
    press(page, "oil_pump")
    assert found(garage, "wrong") == (["oil_pump"], "north", None)


def test_a_mistyped_check_is_asked_about_and_can_be_corrected_after_it_settled_the_case(garage, visit):
    garage.send_cases(case("slip"))
    page = visit("/cases/slip")
    page.get_by_label("oil_kpa").press_sequentially("14,1")
    press(page, "Answer")
    expect(page.get_by_role("alert")).to_contain_text("14.1 is far from what oil_kpa usually reads")
    press(page, "Yes, it reads that")
    expect(page.get_by_role("heading", name="Repair oil_pump")).to_be_visible()
    page.get_by_text("oil_kpa was entered as 14.1").click()
    page.get_by_label("oil_kpa").fill("141")
    press(page, "Correct")
    expect(page.get_by_role("heading", name="Repair turbo")).to_be_visible()
    assert garage.json("/v1/cases/slip")["case"]["readings"]["oil_kpa"] == 141


@pytest.mark.parametrize("button", ["Answer", "turbo", "Cannot tell", "Defer 4 hours"])
def test_a_double_click_counts_once_and_ends_on_no_error(garage, visit, button):
    garage.send_cases(case(button))
    page = visit(f"/cases/{button}")

    def send_twice(route):
        route.fetch(max_redirects=0)
        route.continue_()

    page.route(re.compile("/cases/.*/"), send_twice)
    page.get_by_label("oil_kpa").fill("100")
    press(page, button)
    expect(page.get_by_role("status")).to_be_visible()
    story = garage.json(f"/v1/records/{button}")
    assert (len(story["outcomes"] + story["notes"]), page.get_by_role("alert").count()) == (1, 0)


def test_notes_stay_on_the_case_through_a_deferral_cannot_tell_and_further_readings(garage, visit):
    garage.send_cases(case("noted"))
    page = visit("/cases/noted")
    for note, button in (("no lift is free", "Defer 4 hours"), ("it has left", "Cannot tell")):
        page.get_by_label("Note").fill(note)
        press(page, button)
        garage.send_cases(case("noted", {note: 1}))
        page.goto("/cases/noted")
    history = re.compile("Deferred: no lift is free.*Could not tell: it has left", re.DOTALL)
    expect(page.locator("#evidence")).to_contain_text(history)
    assert "noted" not in garage.queued(deferred=True)


def test_an_answer_survives_a_mistake_in_the_form_and_a_lapsed_sign_in(garage, visit):
    garage.send_cases(case("kept"))
    page = visit("/cases/kept")
    page.get_by_label("Note").fill("a long story")
    press(page, "Confirm")
    expect(page.get_by_role("alert")).to_contain_text("name the fault that you found")
    page.context.clear_cookies()
    press(page, "turbo")
    sign_in(page, "north")
    press(page, "Send it")
    assert found(garage, "kept") == (["turbo"], "north", "a long story")


def test_another_trouble_of_a_truck_stays_in_the_queue_when_the_first_is_deferred(garage, visit):
    other = {"noise": False, "smoke": {"confidence": 0.5}, "oil_kpa": 300}
    garage.send_cases(case("noisy", asset="truck-2"))
    page = visit("/cases/noisy")
    press(page, "Defer a week")
    garage.send_cases(case("noisy again", asset="truck-2"), case("smoky", other, asset="truck-2"))
    page.goto("/")
    expect(page.get_by_role("row").filter(has_text="truck-2")).to_contain_text(["smoky"])
    assert garage.json("/v1/records/noisy")["followers"] == ["noisy again"]


def test_a_feeds_summaries_are_folded_under_their_sensor(garage, visit):
    garage.send_cases(case("fed", HEALTHY | {"oil_kpa: shift over 2d": -3, "oil_kpa: lately": 290}))
    page = visit("/cases/fed")
    expect(summary := page.get_by_text("shift over 2d", exact=True)).to_be_hidden()
    page.locator("summary", has_text="oil_kpa 300").click()
    expect(summary).to_be_visible()


def test_on_a_phone_nothing_is_off_the_screen_and_the_answer_form_is_on_the_first(garage, visit):
    long = "x" * 250
    garage.send_cases(case(long, OIL_PUMP | {long: long}, asset=long, codes=[long]), case("a", asset=long))
    garage.send_cases(case("plain", asset="truck-3"))
    garage.send_outcomes({"case_id": long, "faults": [long], "note": long, "by": long})
    garage.install(model().with_options(cap=0.001))
    mistake = garage.json("/v1/misdiagnoses")["items"][0]["id"]
    page = visit("/cases/plain", "boss")
    expect(page.get_by_role("button", name="turbo")).to_be_in_viewport(ratio=1)
    for path in (
        *("/", "/cases", "/cases?q=x", "/cases/a", f"/cases/{long}", f"/assets/{long}", "/misdiagnoses"),
        *(f"/misdiagnoses/{mistake}", "/costs", "/models", "/faults", "/docs", "/sign-in"),
    ):
        page.goto(path)
        page.evaluate("document.querySelectorAll('details').forEach((one) => one.open = true)")
        assert page.evaluate(OFF_THE_SCREEN) == [], path[:20]


def test_an_audit_stays_blind_after_a_reading_through_the_next_case_and_after_cannot_tell(
    browser, open_garage
):
    garage = open_garage(audit_rate=1)
    garage.send_cases(case("audit", OIL_PUMP, asset="truck-1", time="2027-01-01T00:00:00Z"))
    garage.send_cases(case("back", OIL_PUMP, asset="truck-1", time="2027-01-04T00:00:00Z"))
    with browser.new_context(base_url=garage.url) as context:
        page = context.new_page()

        def expect_blind(*paths):
            for path in paths:
                page.goto(path)
                expect(page.locator("main")).not_to_contain_text(re.compile("Repair |Why |Repeat fault|%"))

        expect_blind("/", "/assets/truck-1", "/cases/back")
        garage.send_cases(case("audit", {"oil_kpa": None}))
        expect_blind("/cases/back", "/cases/audit", "/cases/audit?revision=1")
        press(page, "Cannot tell")
        page.goto("/cases/audit?revision=1")
        expect(page.locator("#evidence")).not_to_contain_text(re.compile("Repair |Why "))
