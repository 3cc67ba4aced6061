"""An abridged past gives the summaries that the whole one does, and pages keep every look once."""

import numpy as np
import pytest
from msgspec.structs import replace
from sqlalchemy import delete

from fleetdx.domain.signals import Asset
from fleetdx.feeds import verdicts
from fleetdx.feeds.learning.examples import full_recipe
from fleetdx.feeds.learning.fleet_past import read_past
from fleetdx.feeds.looks.cases import batch_of
from fleetdx.feeds.looks.log import dump_page
from fleetdx.ledger.feed import looks
from fleetdx.ledger.schema import feeds
from fleetdx.rebuilds.releases import Releases
from tests.feeds.yard import TABLE, Yard, oil, order, signal
from tests.workshop import Workshops

A_DAY = 6  # looks


def samples(start, end):
    """A sample in each slot of these days. A reading is missing from some, and a label comes now and then."""
    for slot in range(round(start * A_DAY), round(end * A_DAY)):
        load, noise, rpm = np.random.default_rng(slot).normal(size=3).tolist()
        readings = {"load": 50 + 10 * load, "oil_kpa": 300 + 20 * load + noise + slot / 50}
        readings |= {"rpm": 900 + rpm} if slot % 100 < 70 else {}
        yield signal(slot / A_DAY, readings=readings | ({"lamp": "amber"} if slot % 29 == 0 else {}))


def learn(yard):
    """The table, with a recipe that is fitted to the past so far."""
    service = yard.service
    model = replace(service.models.current.model, looks=full_recipe(read_past(service.ledger)))
    Releases(service.ledger, service.costs).install(model)
    service.models.catch_up()


def list_a_trailer_that_had_an_order_as_an_alias(yard):
    yard.orders(order("3", 40, 41, ["coil"], "VIN123"))
    yard.feed.load_assets([Asset("T-7", ["VIN123"])])


EVENTS = {
    52: lambda yard: yard.orders(order("2", 35, 36, ["filter"])),
    53: lambda yard: (yard.signals(*samples(20, 20.2)), yard.wait()),  # from a gap
    54: lambda yard: yard.signals(*samples(20, 24)),
    56: learn,
    58: lambda yard: yard.orders(order("2", 35, 36, ["filter"], "T-8")),
    59: list_a_trailer_that_had_an_order_as_an_alias,
    61: lambda yard: yard.orders(order("4", 62, None, None)),
    63: lambda yard: yard.orders(order("4", 62, 63, None, text="odd noise")),
    65: lambda yard: yard.feed.map_texts({"odd noise": ("coil",)}),
    67: lambda yard: yard.service.faults.rename("coil", "ignition coil"),
    78: lambda yard: yard.signals(signal(78, raised=["P0087", "P0300"])),
}


def play(url, abridging):
    """The numbers of each look that was judged, how many of those had an abridged past, and the diagnoses."""
    judged, abridged = [], []

    def noting(looked, *others):
        judged.append((batch := batch_of(looked, *others)).numbers)
        abridged.extend(len(one.past.log.left_out) > 0 for one in looked)
        return batch

    with Workshops(url) as workshops, pytest.MonkeyPatch.context() as monkeypatch:
        workshops.now += 100 * 86_400
        yard = Yard(workshops, workshops.open().install(TABLE))
        yard.signals(*samples(0, 20), *samples(24, 50))
        yard.wait().orders(order("1", 14, 15, ["coil"]))
        learn(yard.wait())
        monkeypatch.setattr(verdicts, "batch_of", noting)
        for third in (*range(3 * 50, 3 * 68), *range(3 * 73, 3 * 80)):
            if not abridging:
                yard.service.ledger.transact(lambda db: db.execute(delete(feeds.abridged_pasts)))
            if event := EVENTS.get(third / 3):
                event(yard)
            yard.signals(*samples(third / 3, (third + 1) / 3))
            yard.wait()
        return judged, sum(abridged), yard.diagnoses(), yard.assets_state()


def test_an_abridged_past_gives_what_the_whole_one_does_whatever_changes(database_url, tmp_path):
    judged, abridged, *results = play(database_url, abridging=True)
    due, none, *due_results = play(f"sqlite:///{tmp_path}/whole.db", abridging=False)
    assert (abridged > len(judged) / 2, none) == (True, 0)
    for numbers, due_numbers in zip(judged, due, strict=True):
        np.testing.assert_array_equal(numbers, due_numbers)
    assert results == due_results
    assert [diagnosis["faults"] for diagnosis in results[0]] == [["fuel_pump"]]


def days_looked_at(yard):
    (asset,) = read_past(yard.service.ledger).assets
    times = asset.past.log.times
    return ((times - times[0]) / 86_400).tolist()


@pytest.mark.parametrize("silence", [0, 100])
def test_the_latest_looks_join_their_page_however_long_ago_that_ended(yard, silence):
    yard.workshops.now += 400 * 86_400
    days = [*range(32), *range(32 + silence, 90 + silence)]
    for start in range(0, len(days), 3):
        yard.signals(*(oil(day, 300) for day in days[start : start + 3]))
        yard.wait()
    assert days_looked_at(yard) == days
    assert [page for _, page, *_ in yard.rows(feeds.looks)] == [0, 1, 2]


def test_a_page_that_holds_the_latest_looks_too_is_split_by_the_next(yard):
    yard.signals(*(oil(day, 300) for day in range(40)))
    (asset,) = read_past(yard.wait().service.ledger).assets
    with yard.service.ledger.write() as db:
        db.execute(delete(feeds.looks))
        looks.store(db, [("t-7", 0, asset.past.log.times[-1], dump_page(asset.past.log.packed()))])
    yard.signals(oil(40, 300))
    assert days_looked_at(yard.wait()) == list(range(41))
    assert [page for _, page, *_ in yard.rows(feeds.looks)] == [0, 1]
