"""The endpoints that other systems rely on."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleetdx.domain import limits
from fleetdx.web import bodies, intake
from fleetdx.web.api.examples import BODIES
from fleetdx.web.gatherer import BATCH_MESSAGES
from tests.servers import eventually
from tests.web.serving import HEALTHY, OIL_PUMP, case, encoded, lines, serving


def head(length):
    return f"POST /v1/cases HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode()


def test_a_bad_line_is_answered_in_its_place_and_its_neighbours_are_stored(garage):
    body = lines(case("a", OIL_PUMP)) + "{broken\n\n" + lines(case("b", HEALTHY)) + "\n"
    answers = list(map(json.loads, garage.post("/v1/cases", content=body).text.splitlines()))
    assert [a.get("verdict") or a["line"] for a in answers] == ["repair", 2, 3, "ok"]
    assert "malformed" in answers[1]["error"]
    assert garage.json("/v1/cases/b")["diagnosis"] == answers[3]


@pytest.mark.parametrize(
    "content_type", ["application/x-www-form-urlencoded", "application/json", "text/csv"]
)
def test_the_content_type_does_not_matter(garage, content_type):
    reply = garage.post("/v1/cases", content=lines(case("a")), headers={"Content-Type": content_type})
    assert reply.json()["case_id"] == "a"


def test_a_file_from_windows_is_read(garage):
    body = ("\ufeff" + lines(case("a"), case("b"))).replace("\n", "\r\n")
    answers = garage.post("/v1/cases", content=body).text.splitlines()
    assert [json.loads(answer)["case_id"] for answer in answers] == ["a", "b"]


LAYOUTS = {
    "array": json.dumps,
    "pretty array": lambda messages: json.dumps(messages, indent=2).replace("\n", "\r\n"),
    "array of lines": lambda messages: "[\n" + ",\n".join(map(json.dumps, messages)) + "\n]",
    "pretty objects": lambda messages: "\n" + "\n".join(json.dumps(one, indent=2) for one in messages),
}


def test_json_in_any_layout_is_answered_as_its_lines_are_by_every_call(garage):
    for path in ("/v1/cases", "/v1/outcomes", "/v1/signals", "/v1/orders"):
        messages = [BODIES[path], {"note": "two\nlines"}, BODIES[path]]
        expected = garage.post(path, content=lines(*messages)).text.splitlines()
        assert [json.loads(answer).get("line") for answer in expected] == [None, 2, None], expected
        for name, layout in LAYOUTS.items():
            assert garage.post(path, content=layout(messages)).text.splitlines() == expected, name
        assert garage.post(path, content=json.dumps(BODIES[path], indent=2)).text.splitlines() == expected[:1]


def test_a_time_as_a_spreadsheet_writes_it_is_accepted(garage):
    assert garage.send_cases(case("a", time="2026-01-02 10:00"))[0]["time"] == "2026-01-02T10:00:00Z"


def test_a_slip_in_pretty_json_is_one_error_at_its_line_but_a_bad_first_line_stops_no_other(garage):
    slipped = json.dumps([case("a"), case("b")], indent=1).replace('"b",', '"b"')
    answer = garage.post("/v1/cases", content=slipped).json()
    assert slipped.splitlines()[answer["line"] - 2].strip() == '"case_id": "b"'
    assert garage.json("/v1/cases")["items"] == []
    for bad in ("{", "[", "[]", '{"case_id": "a",', "[" * 100_000):
        answers = garage.post("/v1/cases", content=f"{bad}\n{lines(case('c'))}").text.splitlines()
        assert [json.loads(answer).get("case_id") for answer in answers] == [None, "c"]


def test_an_array_past_a_limit_is_refused_whole(garage, monkeypatch):
    monkeypatch.setattr(limits, "LINES_PER_REQUEST", 2)
    assert garage.post("/v1/cases", json=[case("a")] * 3).status_code == 413
    monkeypatch.setattr(bodies, "DOCUMENT_BYTES", 50)
    assert "the limit is 50 bytes" in garage.post("/v1/cases", json=[case("a")]).json()["error"]
    assert garage.json("/v1/cases")["items"] == []


def test_an_empty_body_gets_an_empty_answer(garage):
    reply = garage.post("/v1/cases", content=b"\n")
    assert (reply.status_code, reply.content) == (200, b"")


def test_a_request_of_several_batches_keeps_its_order_and_line_numbers(garage):
    count = 2 * BATCH_MESSAGES + 5
    answers = garage.send_cases(*(case(str(n), HEALTHY) for n in range(count)), [])
    assert [answer["case_id"] for answer in answers[:-1]] == list(map(str, range(count)))
    assert answers[-1]["line"] == count + 1


def test_concurrent_senders_each_get_their_own_answers(garage):
    def send(sender):
        return [a.get("case_id") or a["line"] for a in garage.send_cases(case(f"c{sender}"), "bad")]

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(send, range(64))) == [[f"c{sender}", 2] for sender in range(64)]


@pytest.mark.parametrize("case_id", ["wo/17/a", "/", "a/claim", "50% #1?", "two\nlines\n", "сбой", "%2F"])
def test_any_id_can_be_read_back_and_claimed(garage, case_id):
    garage.send_cases(case(case_id))
    assert garage.json(f"/v1/cases/{encoded(case_id)}")["case"]["case_id"] == case_id
    assert garage.post(f"/v1/escalations/{encoded(case_id)}/claim").json()["case_id"] == case_id
    assert garage.get(f"/cases/{encoded(case_id)}").status_code == 200


def test_a_case_is_merged_and_gains_its_outcome(garage):
    garage.send_cases(case("a"), {"case_id": "a", "readings": {"oil_kpa": 100}})
    assert garage.json("/v1/cases/a")["outcome"] is None
    assert garage.send_outcomes({"case_id": "a", "faults": ["turbo"]}, {"case_id": "a"})[0] == {
        "case_id": "a"
    }
    stored = garage.json("/v1/cases/a")
    assert stored["case"]["readings"] == OIL_PUMP
    assert (stored["diagnosis"]["revision"], stored["outcome"]["faults"]) == (2, ["turbo"])
    report = garage.json("/v1/report")
    assert (report["cases"], report["cost"], report["false_positives"]) == (1, 10, 1)


def test_an_unknown_case_is_404_with_a_cause(garage):
    reply = garage.get("/v1/cases/nope")
    assert (reply.status_code, reply.json()) == (404, {"error": "there is no case 'nope'"})


def test_a_request_declared_too_large_is_refused_before_its_body_is_sent(garage):
    with socket.create_connection(("127.0.0.1", garage.base_url.port), timeout=60) as connection:
        connection.sendall(head(limits.REQUEST_BYTES + 1))
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize(("limit", "value"), [("REQUEST_BYTES", 200), ("LINES_PER_REQUEST", 9)])
def test_a_stream_past_a_limit_is_refused_whole(garage, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    reply = garage.post("/v1/cases", content=(lines(case(str(n))).encode() for n in range(10)))
    assert reply.status_code == 413
    assert f"the limit is {value} " in reply.json()["error"]
    assert garage.json("/v1/cases")["items"] == []


def test_while_others_fill_the_memory_for_requests_only_a_large_one_must_come_again(garage, monkeypatch):
    monkeypatch.setattr(intake, "HELD_BYTES", 100)
    large = lines(*(case(str(n)) for n in range(200)))
    with socket.create_connection(("127.0.0.1", garage.base_url.port), timeout=60) as unfinished:
        unfinished.sendall(head(1000) + b" " * 500)
        eventually(lambda: garage.post("/v1/cases", content=large).status_code == 503)
        assert garage.send_cases(case("a"))[0]["case_id"] == "a"
    eventually(lambda: garage.post("/v1/cases", content=large).status_code == 200)


def test_a_compressed_body_is_refused_by_name(garage):
    reply = garage.post("/v1/cases", content=b"\x1f\x8b", headers={"Content-Encoding": "gzip"})
    assert (reply.status_code, reply.json()) == (415, {"error": "send the lines uncompressed"})


def test_while_the_database_is_down_nothing_is_acknowledged_and_then_work_resumes(
    private_postgres, monkeypatch
):
    monkeypatch.setattr(intake, "STALL_SECONDS", 0)
    with serving(private_postgres.url) as garage:
        private_postgres.stop()
        assert garage.get("/healthz").status_code == 200  # idle
        assert garage.post("/v1/cases", content=lines(case("a"))).status_code == 503
        assert garage.get("/healthz").status_code == 503
        assert garage.get("/").status_code == 503
        assert "fleetdx_batch_failures_total" in garage.get("/metrics").text
        private_postgres.start()
        assert garage.send_cases(case("a"))[0]["revision"] == 1
        assert garage.get("/healthz").status_code == 200
