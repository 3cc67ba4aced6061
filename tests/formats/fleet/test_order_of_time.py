import math
import random
from itertools import pairwise

import pytest

from fleetdx.formats.fleet import reading, spill
from fleetdx.formats.fleet.reading import open_fleet

START = 1_700_000_000


@pytest.fixture(params=range(5))
def shuffled(request, fleet_file, monkeypatch):
    """A fleet in many files and no order, with its signals as (time, asset, value)."""
    monkeypatch.setattr(reading, "BATCH_ROWS", 100)
    monkeypatch.setattr(spill, "RUN_BYTES", 5000)
    rng = random.Random(request.param)
    moments = rng.choice([150, 10**6])
    rows = [(START + rng.randrange(moments), f"T{rng.randrange(5)}", value) for value in range(1000)]
    files = {}
    for part in range(10):
        lines = [f"{time},{asset},{value}" for time, asset, value in rows[part::10]]
        files[f"{part}.csv"] = "\n".join([f"time,asset,r{part % 2}", *lines])
    with open_fleet(fleet_file('[[telemetry]]\nfile = "*.csv"', files)) as fleet:
        yield fleet, sorted(rows)


def test_any_span_comes_whole_in_small_batches_in_order_of_time(shuffled, as_signals):
    fleet, rows = shuffled
    for start, end in [
        (-math.inf, math.inf),
        (rows[200][0], rows[700][0]),
        (0, rows[0][0]),
        (START + 9, START),
    ]:
        batches = list(map(as_signals, fleet.signals(start, end)))
        assert all(earlier[-1].time < later[0].time for earlier, later in pairwise(batches))
        assert all(len(batch) < 200 for batch in batches)
        given = sorted((s.time, s.asset, *s.readings.values()) for batch in batches for s in batch)
        assert given == [row for row in rows if start <= row[0] < end]


def test_the_time_of_a_share_is_exact(shuffled):
    fleet, rows = shuffled
    assert (fleet.first, fleet.last) == (rows[0][0], rows[-1][0])
    for eighths in range(1, 9):
        assert fleet.time_at(eighths / 8) == rows[eighths * 125 - 1][0]


def test_progress_names_the_file(fleet_file):
    steps = []
    path = fleet_file('[[telemetry]]\nfile = "t.csv"', t="time,a\n2025-01-01,1\n")
    with open_fleet(path, lambda _, step: steps.append(step)):
        assert steps[-1] == "Reading t.csv: 1 row"
