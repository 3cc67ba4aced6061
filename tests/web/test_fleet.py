"""The Fleet page, timelines and the feed's metrics, on a feed that is small enough to reason about."""

import numpy as np
import pytest

from fleetdx.domain.signals import Asset
from fleetdx.simulation.raw_fleet import when
from tests.feeds.yard import oil, order, signal
from tests.monitoring.test_ledger_metrics import scrape
from tests.web.serving import HEALTHY, OIL_PUMP, case, encoded, lines, model, serving
from tests.web.test_console import text


def send(garage, kind, *messages):
    assert "error" not in garage.post(f"/v1/{kind}", content=lines(*messages)).raise_for_status().text
    garage.site.service.feed.finish(verdicts=True)


def running(asset, days=30, fails_from=np.inf, **readings):
    """Two samples a day. From `fails_from`, the oil pump is failing."""
    noise = np.random.default_rng(0).normal(0, 3, 2 * days).round()
    for day, wobble in zip(np.arange(0, days, 0.5), noise, strict=True):
        read = OIL_PUMP if day >= fails_from else HEALTHY
        yield signal(day, asset, readings=read | {"oil_kpa": read["oil_kpa"] + wobble} | readings, codes=[])


def fleet(garage, view="at_risk", **params):
    return {one["asset"]: one for one in garage.json("/v1/fleet", view=view, **params)["items"]}


def test_a_timeline_shows_a_reading_leave_its_band_with_the_codes_verdicts_and_orders(garage):
    send(garage, "signals", *running("T-7", fails_from=27, volts=12), signal(26.2, raised=["P0299"]))
    send(garage, "orders", order("wo-1", 29.6, 29.9, ["oil_pump"], text="R&R <pump>"))
    timeline = garage.json("/v1/assets/t-7")["timeline"]
    traces = {trace["reading"]: trace for trace in timeline["readings"]}
    kpa = traces["oil_kpa"]
    below = [t for t, v, low in zip(kpa["times"], kpa["values"], kpa["lows"], strict=True) if low and v < low]
    assert below == [when(day) for day in np.arange(27, 30, 0.5)]
    assert kpa["lows"][0] is None
    assert 280 < kpa["lows"][40] < 300 < kpa["highs"][40] < 320
    assert (timeline["readings"][-1]["reading"], traces["volts"]["departure"]) == ("volts", 0)
    assert timeline["codes"] == {"P0299": [when(26.2)]}
    assert [(one["order_id"], one["faults"]) for one in timeline["orders"]] == [("wo-1", ["oil_pump"])]

    page = garage.html("/assets/T-7")
    assert "oil_kpa Below its usual since 28 Jan 2025" in text(page)
    assert "28 Jan 2025: Repair oil_pump</title>" in page
    assert "R&amp;R &lt;pump&gt;" in page
    of_case = text(garage.html(f"/cases/{encoded(timeline['orders'][0]['case_id'])}"))
    assert "oil_kpa Below its usual" in of_case
    assert "volts No lasting change" not in of_case

    earlier = garage.json("/v1/assets/T-7", until="2025-01-20", days=7)["timeline"]
    assert (earlier["earlier"], earlier["later"], earlier["orders"], earlier["codes"]) == (True, True, [], {})
    assert {len(trace["times"]) for trace in earlier["readings"]} == {14}
    assert "no readings in this period" in garage.html("/assets/T-7?until=2020-01-01")
    for asked in ("until=9999-12-31", "until=1900-01-01&days=1100", "days=1e-9", "reading=none"):
        assert garage.get(f"/assets/T-7?{asked}").status_code == 200
    for asked in ("until=soon", "until=0001-01-01", "days=0", "days=nan", "days=1e9"):
        assert garage.get(f"/assets/T-7?{asked}").is_client_error


def test_an_asset_has_a_page_whatever_is_known_of_it(garage):
    garage.send_cases(case("c1", asset="of-cases"))
    garage.site.service.feed.load_assets([Asset("listed", ("VIN-1",), {})])
    send(garage, "orders", order("wo-1", 3, None, None, "of-orders"))
    send(garage, "signals", signal(1, "of-codes", raised=["P0299"]), oil(1, 300, "<one/sample>"))
    assert garage.json("/v1/assets/of-cases")["timeline"] is None
    for asset, shown in [
        ("of-cases", "c1"),
        ("VIN-1", "No signal of this asset"),
        ("of-orders", "still open"),
        ("of-codes", "P0299"),
        ("<one/sample>", "too soon to know what is usual"),
    ]:
        assert shown in text(garage.html(f"/assets/{encoded(asset)}"))
    assert garage.get("/assets/nobody").status_code == 404
    assert list(fleet(garage, "unheard")) == ["listed", "of-orders"]
    assert "of-cases" in fleet(garage, "open")
    assert [a["asset"] for a in garage.json("/v1/fleet", view="unheard", start=1)["items"]] == ["of-orders"]
    assert "/assets/listed" in garage.html("/cases?q=list")


def test_the_fleet_is_ranked_by_money_and_silence_is_judged_by_its_own_clock(open_garage, database_url):
    garage = open_garage(database_url)
    sound = (one for asset in ("A", "B") for one in running(asset))
    send(garage, "signals", *sound, *running("failing", fails_from=28), *running("gone", days=20))
    send(garage, "signals", oil(400, 300, "wrong-clock"))
    first = next(iter(fleet(garage).values()))
    assert (first["asset"], first["suspect"]) == ("failing", "oil_pump")
    assert first["risk"] == pytest.approx(6, abs=0.1)
    assert [one["faults"] for one in first["cases"]] == [["oil_pump"]]
    assert "A" not in fleet(garage)
    assert list(fleet(garage, "silent")) == ["gone"]
    assert "Repair oil_pump" in garage.html("/fleet")

    garage.site.service.feed.map_texts({"Wash": None})
    send(garage, "orders", order("wash", 29.55, 29.6, None, "failing", text="Wash"))
    assert fleet(garage)["failing"]["risk"] == first["risk"]
    send(garage, "orders", order("wo-1", 29.7, None, None, "failing"))
    assert [fleet(garage)["failing"][field] for field in ("risk", "in_workshop")] == [0, True]
    send(garage, "orders", order("wo-1", 29.7, 29.8, ["oil_pump"], "failing"))
    assert "failing" not in fleet(garage)


def test_a_fleet_that_no_model_has_judged_is_not_called_safe(sqlite_url):
    with serving(sqlite_url) as garage:
        assert "No assets yet" in garage.html("/fleet")
        send(garage, "signals", *running("T-7", days=5))
        assert "The risk is not known yet" in garage.html("/fleet")
        garage.install(model())
        assert "No known risk" in garage.html("/fleet")


def test_an_open_audit_keeps_its_verdict_off_the_timeline_and_the_fleet(open_garage):
    garage = open_garage(audit_rate=1)
    send(garage, "signals", *running("T-7", fails_from=28))
    audits = garage.queued()
    assert {(one["risk"], one["suspect"]) for one in fleet(garage).values()} == {(6, None)}
    for path in ("/fleet", "/v1/fleet", "/assets/T-7"):
        assert "oil_pump" not in garage.html(path)
    for path in ("/assets/T-7", f"/cases/{encoded(min(audits))}"):
        assert "Audit</title>" in garage.html(path)
        assert "said repair" not in garage.html(path)


def test_a_repair_that_nothing_foresaw_is_shown_as_such_and_counted(garage):
    send(garage, "signals", *running("T-7", fails_from=28), *running("T-9", days=10))
    garage.site.service.feed.map_texts({"Wash": None})
    charging = (signal(day, "T-8", readings={"volts": 14 if day < 27 else 11}) for day in range(30))
    send(garage, "signals", *running("T-8"), *charging)
    send(
        garage,
        "orders",
        order("caught", 29.75, 30, ["oil_pump"]),
        order("missed", 29.75, 30, ["alternator"], "T-8"),
        order("stray", 29, 30, None, "T-99", text="Made a noise"),
        order("routine", 20, 21, None, text="Oil change", planned=True),
        order("wash", 22, 23, None, text="Wash"),
    )
    assert "Repairs that nothing foresaw: 1" in text(garage.html("/misdiagnoses"))
    page = text(garage.html("/misdiagnoses/unforeseen"))
    assert "alternator on T-8" in page
    assert "volts Below its usual since 28 Jan 2025" in page
    [repair] = garage.json("/v1/unforeseen")["items"]
    assert "Nothing foresaw this repair" in garage.html(f"/cases/{encoded(repair['order']['case_id'])}")
    [mistake] = garage.json("/v1/misdiagnoses")["items"]
    assert "No case was open" in garage.html(f"/misdiagnoses/{mistake['id']}")
    assert "Nothing is wrong</title>" not in garage.html("/assets/T-8")

    next(garage.site.service.feed_figures.measure())
    found = scrape(garage.site.service)
    assert (found["assets", "reporting"], found["assets", "silent"], found["unmapped_orders",]) == (2, 1, 1)
    assert [found["recent_orders", way] for way in ("joined", "unforeseen", "unjoined")] == [1, 1, 1]
    assert found["recent_failures", "caught"] == found["recent_failures", "missed"] == 1
    assert found["recent_warning_seconds",] == pytest.approx(1.75 * 86_400, rel=0.05)


def test_the_signs_of_an_earlier_repair_are_not_offered_for_a_later_one(garage):
    read = ({"volts": 2 if 18 <= day < 21 else 14, "amps": 9 if day > 27 else 10} for day in range(30))
    send(garage, "signals", *(signal(day, readings=HEALTHY | r, codes=[]) for day, r in enumerate(read)))
    send(garage, "orders", order("first", 20.2, 20.5, ["alternator"]), order("second", 29.5, 30, ["fan"]))
    repairs = garage.json("/v1/unforeseen")["items"]
    assert [one["before"]["readings"][0]["reading"] for one in repairs] == ["amps", "volts"]
