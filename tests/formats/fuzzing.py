"""Feeds mutated files and messages to every parser, which may raise only fleetdx's own errors.

`python -m tests.formats.fuzzing SECONDS [SEED [TARGET...]]` runs for that long.
"""

import gzip
import io
import json
import random
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from collections import Counter
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from unittest.mock import patch

import msgspec
import pyarrow.csv
import pyarrow.parquet

from fleetdx.domain.errors import FleetdxError
from fleetdx.domain.messages import Outcome, decode_case, decode_outcome, encode
from fleetdx.domain.signals import decode_order, decode_signal
from fleetdx.formats import side_files
from fleetdx.formats.costs_file import read_costs
from fleetdx.formats.glossary_file import read_glossary
from fleetdx.formats.history import read_cases, read_history, read_outcomes
from fleetdx.formats.models import read_model
from fleetdx.formats.tabular import delimited, text
from fleetdx.formats.text_map import read_text_map
from tests.formats import fleet_fuzzing as fleet
from tests.formats.samples import CASES, CLEAN, COSTS, TABLE, as_workbook, rows

WORDS = r""", ; " ' ` # ! = <= + - / . : [ ] { } \ ? 0 1,234 1.234 (1) é ² null true NaN 1e999 -0 1e308
ok na [] {} case_id faults time codes readings "readings": {"confidence":15} \ud800 \u0000 31/12/99
0001-01-01T00:00:00+23:59 9999-12-31T23:59:59-23:59"""
TOKENS = [
    *(word.encode() for word in [*WORDS.split(), *"\n\r\t \0\u0661\u2028\ufeff"]),
    *(b"\xff", b"\x81", b"9" * 400, b"9" * 5000, b"[" * 2000, b"x" * 300),
]
WORKBOOK = as_workbook(cases=[*rows(), [1, 2.5, datetime(2027, 1, 2), True]])
MESSAGE = json.dumps(msgspec.to_builtins(CASES[0]) | {"faults": ["pump"]}).replace(
    "1.0", '{"confidence": 0.7}'
)
OUTCOME = encode(Outcome("c1", ("a", "b"), True, 1, "workshop-3", "a note", CASES[0].time))
FLAT = "".join(
    json.dumps(dict(zip(rows()[0], row, strict=True))).replace('"340"', "340") + "\n" for row in rows()[1:]
)


def mutated(data, rng):
    data = bytearray(data.encode() if isinstance(data, str) else data)
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        at, other = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        if rng.random() < 0.5:  # a whole word, which gets further than a broken one
            while at and data[at - 1 : at].isalnum():
                at -= 1
            end = next((n for n in range(at, len(data)) if data[n] in b',;"}\n'), len(data))
        else:
            end = at + rng.choice([0, 0, 1, 1, 4, 30, len(data)])
        data[at:end] = rng.choice(
            [rng.choice(TOKENS)] * 4 + [b"", rng.randbytes(1), data[other : other + 40]]
        )
    return bytes(data)


def mutated_workbook(rng):
    if rng.random() < 0.2:
        return mutated(WORKBOOK, rng)
    with zipfile.ZipFile(io.BytesIO(WORKBOOK)) as old, zipfile.ZipFile(saved := io.BytesIO(), "w") as new:
        victim = rng.choice([*old.namelist(), *["xl/worksheets/sheet1.xml"] * 10])
        for name in old.namelist():
            new.writestr(name, mutated(old.read(name), rng) if name == victim else old.read(name))
    return saved.getvalue()


def mutated_parquet(rng):
    table = pyarrow.csv.read_csv(io.BytesIO(CLEAN.encode()), pyarrow.csv.ReadOptions(use_threads=False))
    pyarrow.parquet.write_table(table, saved := io.BytesIO(), compression="none")
    data = bytearray(saved.getvalue())
    data[rng.randrange(len(data))] = rng.randrange(256)
    return bytes(data)


def read_every_way(path):
    for read in (read_cases, read_outcomes):
        with suppress(FleetdxError):
            list(read(path))
    read_history(path)


def read_by_both_parsers(path):
    """Where both read a file, they must agree."""
    plain = read_history(path)
    with patch.object(delimited, "_WORTH_ARROW", 0):
        fast = read_history(path)
    assert (list(plain.batch.cases()), plain.faults) == (list(fast.batch.cases()), fast.faults)
    with patch.object(text, "CHUNK_BYTES", 37):
        read_history(path)


def read_by_arrow(path):
    with patch.object(delimited, "_WORTH_ARROW", 0):
        read_every_way(path)


def of(*samples):
    return lambda rng: mutated(rng.choice(samples), rng)


def of_json(*samples):
    def make(rng):
        sample = rng.choice(samples)
        return (
            mutated(json.dumps(sample), rng)
            if rng.random() < 0.3
            else json.dumps(fleet.reshaped(sample, rng)).encode()
        )

    return make


def mutated_fleet_file(rng):
    return mutated(fleet.FLEET, rng) if rng.random() < 0.3 else fleet.reshaped_fleet_file(rng)


def mutated_source(rng):
    name, text = rng.choice(list(fleet.SOURCES.items()))
    return f"{name}\n".encode() + (of_json(json.loads(text)) if name.endswith(".json") else of(text))(rng)


DELIMITED = of(
    CLEAN,
    CLEAN.replace(",", ";").replace(".", ","),
    CLEAN.replace("2027-01-02T10:00:00Z", "2 Jan 2027 10:00"),
)
TARGETS = {
    "delimited": (DELIMITED, read_every_way),
    "arrow": (DELIMITED, read_by_arrow),
    "agreement": (DELIMITED, read_by_both_parsers),
    "encodings": (
        of(CLEAN.encode("utf-16"), CLEAN.encode("cp1252"), gzip.compress(CLEAN.encode(), mtime=0)),
        read_every_way,
    ),
    "json": (of(FLAT, f"{MESSAGE}\n{FLAT}", f"[\n{MESSAGE}]", OUTCOME), read_every_way),
    "workbook": (mutated_workbook, read_history),
    "parquet": (mutated_parquet, read_history),
    "event lines": (of("# in\nevA,1\nevB,0.5\nmodel = x,0\n"), lambda path: list(read_cases(path))),
    "table text": (of(TABLE), read_model),
    "costs": (of(COSTS), read_costs),
    "catalogue": (
        of("model,x,y\nFH16,1.5,disc\nR,2,\n", '{"model": "a", "x": 1}'),
        side_files.read_catalogue,
    ),
    "relevance": (
        of("fault,readings\na,b+c\n", '{"fault": "a", "readings": ["b"]}'),
        side_files.read_relevance,
    ),
    "descriptions": (of("code,description\nSPN 1 FMI 2,low\n"), side_files.read_code_descriptions),
    "case": (of(MESSAGE), lambda path: decode_case(encode(decode_case(path.read_bytes())))),
    "outcome": (of(OUTCOME), lambda path: encode(decode_outcome(path.read_bytes()))),
    "signal": (of_json(fleet.SIGNAL), lambda path: encode(decode_signal(path.read_bytes()))),
    "order": (of_json(fleet.ORDER), lambda path: encode(decode_order(path.read_bytes()))),
    "reply": (of_json(*fleet.REPLIES.values()), fleet.read_as_posted),
    "fleet file": (mutated_fleet_file, fleet.read_as_fleet_file),
    "fleet source": (mutated_source, fleet.read_as_source),
    "text map": (of(fleet.TEXT_MAP, '{"text": "a", "means": ["b"]}'), read_text_map),
    "glossary": (
        of("reading,name,unit\noil,oil pressure,kPa\n", '{"reading": "a", "unit": "b"}'),
        read_glossary,
    ),
    "model file": (fleet.reshaped_model, read_model),
}


def attempt(target, seed, path):
    """Whether the input for this seed was accepted."""
    make, read = TARGETS[target]
    path.write_bytes(make(random.Random(seed)))
    with suppress(FleetdxError):
        read(path)
        return True
    return False


def main(seconds, first_seed=0, *targets):
    warnings.simplefilter("error")
    results, failures, seed = Counter(), {}, int(first_seed)
    end = time.monotonic() + float(seconds)
    with tempfile.TemporaryDirectory() as folder:
        while time.monotonic() < end:
            for target in targets or TARGETS:
                try:
                    results["accepted" if attempt(target, seed, Path(folder, "input")) else "refused"] += 1
                except KeyboardInterrupt:
                    raise
                except BaseException as error:  # a panic in a Rust library is no Exception
                    results["failed"] += 1
                    place = traceback.extract_tb(error.__traceback__)[-1]
                    if failures.setdefault((place.filename, place.lineno, type(error)), seed) == seed:
                        print(
                            f"{target}, seed {seed}: {place.filename}:{place.lineno}: {error!r:.200}",
                            flush=True,
                        )
            seed += 1
    print(f"{dict(results)} in {time.process_time():.0f} CPU seconds")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
