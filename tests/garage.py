"""Small tables and histories whose right answers can be worked out by hand."""

import csv
import random
from datetime import UTC, datetime, timedelta

from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.model import Model
from fleetdx.formats.table_text import parse_table

TABLE = "!,,smoke,knock\nturbo,1,1,0\ninjector,1,0,1\nok,2,0,0\n"

# With TABLE: right, right, right, wrong fault, missed, needless repair, escalated, unconfirmed.
CASES = """case_id,smoke,knock,faults
a,1,0,turbo
b,0,1,injector
c,0,0,ok
d,1,0,injector
e,0,0,turbo
f,0,1,ok
g,,,turbo
h,1,0,
"""


def diagnoser(table=TABLE, costs=DEFAULT_COSTS, **options):
    return Diagnoser(Model.of_table(parse_table(table, "the table")).with_options(**options), costs)


def rows(text=CASES):
    return list(csv.DictReader(text.splitlines()))


def history(size=300, seed=0, mislabelled=0.0):
    """Low oil pressure is the oil pump, and smoke is the turbo. The cases are an hour apart."""
    rng, start = random.Random(seed), datetime(2027, 1, 1, tzinfo=UTC)
    outcomes = ["ok", "ok", "oil_pump", "turbo"]
    return [
        {
            "case_id": f"s{seed}-{at}",
            "time": (start + timedelta(hours=at)).isoformat(),
            "oil_kpa": round(rng.gauss(100 if fault == "oil_pump" else 300, 15), 1),
            "smoke": fault == "turbo",
            "model": rng.choice(["FH16", "R450"]),
            "faults": rng.choice(outcomes) if rng.random() < mislabelled else fault,
        }
        for at, fault in enumerate(rng.choices(outcomes, k=size))
    ]


def write(path, records):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(records[0]))
        writer.writeheader()
        writer.writerows(records)
    return path
