import pytest
from playwright.sync_api import expect

from tests.feeds.yard import order
from tests.web.test_fleet import running, send


@pytest.mark.parametrize(("theme", "width"), [("light", 1200), ("dark", 390)])
def test_the_keyboard_leads_from_the_fleet_to_a_timeline_and_its_case(browser, garage, theme, width):
    send(garage, "signals", *running("T-7", days=60, fails_from=57), *running("T-8" * 30, days=60))
    send(garage, "orders", order("wo-1", 50, 51, ["belt"], "T-8" * 30))
    with browser.new_context(viewport={"width": width, "height": 800}, color_scheme=theme) as context:
        page = context.new_page()

        def arrive_at(heading, *keys):
            for key in keys:
                page.keyboard.press(key)
            expect(page.get_by_role("heading", name=heading).first).to_be_visible()
            page.wait_for_load_state()
            assert page.evaluate("document.documentElement.scrollWidth") <= width

        page.goto(garage.url)
        arrive_at("Money at risk", "7")
        arrive_at("18 Jan 2025 to 1 Mar 2025", "j", "Enter")
        expect(page.get_by_role("img", name="oil_kpa from")).to_be_visible()
        arrive_at("to 18 Jan 2025", "[")
        arrive_at("to 1 Mar 2025", "]")
        arrive_at("How it came about", "j", "Enter")
        arrive_at("Repairs that nothing foresaw: 1", "3")
        arrive_at("belt on T-8", "j", "Enter")
        arrive_at("Before the repair", "j", "Enter")
