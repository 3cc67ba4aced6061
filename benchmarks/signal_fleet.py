"""A large fleet in mid-flow, for `benchmarks signals`: its models, its assets' pasts, and its messages.

The assets are spread evenly over the hours between two looks, so that any stretch of the feed holds its fair
share of looks. Each that is looked at in the timed stretch has over 42 days of looks, two closed orders, and
every sample since its last look. The others have one look, since their pasts would never be read.
"""

import pickle
from collections.abc import Iterable, Iterator
from itertools import cycle
from math import ceil
from pathlib import Path

import numpy as np
import xgboost
from sqlalchemy import text

import fleetdx
from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.domain.messages import encode
from fleetdx.domain.signals import Order, Samples, SignalBatch
from fleetdx.feeds.learning.examples import sample_looks
from fleetdx.feeds.learning.fleet_past import read_past
from fleetdx.feeds.looks.cases import moment
from fleetdx.feeds.looks.pace import DAY, TOGETHER, Pace
from fleetdx.feeds.looks.pages import LATEST_LOOKS
from fleetdx.feeds.rebuilding import rebuild
from fleetdx.ledger import Ledger
from fleetdx.ledger.schema import feeds
from fleetdx.rebuilds.releases import Releases
from fleetdx.runtime.service import Service
from fleetdx.runtime.service_settings import ServiceSettings
from fleetdx.simulation.raw_fleet import START, RawFleet

PACE = Pace()
NOW = START.timestamp() + 200 * DAY  # of every asset's last look
_HEALTHY = [s["readings"] for s in RawFleet(trailers=1, days=14).signals if "readings" in s]
_SOUND_PASTS, _ONE_SICK_IN, _SICK_LOOKS = LATEST_LOOKS, 199, 12
_SIGN = "battery_v", -0.6


class Models:
    """fleetdx's model of a simulated fleet, and XGBoost's on the same summaries of the same looks."""

    def __init__(self, folder: Path) -> None:
        url = f"sqlite:///{folder}/learned.db"
        fleetdx.import_fleet(RawFleet(trailers=30, days=200).write(folder), database_url=url)
        with Ledger.open(url) as ledger:
            rebuild(Releases(ledger, DEFAULT_COSTS))
            past = read_past(ledger)
        with Service.open(ServiceSettings(database_url=url)) as service:
            service.models.await_first()
            self.ours = service.models.current.model
        history = sample_looks(past, self.ours.looks, np.random.default_rng(0)).history
        self.outcomes = sorted(set(history.faults))
        columns = [at for at, name in enumerate(history.batch.names) if at not in history.batch.texts]
        boosted = xgboost.XGBClassifier(n_estimators=40, max_depth=4, learning_rate=0.3, n_jobs=1)
        boosted.fit(history.batch.numbers[:, columns], list(map(self.outcomes.index, history.faults)))
        self.booster = boosted.get_booster()


class MidFlow:
    """`rounds` of samples from every asset are timed. A sample's number counts from its asset's last look."""

    def __init__(self, assets: int, minutes: float, rounds: int) -> None:
        self._step, self._rounds = minutes * 60, rounds
        self._each = round(PACE.slot / self._step)
        self._wait = ceil((TOGETHER + PACE.lateness) / self._step) + 1  # from a prompt to its look
        self.names = [f"trailer-{number}" for number in range(assets)]
        self._firsts = [self._wait + 1 + number % self._each for number in range(assets)]
        self._firsts[0] += self._each  # it is sick, and has its verdict in the warm-up
        self.pasts = list(map(self._past_of, range(assets)))
        self._readings = cycle(_HEALTHY)

    def warm_up(self) -> Iterator[tuple[bytes, bytes]]:
        """Of an asset that is not looked at, only the samples that set its clock."""
        sent = [
            (sample - first, number, sample)
            for number, first in enumerate(self._firsts)
            for sample in ({first - 1, self._each} if self.pasts[number] == "short" else range(1, first))
            if sample < first
        ]
        return self._messages((number, sample) for _, number, sample in sorted(sent))

    def timed(self) -> Iterator[tuple[bytes, bytes]]:
        rounds = range(self._rounds)
        return self._messages(
            (number, first + at) for at in rounds for number, first in enumerate(self._firsts)
        )

    def prepare(self, url: str, models: Models, peer_file: Path) -> None:
        """Import a few pasts, copy them to all of the assets, and write the same ones down for the peer."""
        with Service.open(ServiceSettings(database_url=url)) as service:
            Releases(service.ledger, DEFAULT_COSTS).install(models.ours)
            _import_pasts(service)
            pasts = {
                one.past.name: (one.past.log, one.past.visits) for one in read_past(service.ledger).assets
            }
            service.ledger.transact(self._copy_pasts)
        whose = dict(zip(self.names, self.pasts, strict=True))
        peer_file.write_bytes(
            pickle.dumps((models.ours.looks, models.booster, models.outcomes, pasts, whose))
        )

    def _past_of(self, number: int) -> str:
        if self._firsts[number] + self._rounds <= self._each + self._wait:
            return "short"
        return "sick" if number % _ONE_SICK_IN == 0 else f"sound-{number // self._each % _SOUND_PASTS}"

    def _copy_pasts(self, db) -> None:
        db.execute(text("SET LOCAL statement_timeout = 0"))
        copied = {"asset": "copy", "name": "copy", "order_id": "copy || order_id"}
        for table in (feeds.assets, feeds.asset_states, feeds.looks, feeds.abridged_pasts, feeds.orders):
            names = table.columns.keys()
            copies = "unnest(CAST(:names AS text[]), CAST(:pasts AS text[])) AS copies (copy, original)"
            cells = ", ".join(copied.get(name, name) for name in names)
            statement = f"INSERT INTO {table.name} ({', '.join(names)}) SELECT {cells} FROM {table.name}"
            db.execute(
                text(f"{statement} JOIN {copies} ON original = asset"),
                {"names": self.names, "pasts": self.pasts},
            )

    def _messages(self, samples: Iterable[tuple[int, int]]) -> Iterator[tuple[bytes, bytes]]:
        for number, sample in samples:
            name, readings = self.names[number], next(self._readings)
            if self.pasts[number] == "sick":
                readings = readings | {_SIGN[0]: readings[_SIGN[0]] + _SIGN[1]}
            time = moment(NOW + sample * self._step + number % 59)
            yield name.encode(), encode({"asset": name, "time": time, "readings": readings})


def _import_pasts(service: Service) -> None:
    """Their lengths differ, so that their last pages are filled to every height, and a fair share of the
    timed looks read the whole past and abridge it afresh.
    """
    rng, names = np.random.default_rng(0), list(_HEALTHY[0])
    values = np.array([list(readings.values()) for readings in _HEALTHY])
    lengths = {"short": 1, "sick": 320} | {f"sound-{at}": 324 + 5 * at for at in range(_SOUND_PASTS)}
    for name, looks in lengths.items():
        drawn, times = values[rng.integers(len(values), size=looks)], NOW - np.arange(looks)[::-1] * PACE.slot
        drawn[-_SICK_LOOKS:, names.index(_SIGN[0])] += _SIGN[1] * (name == "sick")
        repairs = {"condenser_fan": NOW - 150 * DAY, "refrigerant_leak": NOW - 35 * DAY} if looks > 1 else {}
        service.feed.load_orders(
            [Order(f"{name}/{f}", name, at, at + DAY, (f,)) for f, at in repairs.items()]
        )
        samples = Samples([name], np.zeros(looks, np.int32), times, names, drawn)
        service.feed.load_signals(SignalBatch([samples]), verdicts=False)
    service.feed.finish(verdicts=False)
