"""The rest of the API: all that the console shows and does."""

import csv
import json
import re
import time
from datetime import UTC, datetime, timedelta

import pytest

from fleetdx.demo.fleet import Fleet
from fleetdx.domain.messages import encode
from tests.web.serving import HEALTHY, OIL_PUMP, case, model


def paged(garage, path, **params):
    found, page = [], garage.json(path, limit=2, **params)
    while True:
        found += [item["case_id"] for item in page["items"]]
        if not page["next"]:
            return found
        page = garage.json(path, limit=2, cursor=page["next"], **params)


def test_listings_page_through_everything_once_on_each_database(open_garage, database_url):
    garage = open_garage(database_url)
    ids = [f"a{n}" for n in range(5)]
    garage.send_cases(
        *(case(f"a{n}", OIL_PUMP, asset="truck/1", time=f"2026-0{9 - n}-01T00:00:00Z") for n in range(5))
    )
    garage.send_cases(
        *(case(f"b{n}", asset=f"truck/2{n}") for n in range(3)), case("%", HEALTHY, asset="van")
    )
    garage.send_outcomes(*({"case_id": case_id, "faults": ["turbo"]} for case_id in [*ids, "a-early"]))
    assert paged(garage, "/v1/cases") == ["b2", "b1", "b0", "%", *reversed(ids)]
    assert paged(garage, "/v1/cases", prefix="a") == ids
    assert paged(garage, "/v1/cases", prefix="%") == ["%"]
    assert paged(garage, "/v1/assets/truck%2F1") == ids
    assert paged(garage, "/v1/escalations") == ["b0", "b1", "b2"]
    assert garage.json("/v1/assets", prefix="truck", limit=3)["items"] == ["truck/1", "truck/20", "truck/21"]
    worst = garage.json("/v1/misdiagnoses")["items"][0]
    assert len(set(paged(garage, f"/v1/misdiagnoses/{worst['id']}"))) == worst["cases"] > 2


def test_bad_parameters_are_refused_with_a_cause_on_each_database(open_garage, database_url):
    garage = open_garage(database_url)
    for path in (
        *("/v1/cases?cursor=x", "/v1/cases?limit=0", "/v1/cases?prefix=%00", "/v1/cases/%00"),
        *("/v1/assets/%00", "/v1/assets?prefix=%00", "/v1/escalations?cursor=é", "/v1/escalations/%00"),
        *(f"/v1/misdiagnoses/{2**70}", "/v1/report/periods?days=9999", "/v1/records/%ff"),
        f"/v1/models/compare?champion={2**70}&challenger=1",
    ):
        reply = garage.get(path)
        assert reply.status_code in (400, 404), path
        assert reply.json()["error"]


def test_a_claim_has_one_owner_until_it_is_released(garage):
    garage.send_cases(case("a"))
    other = {"Fleetdx-Name": "workshop-4"}
    assert garage.post("/v1/escalations/a/claim").json()["owner"] == "local"
    answer = {"reading": "oil_kpa", "value": 100}
    assert garage.post("/v1/escalations/a/claim", headers=other).status_code == 409
    assert garage.post("/v1/escalations/a/check", json=answer, headers=other).status_code == 409
    garage.post("/v1/escalations/a/release")
    assert garage.post("/v1/escalations/a/claim", headers=other).json()["owner"] == "workshop-4"


def test_answering_the_next_check_settles_the_case(garage):
    garage.send_cases(case("a"))
    reading = garage.json("/v1/escalations/a")["next_check"]["reading"]
    diagnosis = garage.post("/v1/escalations/a/check", json={"reading": reading, "value": 100}).json()
    assert (diagnosis["revision"], diagnosis["faults"], garage.queued()) == (2, ["oil_pump"], [])
    assert garage.json("/v1/records/a")["escalation"]["resolution"] == "settled"


def test_defer_and_cannot_tell_clear_the_queue_and_confirm_nothing(garage):
    garage.send_cases(case("a"), case("b"))
    until = datetime.now(UTC) + timedelta(hours=1)
    garage.post("/v1/escalations/a/defer", json={"until": until.isoformat()}).raise_for_status()
    garage.post("/v1/escalations/b/cannot-tell").raise_for_status()
    assert (garage.queued(), garage.queued(deferred=True)) == ([], ["a"])
    assert len(garage.get("/v1/history.csv").text.splitlines()) == 1


def test_a_misdiagnosis_is_explained_by_the_model_of_its_day_under_todays_names(garage):
    garage.send_cases(case("a", OIL_PUMP))
    garage.send_outcomes({"case_id": "a", "faults": ["turbo", "gasket"]})
    garage.install(model().with_options(cap=0.4))
    garage.post("/v1/faults/turbo/rename", json={"name": "turbocharger"}).raise_for_status()
    why = garage.json("/v1/records/a")["misdiagnosis"]["why"]
    assert (set(why), why["gasket"]) == ({"oil_pump", "gasket", "turbocharger"}, None)
    against = why["turbocharger"]["changes"][0]
    assert against["reading"] == "oil_kpa"
    assert against["change"] < -0.4  # the later model's cap would not allow it


def test_merging_two_faults_undoes_the_mistakes_between_them(garage):
    garage.send_cases(case("a", OIL_PUMP))
    assert garage.post("/v1/faults", json={"name": "oil/pump"}).json() == "oil/pump"
    garage.send_outcomes({"case_id": "a", "faults": ["oil/pump"]})
    assert garage.post("/v1/faults/oil%2Fpump/rename", json={"name": "oil_pump"}).status_code == 409
    garage.post("/v1/faults/oil%2Fpump/merge", json={"name": "oil_pump"}).raise_for_status()
    assert garage.json("/v1/misdiagnoses")["items"] == []
    assert garage.json("/v1/faults")["items"] == ["injector", "oil_pump", "turbo"]


def test_the_reports_by_period_and_fault_agree_with_the_whole(garage):
    garage.send_cases(*(case(f"c{day}", OIL_PUMP, time=f"2026-01-0{day}T12:00:00Z") for day in (1, 2, 3)))
    garage.send_outcomes(*({"case_id": f"c{day}", "faults": ["turbo"]} for day in (1, 3)))
    periods = garage.json("/v1/report/periods")["items"]
    assert [period["cost"] for period in periods] == [10, 0, 10]
    assert garage.json("/v1/report")["cost"] == 20
    assert garage.json("/v1/report/faults")["turbo"]["false_negatives"] == 2


def test_the_export_holds_confirmed_cases_and_no_formula(garage):
    garage.send_cases(case("=cmd()", OIL_PUMP), case("unconfirmed"))
    garage.send_outcomes({"case_id": "=cmd()", "faults": ["turbo"]})
    (row,) = csv.DictReader(garage.get("/v1/history.csv").text.splitlines())
    assert (row["case_id"][1:], row["faults"], row["oil_kpa"]) == ("=cmd()", "turbo", "100")


def test_the_next_case_meets_the_model_that_was_pinned_or_rolled_back_to(garage):
    garage.install(model().with_options(cap=0.01))
    assert garage.post("/v1/models/rollback").json()["pinned"]
    assert garage.send_cases(case("a"))[0]["model"] == "1"
    garage.post("/v1/models/2/pin")
    assert garage.send_cases(case("b"))[0]["model"] == "2"
    assert not garage.post("/v1/models/unpin").json()["pinned"]
    assert [model["in_service"] for model in garage.json("/v1/models")["items"]] == [True, False]
    assert garage.post("/v1/models/9/pin").status_code == 404


def test_a_rebuild_that_is_asked_for_is_recorded_and_every_page_shows_its_model(garage):
    fleet = list(Fleet(seed=1, trucks=50).cases(500))
    for part, answered in ((fleet[:300], 300), (fleet[300:], 100)):
        garage.post("/v1/cases", content=b"\n".join(encode(case) for case, _ in part))
        garage.send_outcomes(*({"case_id": c.case_id, "faults": faults} for c, faults in part[:answered]))
        if answered == 300:
            assert garage.post("/v1/rebuilds").status_code == 202
            while not (rebuilds := garage.json("/v1/rebuilds")["items"]):
                time.sleep(0.1)
            garage.post(f"/v1/models/{rebuilds[0]['version']}/pin").raise_for_status()
    assert rebuilds[0]["decision"] == "promoted"
    assert "Model 2 costs less" in garage.html("/models/compare?champion=1&challenger=2")
    assert "promoted 2" in garage.html("/models")
    assert "<circle" in garage.html("/costs")
    queued = garage.json("/v1/escalations")["items"]
    assert "Similar confirmed cases" in garage.html(f"/cases/{queued[0]['case_id']}")


def test_the_openapi_document_describes_every_call_and_has_no_loose_reference(garage):
    document = garage.json("/openapi.json")
    assert {"/v1/cases", "/v1/cases/{case_id}", "/v1/report", "/healthz"} <= set(document["paths"])
    referred = set(re.findall(r'"\$ref": "([^"]+)"', json.dumps(document)))
    assert referred == {f"#/components/schemas/{name}" for name in document["components"]["schemas"]}
    page = garage.html("/docs")
    assert all(f"<code>{path}</code>" in page for path in document["paths"])
    assert "://" not in page


@pytest.mark.parametrize("path", ["/v1/faults", "/faults"])
def test_only_cases_and_outcomes_may_be_large(garage, path):
    assert garage.post(path, data={"name": "x" * 600_000}).status_code == 413
