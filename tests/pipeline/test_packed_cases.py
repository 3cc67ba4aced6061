"""Packing a batch's cases is quicker, and changes nothing else."""

import json
from random import Random

import msgspec

from fleetdx.demo.fleet import Fleet
from fleetdx.pipeline.packed_cases import FEWEST_MESSAGES, CaseDecoders, PackedReadings
from tests.faults.verifier import rows
from tests.workshop import Workshops

TABLE = """!,,smoke,load_pct <= 40,oil_kpa <= 250,model = FH16,P0087
turbo,1,1,0.2,0.1,0.5,0
oil_pump,1,0.3,0.5,0.9,0.8,0.1
ok,4,0.02,0.3,0.05,0.3,0
"""
ODD_VALUES = [None, True, 7, "n/a", "12.5", "FH16", "F\0H16", "", {"confidence": 0.7}, [], 1e308, -9999]
ODD_FIELDS = [{"case_id": " "}, {"case_id": 7}, {"time": "noon"}, {"asset": "x" * 300}, {"readings": None}]
ODD_FIELDS += [{"dtcs": ["P0087"]}, {"codes": None}, {"readings": {}}, {"asset": None}]


def messages(count, seed, odd=0.0):
    random, made = Random(seed), []
    for case, _ in Fleet(seed=seed, trucks=200, prefix=f"s{seed}").cases(count):
        fields = msgspec.to_builtins(case)
        if random.random() < odd:
            name = random.choice([*fields["readings"], "model", "stranger", "spn", "a\0"])
            fields["readings"][name] = random.choice(ODD_VALUES)
        if random.random() < odd / 2:
            fields |= random.choice(
                [*ODD_FIELDS, {"case_id": f"s{random.randrange(4)}-{random.randrange(50)}"}]
            )
        made.append(json.dumps(fields).encode())
        if random.random() < odd / 4:
            made.append(random.choice([made[-1], made[-1][:-3], made[-1].replace(b": ", b":"), b""]))
    return made


def packed_share(batch):
    decoders = CaseDecoders()
    decoders.learn([(message, decoders.for_batch(len(batch))(message)) for message in batch])
    cases = list(map(decoders.for_batch(len(batch)), batch))
    return sum(isinstance(case.readings, PackedReadings) for case in cases) / len(cases)


def test_wide_messages_in_one_order_are_packed_and_others_are_left_alone():
    def wide(names):
        return [
            json.dumps({"case_id": n, "readings": dict.fromkeys(names(), 1)}).encode() for n in range(200)
        ]

    assert packed_share(messages(200, seed=0)) > 0.9
    names, random = [f"r{n}" for n in range(20)], Random(0)
    assert packed_share(wide(lambda: names)) == 1
    assert packed_share(wide(lambda: random.sample(names, 20))) == 0
    assert packed_share(wide(lambda: [*names, 'a "quoted" name'])) == 0
    assert packed_share(wide(lambda: [f"r{random.random()}" for _ in names])) == 0


def test_packing_changes_no_answer_and_nothing_stored(tmp_path, monkeypatch):
    first, second = messages(150, seed=1), messages(400, seed=2, odd=0.3)
    batches = [first, second, messages(150, seed=3), second + first]

    def run(name):
        with Workshops(url := f"sqlite:///{tmp_path / name}") as workshops:
            service = workshops.open(audit_rate=0.1).install(TABLE).service
            service.outbox.subscribe("escalations")
            answers = [service.pipeline.cases(batch) for batch in batches]
        tables = "cases", "revisions", "escalations"
        stored = [sorted(rows(url, f"SELECT * FROM {table}"), key=repr) for table in tables]
        return answers, stored, list(rows(url, "SELECT messages FROM outbox"))

    packed = run("packed.db")
    monkeypatch.setattr("fleetdx.pipeline.packed_cases.FEWEST_MESSAGES", 100 * FEWEST_MESSAGES)
    assert packed == run("plain.db")
