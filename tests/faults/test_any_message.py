"""Whatever the entrances accept, rebuilds, exports and every page go on working.

`ANY_MESSAGE_SEEDS=0:50 pytest tests/faults/test_any_message.py` tries more seeds.
"""

import csv
import json
import os
import time
from random import Random

import pytest

from fleetdx.engine.model.options import TrainSettings
from fleetdx.feeds.rebuilding import rebuild
from fleetdx.formats.history import read_history
from fleetdx.formats.table_text import write_table
from fleetdx.rebuilds import confirmed
from fleetdx.training.train import train
from fleetdx.web import api, console
from tests.faults.any_message import AnyMessage, lines
from tests.rebuilds.rebuilding import Loop, history_of, labelled
from tests.web.serving import encoded, serving

SEEDS = range(*map(int, os.environ.get("ANY_MESSAGE_SEEDS", "0:1").split(":")))


def post(garage, path, messages):
    answers = garage.post(path, content=lines(messages)).raise_for_status().content.splitlines()
    return [answer for answer in map(json.loads, answers) if "error" not in answer]


def send_anything(garage, rng):
    """Returns the ids of the cases that were accepted, and the names of the assets."""
    any_ = AnyMessage(rng, time.time())
    for _ in range(2):
        for kind in ("case", "signal", "order", "outcome"):
            assert post(garage, f"/v1/{kind}s", [getattr(any_, kind)() for _ in range(60)])
    ids = sorted({item["case_id"] for item in garage.json("/v1/diagnoses", limit=500)["items"]})
    for case_id in garage.queued()[:6]:
        for action, body in (
            ("defer", {"note": any_.text(), "until": any_.time()}),
            ("check", {"reading": any_.name(), "value": any_.value()}),
            ("cannot-tell", {"note": any_.text()}),
        ):
            path, content = (
                f"/v1/escalations/{encoded(case_id)}/{action}",
                lines([body | {"by": any_.name()}]),
            )
            assert (
                garage.post(path, content=content, headers={"content-type": "application/json"}).status_code
                < 500
            )
    return any_, ids


def paths(garage, ids, assets):
    """Every route that can be read, for every case and asset."""
    mistakes = [item["id"] for item in garage.json("/v1/misdiagnoses")["items"]]
    named = {"{case_id:text}": ids, "{asset:text}": assets, "{mistake}": list(map(str, mistakes[:5]))}
    for route in (route for router in (*api.ROUTERS, *console.ROUTERS) for route in router.routes):
        if "GET" in route.methods:
            blank = next((blank for blank in named if blank in route.path), None)
            yield from (
                [route.path.replace(blank, encoded(name)) for name in named[blank]] if blank else [route.path]
            )
    yield from ("/cases?q=a", "/costs?period=this-year", "/models/compare?champion=1&challenger=2")


def broken_pages(garage, ids, assets):
    statuses = ((path, garage.get(path).status_code) for path in paths(garage, ids, assets))
    return [(path[:80], status) for path, status in statuses if status >= 500]


@pytest.mark.server  # for its seconds
@pytest.mark.parametrize("seed", SEEDS)
def test_after_any_accepted_message_rebuilds_exports_and_pages_work(database_url, tmp_path, seed):
    with serving(database_url, rebuild_interval=0, audit_rate=0.2) as garage:
        loop, old = Loop(garage.site.service), labelled("old", 40)
        garage.install(train(history_of(old), settings=TrainSettings(tables=4)).model)
        loop.load(old)
        any_, ids = send_anything(garage, Random(seed))
        assets = [name for name in any_.assets if "\ud800" not in name]
        assert broken_pages(garage, ids[::3], assets) == []

        post(garage, "/v1/outcomes", [{"case_id": case_id, "faults": ["pump"]} for case_id in ids])
        post(garage, "/v1/outcomes", [any_.outcome(case_id) for case_id in ids])
        assert confirmed.count(loop.service.ledger) > len(old) + 10
        assert rebuild(loop.releases, force=True).decision == "promoted"
        loop.service.models.refresh()
        assert post(garage, "/v1/cases", [any_.case() for _ in range(60)])
        assert broken_pages(garage, ids, assets) == []

        (export := tmp_path / "history.csv").write_bytes(
            garage.get("/v1/history.csv").raise_for_status().content
        )
        with export.open(encoding="utf-8-sig", newline="") as file:
            assert len(list(csv.reader(file))) - 1 == confirmed.count(loop.service.ledger)
        if len(set(map(str.strip, ids))) == len(ids):  # in a file, the spaces round an id do not count
            assert len(read_history(export)) == confirmed.count(loop.service.ledger)
        model = loop.service.models.current.model
        assert all(map(write_table, (model.profiles(), *map(model.table, range(model.table_count)))))
