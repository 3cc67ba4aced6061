"""A feed's past is imported, and the rest sent live gives the backtest's verdicts, by each entrance."""

import json
from itertools import groupby

import pytest

from fleetdx.feeds.looks.cases import moment
from fleetdx.feeds.looks.traffic import as_signals
from fleetdx.formats.fleet.reading import open_fleet
from tests.feeds import trailers
from tests.feeds.yard import in_any_order
from tests.system.talking import metric, post


@pytest.fixture(params=["trailers", pytest.param("azure", marks=pytest.mark.outside_data)])
def feed(request, commands):
    """Leaves the past in the ledger.

    Gives the rest as messages in order of time, and the backtest's diagnoses.
    """
    if request.param == "azure":
        feeds = request.getfixturevalue("shared") / "feeds"
        fleet, start, costs = feeds / "azure/fleet.toml", "2015-09-01T00:00:00Z", feeds / "costs.toml"
    else:
        fleet, start, costs = (
            trailers.FLEET.write(commands.folder),
            trailers.START,
            commands.folder / "costs.toml",
        )
        costs.write_text(
            "".join(f"{name} = {json.dumps(price)}\n" for name, price in trailers.PRICES.items())
        )

    def prepare(**settings):
        commands.settings |= {"costs": costs, "patience_seconds": 1, "rebuild_interval": 0, **settings}
        commands.run("backtest", fleet, "--from", start, "--periods", 1, "--diagnoses", "played.jsonl")
        commands.run("import", fleet, "--until", start)
        commands.run("rebuild")
        played = map(json.loads, (commands.folder / "played.jsonl").read_text().splitlines())
        return sorted((m for m in _messages(fleet) if m[0] >= start), key=lambda m: m[:2]), in_any_order(
            played
        )

    return prepare


def _messages(fleet):
    def when(seconds):
        return f"{moment(seconds):%Y-%m-%dT%H:%M:%SZ}"

    with open_fleet(fleet) as export:
        for batch in export.signals():
            signals = [(signal.asset, signal) for signal in batch.signals]
            for assets, asset_of, times, names, values in batch.samples:
                signals += zip((assets[at] for at in asset_of), as_signals(names, times, values), strict=True)
            for asset, signal in signals:
                fields = {"readings": signal.readings, "raised": list(signal.raised)}
                yield when(signal.time), "signals", {"asset": asset, "time": when(signal.time), **fields}
        for order in export.orders:
            fields = {
                "order_id": order.order_id,
                "asset": order.asset,
                "opened": when(order.opened),
                "planned": order.planned,
            }
            if order.closed > order.opened:
                yield when(order.opened), "orders", fields | {"closed": None}
            yield (
                when(order.closed),
                "orders",
                fields | {"closed": when(order.closed), "faults": order.faults, "text": order.text},
            )


def listed(http, server):
    items, cursor = [], {}
    while cursor is not None:
        page = http.get(f"{server.url}/v1/diagnoses", params={"limit": 70, **cursor}).json()
        items += page["items"]
        cursor = page["next"] and {"cursor": page["next"]}
    return items


@pytest.mark.long
def test_serve_gives_the_backtests_diagnoses(commands, feed, http, servers):
    sent, played = feed(patience_seconds=3)
    server = commands.serve()
    for _, of_day in groupby(sent, key=lambda message: message[0][:10]):
        for kind, run in groupby(sorted(of_day, key=lambda m: m[1]), key=lambda message: message[1]):
            assert not any(
                "error" in answer for answer in post(http, server, kind, [_line(m[2]) for m in run])
            )
    server.until(lambda: len(listed(http, server)) >= len(played))
    assert in_any_order(listed(http, server)) == played
    assert http.get(f"{server.url}/v1/report/feed").json()["caught_share"] > 0.85


@pytest.mark.long
def test_two_workers_of_which_one_is_killed_give_the_backtests_diagnoses(
    commands, feed, kafka, postgres_url, http
):
    sent, played = feed(database_url=postgres_url)
    doomed, survivor = commands.worker(), commands.worker()
    survivor.until(lambda: kafka.members() == 2)

    def send(some):
        for kind in ("orders", "signals"):
            kafka.send(kind, [_line(message) for _, topic, message in some if topic == kind])

    send(sent[: len(sent) // 2])
    doomed.until(lambda: metric(http, doomed, "fleetdx_signals_total"))
    doomed.kill()
    send(sent[len(sent) // 2 :])
    survivor.until(lambda: not kafka.lag())

    def published():
        return in_any_order({(d["case_id"], d["revision"]): d for d in kafka.read("diagnoses")}.values())

    survivor.until(lambda: len(published()) >= len(played))
    assert published() == played
    assert kafka.read("rejects") == []


def _line(message):
    return message["asset"].encode(), json.dumps(message).encode()
