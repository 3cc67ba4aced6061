"""Quix Streams with XGBoost on a raw feed: the same looks and summaries, kept in its own state store.

A sample touches only a small record of running sums. The looks are kept as bytes under two other keys, so
that a look rewrites only the latest few. Looks are summarised by fleetdx's own compiled kernels and judged
in batches, and a verdict is published, with its contributions, when it changes. RocksDB, the changelog
topic and the checkpoint every 5 seconds are Quix's defaults.

It does less than fleetdx: it takes no codes, labels or orders, checks no message, and keeps no cases.
"""

import pickle
from datetime import datetime
from math import sqrt
from pathlib import Path

import confluent_kafka
import numpy as np
import orjson
import xgboost
from quixstreams import Application
from quixstreams.sinks import BaseSink

from fleetdx.feeds.looks.log import LookLog
from fleetdx.feeds.looks.pace import TOGETHER, Pace
from fleetdx.feeds.looks.summaries import summarise
from fleetdx.feeds.looks.visits import Visit
from fleetdx.runtime.garbage_collection import collect_seldom
from fleetdx.stream.settings import WorkerSettings

SLOT, LATENESS = Pace().slot, Pace().lateness
KEPT_LOOKS, RECENT_LOOKS, AT_ONCE = round(Pace().memory / SLOT) + 1, 32, 500


class Watcher:
    """`pasts` stand for the weeks that the job has been running: an asset's first sample stores its own."""

    def __init__(self, names, pasts, whose):
        self._names, self._pasts, self._whose = tuple(names), pasts, whose
        self._look = np.dtype([("time", "f8"), ("cells", "f4", (len(names), 3))])

    def take(self, signal, state):
        """Returns the look that this sample completes, if any."""
        time, readings = datetime.fromisoformat(signal["time"]).timestamp(), signal["readings"]
        held = state.get("sums") or self._begin(signal["asset"], state)
        if held["end"] is None and time >= held["next"]:
            held["end"] = time + TOGETHER
        beyond = held["end"] is not None and time > held["end"]
        if not (sums := held[which := "later" if beyond else "open"]):
            sums = held[which] = {"time": time, "readings": {}}
        sums["time"], by_name = max(time, sums["time"]), sums["readings"]
        for name, value in readings.items():
            if (of_reading := by_name.get(name)) is None:
                by_name[name] = [1, value, value * value, value]
            else:
                of_reading[0] += 1
                of_reading[1] += value
                of_reading[2] += value * value
                of_reading[3] = value
        held["past"] += beyond and time >= held["end"] + LATENESS
        look = self._close(signal["asset"], held, state) if held["past"] == 2 else None
        state.set("sums", held)
        return look

    def _close(self, asset, held, state):
        time, by_name = held["open"]["time"], held["open"]["readings"]
        held.update(open=held["later"], later=None, end=None, past=0, next=(time // SLOT + 1) * SLOT)
        sums = [by_name.get(name, (0, 0, 0, np.nan)) for name in self._names]
        cells = [
            (n, total / max(n, 1), sqrt(max(squares - total * total / max(n, 1), 0) / max(n - 1, 1)))
            for n, total, squares, _ in sums
        ]
        recent = state.get_bytes("recent", b"") + np.array((time, cells), self._look).tobytes()
        every = state.get_bytes("older", b"") + recent
        if len(recent) >= RECENT_LOOKS * self._look.itemsize:
            state.set_bytes("older", every[-KEPT_LOOKS * self._look.itemsize :])
            recent = b""
        state.set_bytes("recent", recent)
        looks = np.frombuffer(every, self._look)
        log = LookLog(self._names, looks["time"].copy(), looks["cells"].copy(), [()] * len(looks))
        visits = [
            Visit(opened, closed, tuple(faults), False) for opened, closed, faults in state.get("visits")
        ]
        return asset, (log, visits, np.array([len(looks) - 1])), [last for *_, last in sums]

    def _begin(self, asset, state):
        log, visits = self._pasts[self._whose[asset]]
        looks, recent = np.empty(len(log), self._look), len(log) % RECENT_LOOKS
        looks["time"], looks["cells"] = log.times, log.cells_of(self._names)
        if len(log) > recent:
            state.set_bytes("older", looks[: len(log) - recent][-KEPT_LOOKS:].tobytes())
            state.set_bytes("recent", looks[len(log) - recent :].tobytes())
            state.set("visits", [visit[:3] for visit in visits])
        return {"open": None, "later": None, "end": None, "past": 0, "next": float(log.times[-1]) + SLOT}


class Verdicts(BaseSink):
    """It is flushed at each checkpoint, before the commit. It then prints how many looks it has judged."""

    def __init__(self, recipe, booster, outcomes, broker, topic):
        super().__init__()
        self._recipe, self._booster, self._outcomes, self._topic = recipe, booster, outcomes, topic
        self._producer = confluent_kafka.Producer({"bootstrap.servers": broker, "acks": "all"})
        self._looks, self._said, self._judged = [], {}, 0

    def add(self, value, *_, **__):
        self._looks.append(value)
        if len(self._looks) >= AT_ONCE:
            self._judge()

    def flush(self):
        if self._looks:
            self._judge()
        self._producer.flush()
        print("looks:", self._judged, flush=True)

    def _judge(self):
        (assets, wanted, latest), self._looks = zip(*self._looks, strict=True), []
        rows = np.hstack([summarise(self._recipe, wanted), latest])
        chances = self._booster.inplace_predict(rows)
        best = chances.argmax(axis=1).tolist()
        changed = [at for at, asset in enumerate(assets) if best[at] != self._said.get(asset, 0)]
        if changed:
            whys = self._booster.predict(
                xgboost.DMatrix(rows[changed]), pred_contribs=True, approx_contribs=True
            )
            for at, why in zip(changed, whys, strict=True):
                self._said[assets[at]] = best[at]
                verdict = {"faults": self._outcomes[best[at]], "why": why[best[at]].tolist()}
                self._producer.produce(self._topic, orjson.dumps(verdict), assets[at])
        self._judged += len(assets)


def quix(peer_file: str) -> None:
    recipe, booster, outcomes, pasts, whose = pickle.loads(Path(peer_file).read_bytes())
    settings = WorkerSettings.load()
    (broker,), prefix = settings.brokers(), settings.topic_prefix
    session_ms = round(1000 * settings.kafka_session_seconds)
    app = Application(
        broker,
        consumer_group=prefix,
        auto_offset_reset="earliest",
        consumer_extra_config={"session.timeout.ms": session_ms, "fetch.wait.max.ms": 100},
        producer_extra_config={"enable.idempotence": False},  # Tansu has none
        loglevel="ERROR",
    )
    topic = app.topic(f"{prefix}.signals")
    # Quix copies these to its changelog, and Tansu gives neither.
    topic.broker_config.extra_config.update({"retention.ms": "-1", "retention.bytes": "-1"})
    signals = app.dataframe(topic)
    looks = signals.apply(Watcher(recipe.readings, pasts, whose).take, stateful=True).filter(bool)
    looks.sink(Verdicts(recipe, booster, outcomes, broker, f"{prefix}.diagnoses"))
    collect_seldom()  # as fleetdx's worker does
    app.run()
