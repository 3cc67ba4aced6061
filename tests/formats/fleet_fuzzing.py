"""The samples and readers for fuzzing a fleet's files, its vendors' replies, and model files."""

import hashlib
import json
import re
import tomllib
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from fleetdx.domain.errors import FleetdxError
from fleetdx.domain.signals import decode_signal
from fleetdx.formats import model_file
from fleetdx.formats.drafting.fleet_draft import draft_fleet_file
from fleetdx.formats.fleet.reading import open_fleet, summary_lines
from fleetdx.formats.vendors.replies import Translator, pages, replies_in, vendor_of
from tests import vendor_samples as sent

SIGNAL = {
    "asset": "T7",
    "time": sent.T0,
    "readings": {"oil": 1.5, "gear": "N"},
    "raised": [{"spn": 1, "fmi": 2}],
}
ORDER = {
    "order_id": 1,
    "asset": "T7",
    "opened": sent.T0,
    "closed": sent.T1,
    "faults": ["a"],
    "text": "b",
    "cost": 3,
}
REPLIES = {
    name: getattr(sent, name.upper())
    for name in ("samsara_history", "samsara_snapshot", "geotab_lists", "geotab_status", "geotab_faults")
}
TEXT_MAP = "text,means\noil change,routine\nnew turbo,turbo + egr\nchecked,ok\n"
FLEET = """horizon = "7d"
lateness = "90m"
zone = "America/Chicago"
assets = [{ file = "units.csv", asset = "Unit", aliases = ["VIN"], encoding = "utf-8" }]
telemetry = [
  { file = "wide.csv", time = ["Date", "Time"], ignore = ["lat"], day_first = true, decimal = "." },
  { file = ["{asset}-long.csv"], time = "ts", name = "pid", value = "value", zone = "-05:00" },
  { file = "samsara*.json", format = "samsara" },
  { file = "geotab*.json", format = "geotab" },
  { file = "logs/{asset}/*.csv", format = "carscanner" },
]
codes = [{ file = "codes.csv", asset = "vin", time = "ts", spn = "spn", fmi = "fmi", active = "active" }]
[[orders]]
file = "orders.csv"
id = "WO"
asset = "Unit"
opened = "Opened"
closed = "Closed"
fault = "Part"
text = "Work"
cost = "Cost"
map = "map.csv"
planned = { Type = ["PM"] }
"""
SOURCES = {
    "units.csv": f"Unit,VIN,model,year\nT7,{sent.VIN},FH16,2019\nT8,V8,R500,2021\n",
    "wide.csv": "asset,Date,Time,oil,gear,lat\nT7,01/03/2026,10:00,120.5,N,4\n"
    "T8,13/03/2026,10:01,90 kPa,D,5\n",
    "T7-long.csv": f"ts,pid,value\n{sent.T0},rpm,900\n{sent.T0},state,On\n1772359260,rpm,950\n",
    "codes.csv": f"vin,ts,spn,fmi,active\nV8,{sent.T0},100,1,true\nV8,{sent.T2},100,1,false\n",
    "orders.csv": "WO,Unit,Opened,Closed,Part,Work,Cost,Type\n"
    "1,T7,2026-03-02,2026-03-03,turbo,new turbo,$1200.50,R\n"
    "1,T7,2026-03-02,,egr,,3,R\n2,T8,2026-03-04,2026-03-04,,oil change,,PM\n",
    "map.csv": TEXT_MAP,
    "logs/T7/2026-03-01 10-00-00.csv": sent.CAR_SCANNER,
} | {f"{name}.json": json.dumps(reply) for name, reply in REPLIES.items()}
ODD = [
    *(
        None,
        True,
        0,
        -1,
        1,
        2**31,
        2**63 - 1,
        0.5,
        1e308,
        -1e308,
        "",
        " ",
        "a",
        "\0",
        "x" * 300,
        "1",
        "²",
        "9" * 5000,
    ),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59Z", "{asset}{asset}", "[", "1e999d", "99999999999d"),
    *([], [[]], [None], [1], [""], ["a", "b", "c"], [{}], {}, {"id": []}, {"": {}}, {"a": None}),
]


def reshaped(value, rng):
    """Plain data with one part, at any depth, dropped, repeated or replaced."""
    if isinstance(value, bytes) and value and rng.random() < 0.8:
        at = rng.randrange(len(value))
        return value[:at] + rng.choice([b"\xff", b"\x7f", b"\0", b""]) + value[at + 1 :]
    if not (value and isinstance(value, dict | list)) or rng.random() < 0.08:
        return rng.choice(ODD)
    copy = value.copy()
    at = rng.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if (chance := rng.random()) < 0.08:
        del copy[at]
    elif chance < 0.12 and isinstance(copy, list):
        copy.append(copy[at])
    else:
        copy[at] = reshaped(copy[at], rng)
    return copy


def reshaped_fleet_file(rng):
    def spelled(value):
        if isinstance(value, dict):
            return (
                "{" + ", ".join(f"{json.dumps(name)} = {spelled(one)}" for name, one in value.items()) + "}"
            )
        return f"[{', '.join(map(spelled, value))}]" if isinstance(value, list) else json.dumps(value)

    fields = reshaped(tomllib.loads(FLEET), rng)
    pairs = fields.items() if isinstance(fields, dict) else ()
    return "".join(f"{json.dumps(name)} = {spelled(value)}\n" for name, value in pairs).encode()


def with_sources(folder, changed):
    (folder / "logs/T7").mkdir(parents=True, exist_ok=True)
    for name, content in (SOURCES | {"fleet.toml": FLEET} | changed).items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / "fleet.toml"


def read_fleet(path):
    with open_fleet(path) as export:
        summary_lines(export.summary)
        list(export.signals())


def read_as_fleet_file(path):
    """A mutated pattern may match only the samples, never a file outside their folder."""
    text = re.sub(rb"(?<![a-z}])/|\.\.|~", b"", path.read_bytes())
    read_fleet(with_sources(path.with_name("fleet"), {"fleet.toml": text}))


def read_as_source(path):
    """The first line names the source that the rest replaces. It is also drafted, as `init` does."""
    name, _, content = path.read_bytes().partition(b"\n")
    fleet = with_sources(path.with_name("fleet"), {name.decode(): content})
    with suppress(FleetdxError):
        draft_fleet_file([fleet.parent / name.decode()], fleet.parent, lambda question: None)
    read_fleet(fleet)


def read_as_posted(path):
    replies, translator = pages(replies_in(path.read_bytes())), Translator()
    if vendor := next(filter(None, map(vendor_of, replies)), None):
        translator.learn(vendor, replies)
        for signal in translator.signals(vendor, replies):
            decode_signal(msgspec.json.encode(signal))


@cache
def _models():
    files = [path.read_bytes() for path in sorted(Path(__file__).with_name("kept").glob("*.model"))]
    start = len(model_file.MAGIC) + 2
    return [(file[:start], msgspec.msgpack.decode(zlib.decompress(file[start + 32 :]))) for file in files]


def reshaped_model(rng):
    """With a right checksum, or nothing past it would be tried."""
    head, fields = rng.choice(_models())
    body = zlib.compress(msgspec.msgpack.encode(reshaped(fields, rng)), level=0)
    return head + hashlib.sha256(body).digest() + body
