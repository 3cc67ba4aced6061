"""The parser for a batch's usual readings must give what a full decoding gives."""

import json
import random

import numpy as np
import pytest

from fleetdx.domain.errors import InputError
from fleetdx.domain.limits import MESSAGE_BYTES
from fleetdx.feeds import packing
from fleetdx.feeds.looks.traffic import WORD, unpacked_names
from fleetdx.feeds.packing import FEWEST_MESSAGES, signal_packer
from tests.feeds.yard import TABLE, Yard, in_any_order, signal
from tests.workshop import Workshops

NOW = 1.8e9
USUAL = {"asset": "T-7", "time": "2027-01-02T10:00:00Z", "readings": {"rpm": 900, "öl kPa": 301.5}}
ASSETS = ["T-7", " T-7 ", 7, "", " ", "a\0", "x" * 999, None, 1.5, True]
TIMES = [
    *("2027-01-02T10:00:00Z", "2027-01-02T10:00:00.1234567+02:00", "2027-01-02 10:00", "2027-01-02"),
    *("01/02/2027", "1850-01-01T00:00:00Z", "2099-01-01T00:00:00Z", "soon", "", 1.7e9, 1700000000000, None),
]
VALUES = [0, -1.5, 2**53 + 1, 10**30, 10**400, 1e-320, True, None, "12", "amber", [1], float("nan")]
EXTRAS = [{"raised": ["P0087"]}, {"codes": []}, {"cleared": None}, {"odometer": 1}, {"readings": None}]


def outcome(pack, message):
    try:
        asset, time, piece, event = pack(message)
    except InputError as error:
        return str(error)
    end = WORD + WORD * int.from_bytes(piece[5:WORD], "little")
    (names,), row = unpacked_names(piece[WORD:end]) or [[]], np.frombuffer(piece[end:]).tolist()
    return asset, time, row[:1], sorted(zip(names, map(repr, row[1:]), strict=True)), event


def near_the_usual(rng):
    readings = list(USUAL["readings"].items())
    match rng.randrange(8):
        case 0:
            readings[0] = "rpm", rng.choice(VALUES)
        case 1:
            readings = rng.choice([readings[::-1], readings[1:], [*readings, ("egt", 1)], []])
    fields = USUAL | {"readings": dict(readings)}
    for name, choices in (("asset", ASSETS), ("time", TIMES)):
        fields |= {name: rng.choice(choices)} if rng.random() < 0.3 else {}
    fields |= rng.choice(EXTRAS) if rng.random() < 0.1 else {}
    message = bytearray(json.dumps(fields, ensure_ascii=rng.random() < 0.5).encode())
    if rng.random() < 0.2:
        message[rng.randrange(len(message))] = rng.randrange(256)
    return bytes(message)


def test_a_message_is_packed_or_refused_alike_whatever_its_batch_holds():
    usual, rng = json.dumps(USUAL).encode(), random.Random(0)
    quick, full = signal_packer([usual] * FEWEST_MESSAGES, NOW), signal_packer([], NOW)
    twice = usual.replace(b'"rpm"', b'"rpm": 1, "rpm"')
    for message in (b"", twice, usual + b" " * MESSAGE_BYTES, *(near_the_usual(rng) for _ in range(3000))):
        assert outcome(quick, message) == outcome(full, message), message[:200]


def test_the_usual_sample_is_not_decoded_in_full(monkeypatch):
    monkeypatch.setattr(packing, "signal_decoder", lambda now: None)
    usual = json.dumps(USUAL).encode()
    pack = signal_packer([None, b"{", *[usual] * FEWEST_MESSAGES], NOW)
    assert outcome(pack, usual)[3] == [("rpm", "900.0"), ("öl kPa", "301.5")]


@pytest.mark.parametrize("name", ['pipe 2"', "a\\b", "a\tb", "\x7f", "", "reading_1", "__class__"])
def test_the_usual_readings_may_have_any_name(name):
    message = json.dumps(USUAL | {"readings": {name: 1, "rpm": 2}}).encode()
    assert outcome(signal_packer([message] * FEWEST_MESSAGES, NOW), message)[3] == sorted(
        [(name, "1.0"), ("rpm", "2.0")]
    )


def test_a_large_batch_gives_what_small_ones_give(tmp_path):
    sent = [
        signal(at / 100, f"T-{at % 3}", readings={"rpm": at, "oil_kpa": 100 if at > 200 else 300})
        for at in range(2 * FEWEST_MESSAGES)
    ]
    sent[50], sent[70] = signal(0.5, "T-1", raised=["P0087"]), {"asset": "T-1"}
    found = []
    for size in (len(sent), FEWEST_MESSAGES - 1):
        with Workshops(f"sqlite:///{tmp_path}/{size}.db") as workshops:
            yard = Yard(workshops, workshops.open().install(TABLE))
            answers = [a for at in range(0, len(sent), size) for a in yard.signals(*sent[at : at + size])]
            found.append((answers, yard.wait().assets_state(), in_any_order(yard.diagnoses())))
    assert found[0] == found[1]
    assert [at for at, answer in enumerate(answers) if "error" in answer] == [70]
    assert len(yard.verdicts()) >= 3
