"""Assets that are cut together come to what each would alone."""

from random import Random

import pytest

from fleetdx.domain.signals import Signal
from fleetdx.feeds.looks import samples
from fleetdx.feeds.looks.cutting import Cutter, Overdue
from fleetdx.feeds.looks.pace import DAY, Pace
from fleetdx.feeds.looks.state import AssetState
from fleetdx.feeds.looks.traffic import Traffic, packed

NAMES = [(), ("rpm",), ("RPM", "oil"), ("oil", "rpm"), ("egt",), ("lamp",)]


def messy_traffic(random, assets, day):
    """Some assets are silent. The others send any of their readings, with codes, fillers and old times."""
    traffic = Traffic()
    for asset in (asset for asset in range(assets) for _ in range(random.choice([0, 1, 5, 30]))):
        time = (day + random.randrange(48) / 48 - random.choice([0, 0, 0, 0, 3, 20])) * DAY
        names = random.choice(NAMES[: 2 + asset % 5])
        readings = {n: "amber" if n == "lamp" else random.choice([90.0, 91.5, 255.0, 65535.0]) for n in names}
        raised = ["P0087"] if random.random() < 0.05 else []
        traffic.add(asset, *packed(Signal("", time, readings, raised)))
    return traffic


def plain(cut):
    bygone = cut.bygone and cut.bygone.packed()
    left = cut.numbers_left, list(cut.events_left), cut.times_left
    return cut.names, cut.times, cut.looks, cut.latest.tobytes(), cut.present, left, bygone


@pytest.mark.parametrize("cells_at_once", [500, 4_000_000])
def test_an_asset_is_cut_alike_whichever_others_are_cut_with_it(monkeypatch, cells_at_once):
    monkeypatch.setattr(samples, "_CELLS_AT_ONCE", cells_at_once)
    random, assets, bygones = Random(0), 30, 0
    together, alone = ([AssetState() for _ in range(assets)] for _ in range(2))
    for day in (0, 1, 2, 5, 6, 15, 16):
        cutter = Cutter(Pace(), 100 * DAY, Overdue(doubt_leaps=True) if day % 2 else None)
        traffic = messy_traffic(random, assets, day)
        cuts = cutter.cut(together, [traffic.numbers[asset] for asset in range(assets)], traffic.events)
        for asset, (state, cut) in enumerate(zip(alone, cuts, strict=True)):
            events = {0: traffic.events[asset]} if asset in traffic.events else {}
            (due,) = cutter.cut([state], [traffic.numbers[asset]], events)
            assert plain(cut) == plain(due)
            bygones += cut.bygone is not None
        assert together == alone
    assert bygones > 0
    assert min(state.looks for state in together) > 0
