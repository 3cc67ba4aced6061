"""A seeded raw feed: trucks that fall ill and are repaired, with repeats, corrections and bad messages."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from random import Random

import msgspec

from fleetdx.demo.fleet import Fleet

ASSETS = 24
_POSTED = 6  # of them report over HTTP
_START, _STEP = datetime(2020, 1, 1, tzinfo=UTC), timedelta(hours=2)
_encode = msgspec.json.encode


class FeedTraffic:
    def __init__(self, seed, sent):
        self._sent, self._random, self._steps = sent, Random(seed), 0
        self._samples = defaultdict(list)  # by what is wrong
        for case, faults in Fleet(seed=seed + 1, new_fault_at=1).cases(1_000):
            self._samples[faults].append(case)
        self._ailing = {}  # by asset: the faults, and the steps at which its order opens and closes

    def step(self, messages):
        """Two more hours of every asset."""
        self._steps += 1
        for number in range(ASSETS):
            asset, posted = f"feed-{number}", number < _POSTED
            for kind, message in self._of_asset(asset):
                copies = [_encode(message)] * (1 + (self._random.random() < 0.03))
                if not posted and self._random.random() < 0.002:
                    copies.append(copies[0][:-2])
                    self._sent.rejects.add(copies[-1])
                self._sent.feed[kind].append(copies[0])
                into = messages.posted if posted else messages.produced
                into[kind] += [(asset.encode(), copy) for copy in copies]

    def _of_asset(self, asset):
        now, random = self._steps, self._random
        if asset not in self._ailing and random.random() < 0.01:
            opens = now + random.randrange(1, 20)
            self._ailing[asset] = random.choice(list(self._samples)), opens, opens + random.randrange(1, 10)
        faults, opens, closes = self._ailing.get(asset, ((), None, None))
        if now in (opens, closes):
            order = {"order_id": f"{asset}/{opens}", "asset": asset, "opened": _time(opens), "closed": None}
            if now == closes:
                order |= {"closed": _time(closes), "faults": faults}
                if random.random() < 0.2:
                    yield "orders", order | {"text": "to be corrected"}
                self._sent.orders[order["order_id"]] = frozenset(faults)
                del self._ailing[asset]
            yield "orders", order
        sample = random.choice(self._samples[faults])
        yield (
            "signals",
            {"asset": asset, "time": _time(now), "readings": sample.readings, "codes": sample.codes},
        )
        self._sent.last_slots[asset] = (_START + now // 2 * 2 * _STEP).timestamp()


def _time(step):
    return _START + step * _STEP
