"""Odd messages, through both entrances."""

import base64
import json

import pytest

from tests.system.talking import by_case, post, simulated

BAD = {
    b'{"case_id": "x", "readings": {': "truncated",
    b"[]": "Expected `object`",
    b'{"case_id": "\xff\xfe"}': "UTF-8",
    b'{"case_id": "x", "readings": {"\xff": 1}}': "UTF-8",
    b'{"case_id": "x\\ud800"}': "surrogate|truncated",
    b'{"case_id": "x", "readings": {"load_pct": NaN}}': "malformed",
    b'{"case_id": "x", "readings": {"load_pct": 1e999}}': "out of range",
    b'{"case_id": "x", "readings": {"smoke": {"confidence": 15}}}': "smoke",
    b'{"case_id": "a\\u0000b"}': "NUL",
    b'{"case_id": "x", "extra": ' + b"[" * 100_000 + b"]" * 100_000 + b"}": "nested too deeply",
    b'{"case_id": "x", "time": "0001-01-01T00:00:00+23:00"}': "is not a date",
    b'{"readings": {}}': "case_id",
}
BAD_OUTCOMES = [b"[]", b'{"case_id": "x"}', b'{"case_id": "x", "faults": ["ok", "turbo"]}']


@pytest.fixture(params=["topic", "http"])
def exchange(request, commands, kafka, fleet_model, database_url, http):
    """Sends messages by one entrance, and returns those that it rejected, with the reason for each."""
    commands.settings["database_url"] = database_url
    commands.run("models", "install", fleet_model)
    process = commands.worker() if request.param == "topic" else commands.serve()

    def exchange(kind, messages):
        if request.param == "topic":
            kafka.send(kind, [(b"one key, so in order", m) for m in [None, *messages]])  # a tombstone first
            process.until(lambda: not kafka.lag())
        else:
            assert len(post(http, process, kind, messages)) == len(messages)
        return {base64.b64decode(r["message_base64"]): r["error"] for r in kafka.read("rejects")}

    exchange.tombstones = {b""} if request.param == "topic" else set()
    return exchange


def odd_cases(usual):
    readings, codes = usual["readings"], ["P0087", "SPN100-FMI1"]
    changes = {
        "plain": {},
        42: {},
        "numbers as text": {"readings": {n: str(v) if n != "smoke" else v for n, v in readings.items()}},
        "spelled codes": {"codes": ["p0087", "SPN 100 FMI 1", "P0087", "SPN 0 FMI 0"]},
        "strangers": {"readings": readings | {"new_sensor": 1}, "codes": [*codes, "U3FFF"]},
        "new label": {"readings": readings | {"model": "prototype"}},
        "text for a number": {"readings": readings | {"load_pct": "high"}},
        "without that number": {"readings": readings | {"load_pct": None}},
        "extremes": {"readings": {"load_pct": 1e308, "odometer_km": -1e308, "a b": "c\0d"}},
        "<script>'\"\n=cmd() %s :x \\ é": {},
        "year 9999": {"time": "9999-12-31T23:59:59Z", "asset": "\U0001f69a" * 256},
        "\U0001f69a" * 256: {"time": "0001-01-01T00:00:00Z", "asset": "\U0001f69b" * 256},
    }
    return [usual | {"case_id": case_id, "codes": codes} | change for case_id, change in changes.items()]


def test_bad_messages_are_rejected_with_their_bytes_and_odd_ones_are_diagnosed(exchange, kafka):
    good, outcomes = simulated(len(BAD) + 1)
    odd = odd_cases(good[0])
    lines = [json.dumps(case).encode() for case in good + odd]
    between = [line for pair in zip(lines, BAD, strict=False) for line in pair] + lines[len(BAD) :]

    rejects = exchange("cases", between)
    assert rejects.keys() == BAD.keys() | exchange.tombstones
    assert all(any(word in rejects[bad] for word in cause.split("|")) for bad, cause in BAD.items()), (
        rejects.values()
    )
    diagnoses = by_case(kafka.read("diagnoses"))
    assert diagnoses.keys() == {str(case["case_id"]) for case in good + odd}

    probabilities = {case_id: diagnosis["probabilities"] for case_id, diagnosis in diagnoses.items()}
    for same in ("42", "numbers as text", "spelled codes", "strangers"):
        assert probabilities[same] == probabilities["plain"]
    assert probabilities["text for a number"] == probabilities["without that number"]
    assert {"new_sensor", "U3FFF"} <= set(diagnoses["strangers"]["unknown_readings"])
    assert any("model" in name for name in diagnoses["new label"]["unknown_readings"])
    assert any("load_pct" in name for name in diagnoses["text for a number"]["unknown_readings"])

    outcomes += [{"case_id": case["case_id"], "faults": ["<b>'\"\n"], "note": "=cmd()"} for case in odd]
    rejects = exchange("outcomes", [*BAD_OUTCOMES, *(json.dumps(outcome).encode() for outcome in outcomes)])
    assert rejects.keys() == {*BAD, *BAD_OUTCOMES, *exchange.tombstones}
