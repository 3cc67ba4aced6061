import asyncio
import json

from fleetdx.domain import limits
from fleetdx.web.vendor_bodies import signals_in
from tests import vendor_samples as sent
from tests.web.serving import case, lines


def posted(garage, *replies):
    body = "\n".join(json.dumps(reply, indent=2) for reply in replies)
    return [json.loads(line) for line in garage.post("/v1/signals", content=body).text.splitlines()]


def test_replies_are_posted_as_they_came(garage):
    assert posted(garage, sent.SAMSARA_HISTORY) == [{"asset": "Truck 7"}] * 4
    many = [sent.geotab_record(sent.T0, f"a{n % 3}", data=n) for n in range(3)]
    large = {"result": [record | {"note": "x" * limits.MESSAGE_BYTES} for record in many]}
    assert posted(garage, large) == [{"asset": "b7"}]
    assert posted(garage, {"result": {"data": [], "toVersion": "01"}}) == []
    (refused,) = posted(garage, {"message": "Invalid token", "requestId": "1"})
    assert "Invalid token" in refused["error"]


def test_geotab_s_lists_give_standard_codes_in_the_same_body_and_in_later_ones(sqlite_workshops):
    ledger = sqlite_workshops.open().ledger
    for replies in ((sent.GEOTAB_LISTS, sent.GEOTAB_FAULTS), (sent.GEOTAB_FAULTS,)):
        first, *_ = asyncio.run(signals_in(ledger, lines(*replies).strip().encode()))
        assert json.loads(first) == {"asset": "b7", "time": sent.T0, "raised": ["SPN100-FMI1"]}


def test_a_signal_with_a_vendor_s_word_in_it_is_still_a_signal():
    body = b'{"readings": {"data": 1}, "time": "2026-03-01"}'
    assert asyncio.run(signals_in(None, body)) == [body]


def test_a_case_s_page_says_what_a_code_means(garage):
    garage.post("/v1/cases", content=lines(case("c1") | {"codes": ["SPN100-FMI1"]}))
    assert "dangerously low" in garage.get("/cases/c1").text
