"""The cost page in Chromium, the API and the command, against sums that are worked out here."""

import json
import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.feeds.yard import TABLE as FEED_TABLE
from tests.feeds.yard import Yard, oil, order
from tests.web.serving import HEALTHY, OIL_PUMP, UNSURE, case, serving

pytestmark = pytest.mark.xdist_group("browser")

ZONE = "America/Los_Angeles"
PRICES = 'diagnose = 80\nrepair = 400\nmiss = 900\ncurrency = "EUR"\n[faults.turbo]\nrepair = 1500\n'
REPAIRS = {"turbo": 1500, "oil_pump": 400, "injector": 400}
PHONE = {"width": 390, "height": 844}


@pytest.fixture
def prices(tmp_path):
    (path := tmp_path / "prices.toml").write_text(PRICES)
    return path


@pytest.fixture
def page(browser):
    with browser.new_context(viewport=PHONE) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


def confirmed_fleet(garage):
    """Cases near the turn of months, each with its local date, verdict, the faults named and the real one."""
    rng, sent = random.Random(0), []
    for number in range(300):
        turn = datetime(*rng.choice([(2025, 1), (2025, 3), (2025, 4), (2026, 1)]), 1, tzinfo=UTC)
        time = turn + timedelta(hours=rng.uniform(-24, 24))
        readings, real = rng.choice([(HEALTHY, None), (OIL_PUMP, "oil_pump"), (UNSURE, "turbo")])
        real = rng.choice([None, *REPAIRS]) if rng.random() < 0.1 else real
        sent.append((case(number, readings, time=time.isoformat()), time.astimezone(ZoneInfo(ZONE)), real))
    told = garage.send_cases(*(message for message, *_ in sent))
    garage.send_outcomes(
        *({"case_id": n, "faults": [real] if real else []} for n, (*_, real) in enumerate(sent))
    )
    return [
        (str(time.date()), one["verdict"], one["faults"], real)
        for (_, time, real), one in zip(sent, told, strict=True)
    ]


def by_hand(fleet, prefix):
    """The sums of the dates that start with `prefix`, and each fault's cost above perfect."""
    sums, excess = Counter(), Counter()
    for _, verdict, named, real in (one for one in fleet if one[0].startswith(prefix)):
        repair = REPAIRS.get(real, 0)
        sums.update(
            cases=1, cost_perfect=repair, cost_human=repair + 80, cost_nothing=repair and repair + 980
        )
        excess.update({fault: REPAIRS[fault] for fault in named if fault != real})
        excess[real or "ok"] += 80 if verdict == "escalate" else 980 if real and real not in named else 0
    sums["cost"] = sums["cost_perfect"] + excess.total()
    sums["savings"] = sums["cost_human"] - sums["cost"]
    return dict(sums), sorted(excess.most_common(), key=lambda pair: pair[0] == "ok")


def rows(page, section):
    return [row.locator("th, td").all_inner_texts() for row in page.locator(f"{section} tbody tr").all()]


def test_page_api_and_command_give_a_month_a_year_and_each_fault_as_worked_out_by_hand(
    open_garage, sqlite_url, prices, page, commands
):
    garage = open_garage(costs=prices, time_zone=ZONE)
    fleet = confirmed_fleet(garage)
    for period, first, last, dates in (
        ("2025-03", "2025-03-01", "2025-03-31", "1 Mar 2025 to 31 Mar 2025"),
        ("2025", "2025-01-01", "2025-12-31", "1 Jan 2025 to 31 Dec 2025"),
    ):
        sums, excess = by_hand(fleet, period)
        report = garage.json("/v1/report", period=period)
        assert {name: report[name] for name in sums} == sums
        assert [(fault, part["excess"]) for fault, part in report["by_fault"].items()] == excess
        assert list(garage.json("/v1/report/faults", period=period).items()) == list(
            report["by_fault"].items()
        )
        series = garage.json("/v1/report/periods", by="month" if "-" in period else "year")["items"]
        assert next(one | {"feed": None} for one in series if one["first_day"] == first) == report
        printed = commands.run("ledger", "report", "--from", first, "--to", last, database_url=sqlite_url)
        assert json.loads(printed.stdout) == report

        page.goto(f"{garage.url}/costs")
        page.get_by_label("From").fill(first)
        page.get_by_label("To", exact=True).fill(last)
        page.get_by_role("button", name="Show").click()
        expect(page.locator("#dates")).to_have_text(f"{dates}, in the time zone {ZONE}")
        shown = ("cost_nothing", "cost_human", "cost", "cost_perfect")
        assert [row[-1] for row in rows(page, "#confirmed")] == [f"{sums[name]:,} EUR" for name in shown]
        assert [(row[0], float(row[-2].replace(",", ""))) for row in rows(page, "#by-fault")] == [
            ("nothing wrong" if fault == "ok" else fault, amount) for fault, amount in excess
        ]
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert "is not a period" in garage.get("/v1/report?period=2025-13").json()["error"]


def test_placeholder_sums_are_not_shown_as_euros_and_no_model_is_no_loss(sqlite_url, prices, page):
    for number, settings in enumerate([{}, {"costs": prices}]):
        with serving(sqlite_url, **settings) as garage:
            garage.send_cases(case(number))
            garage.send_outcomes({"case_id": number, "faults": ["injector"]})
    with serving(sqlite_url) as garage:
        page.goto(f"{garage.url}/costs")
        page.get_by_role("link", name="This month").click()
        expect(page.locator("#saved")).to_contain_text("Saved against people alone 0.00 EUR")
        expect(page.locator("#confirmed")).to_contain_text("With fleetdx 480 EUR")
        page.get_by_role("link", name="1 case diagnosed at placeholder prices").click()
        expect(page.locator("#confirmed")).to_contain_text("With fleetdx 4.00")
        expect(page.locator("#confirmed")).not_to_contain_text("EUR")


def test_a_feed_is_counted_from_its_orders_in_the_chosen_period_and_is_not_estimated(
    sqlite_workshops, sqlite_url, prices, page, commands
):
    yard = Yard(sqlite_workshops, sqlite_workshops.open().install(FEED_TABLE))
    yard.signals(*(oil(day, 100 if day == 3 else 300) for day in range(50)))
    yard.wait().orders(order("caught", 5, 6, ["oil_pump"]), order("missed", 45.5, 46, ["oil_pump"]))
    with serving(sqlite_url, costs=prices) as garage:
        names = "failures", "caught", "warning_days", "cost", "cost_letting_fail", "looks"
        january, february = (garage.json("/v1/report/feed", period=month) for month in ("2025-01", "2025-02"))
        assert [january[name] for name in names] == [1, 1, 2, 0, 980, 31]
        assert [february[name] for name in names] == [1, 0, None, 980, 980, 19]
        printed = json.loads(
            commands.run("ledger", "report", "--period", "2025-01", database_url=sqlite_url).stdout
        )
        assert (printed["feed"], printed["estimated"]) == (january, None)

        page.goto(f"{garage.url}/costs?period=2025-01")
        for words in ("letting things fail 980 EUR", "Failures caught 100% 1 of 1", "Days of warning 2.0"):
            expect(page.locator("#feed-figures")).to_contain_text(words)
        expect(page.locator("#saved, #fleet")).to_have_count(0)
