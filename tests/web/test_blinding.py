"""No route shows a diagnostician what would give an unanswered audit away."""

from fleetdx.ledger import notes, outcomes
from tests.web.serving import OIL_PUMP, case
from tests.web.test_console import crawl, text

TELLING = ('"verdict":"repair"', "oil_pump", "repeat_fault")
PATHS = ["/v1/diagnoses", "/v1/cases", "/v1/assets/truck-1", "/v1/escalations"] + [
    f"/v1/{route}/{case_id}" for route in ("cases", "records", "escalations") for case_id in ("a", "back")
]


def test_an_audit_is_hidden_from_diagnosticians_alone_through_readings_and_the_next_case(open_garage):
    garage = open_garage(audit_rate=1)
    garage.send_cases(case("a", OIL_PUMP, asset="truck-1", time="2027-01-01T00:00:00Z"))
    (back,) = garage.send_cases(case("back", OIL_PUMP, asset="truck-1", time="2027-01-04T00:00:00Z"))
    assert back["reason"] == "repeat_fault"
    whole = garage.json("/v1/diagnoses")
    reader, north = garage.token("finance", "read"), garage.token("north", "diagnose")
    garage.headers.update(reader)
    assert garage.json("/v1/diagnoses") == whole
    assert garage.json("/v1/records/a")["revisions"][0]["diagnosis"]["faults"] == ["oil_pump"]

    garage.headers.update(north)
    replies = [garage.post("/v1/escalations/a/check", json={"reading": "oil_kpa", "value": "90,5"})]
    replies += [garage.post("/v1/escalations/back/claim"), *map(garage.get, PATHS)]
    for reply in replies:
        assert not [word for word in TELLING if word in reply.raise_for_status().text], reply.url
    assert garage.json("/v1/diagnoses")["items"][0] == {"case_id": "a", "revision": 1, "audit": True}
    for path, page in crawl(garage).items():
        if path == "/" or path.startswith(("/cases", "/assets", "/?")):
            assert not [w for w in ("Repair oil_pump", "Why ", "Repeat fault", "%") if w in text(page)], path

    garage.send_outcomes({"case_id": "a", "faults": ["turbo"], "by": "north"})
    assert garage.json("/v1/diagnoses")["items"][:2] == whole["items"]


def test_the_answer_of_an_administrator_who_has_read_the_verdict_is_not_blind(open_garage):
    garage = open_garage(audit_rate=1)
    garage.send_cases(*(case(name, OIL_PUMP) for name in ("read", "read by another", "unread")))
    garage.json("/v1/cases/read")
    garage.get("/v1/records/read by another", headers={"Fleetdx-Name": "south"}).raise_for_status()
    for name in (names := garage.queued()):
        garage.post(f"/cases/{name}/outcome", data={"revision": 1, "choice": "oil_pump"})
    with garage.site.service.ledger.read() as db:
        assert (garage.queued(), notes.unblinded(db, outcomes.of_cases(db, names))) == ([], {"read"})
