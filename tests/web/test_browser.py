"""The console in real Chromium."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.web.serving import OIL_PUMP, case, lines

pytestmark = pytest.mark.xdist_group("browser")

TABLET = {"width": 768, "height": 1024}


@pytest.fixture
def page(browser, garage):
    with browser.new_context(base_url=garage.url, viewport=TABLET) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


def test_a_diagnostician_claims_checks_and_corrects_and_the_cost_page_follows(garage, page):
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    garage.send_cases(case("wo/17", asset="truck-7"))
    cost = page.locator("#confirmed tr", has_text="With fleetdx")
    page.goto("/costs")
    expect(cost).to_have_text(re.compile(r"\s0\.00"))

    page.get_by_role("link", name="Queue").click()
    page.get_by_role("link", name="wo/17").click()
    page.get_by_role("button", name="Claim").click()
    expect(page.get_by_text("Yours until")).to_be_visible()
    page.get_by_label("oil_kpa").fill("100")
    page.get_by_role("button", name="Answer").click()
    expect(page.get_by_role("heading", name="Repair oil_pump")).to_be_visible()
    page.get_by_role("button", name="turbo").click()
    expect(page.get_by_role("heading", name="Found: turbo", exact=True)).to_be_visible()

    page.get_by_role("link", name="Costs").click()
    expect(cost).to_have_text(re.compile(r"\s10\.00"))  # a repair, a wasted one, a miss and a diagnosis
    assert complaints == []
    assert all(url.startswith(f"{garage.url}/") for url in requests)


def test_the_queue_can_be_worked_by_keyboard_alone(garage, page):
    garage.send_cases(case("a"), case("b"))

    def press(*keys):
        with page.expect_navigation():
            for key in keys:
                page.keyboard.press(key)

    page.goto("/")
    press("j", "j", "Enter")
    press("c")
    press("f", *"injector", "Enter")
    expect(page.get_by_role("status")).to_contain_text("b is confirmed: injector")
    press("o")
    press("a", "Enter")
    expect(page.get_by_text("Nothing to look at")).to_be_visible()
    press("/", "a", "Enter")
    expect(page.get_by_role("row").last).to_contain_text(re.compile("oil_pump|turbo"))


def test_no_page_is_wider_than_a_tablet_even_with_the_longest_names(garage, page):
    long = "x" * 250
    garage.send_cases(case(long, OIL_PUMP | {long: long}, asset=long, codes=[long]), case("a", asset=long))
    garage.send_outcomes({"case_id": long, "faults": [long], "note": long, "by": long})
    mistake = garage.json("/v1/misdiagnoses")["items"][0]["id"]
    for path in (
        *("/", "/cases", "/cases?q=x", "/cases/a", f"/cases/{long}", f"/assets/{long}", "/misdiagnoses"),
        *(f"/misdiagnoses/{mistake}", "/costs", "/models", "/faults", "/docs"),
    ):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= TABLET["width"], path[:20]


def test_another_sites_page_can_neither_read_nor_change_anything(garage, page, tmp_path):
    garage.send_cases(case("a"))
    (folder := tmp_path / "other").mkdir()
    (folder / "index.html").write_text(
        f'<iframe src="{garage.url}/"></iframe>'
        f'<form method="post" action="{garage.url}/cases/a/cannot-tell"><button>Go</button></form>'
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as other:
        threading.Thread(target=other.serve_forever).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
    assert "Queue" not in page.frames[1].content()
    read = "url => fetch(url).then(reply => reply.text(), () => 'blocked')"
    assert page.evaluate(read, f"{garage.url}/v1/cases/a") == "blocked"
    send = "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body}).then(() => 0, () => 0)"
    page.evaluate(send, [f"{garage.url}/v1/cases", lines(case("b"))])
    page.get_by_role("button", name="Go").click()
    expect(page.get_by_role("alert")).to_contain_text("another site's page may not use fleetdx")
    assert garage.queued() == ["a"]
