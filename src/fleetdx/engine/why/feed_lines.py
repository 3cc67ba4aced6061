"""A feed's model reads summaries, such as `oil_kpa: shift over 2d`. Its whys speak of the sensors."""

import re
from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from fleetdx.domain.batch import Batch, Floats
from fleetdx.domain.messages import Change, Diagnosis, Unexplained
from fleetdx.domain.names import spell_number
from fleetdx.engine.compiled import Records
from fleetdx.engine.model.looks import LookRecipe
from fleetdx.engine.model.model import Model
from fleetdx.engine.readings.evidence import Evidence
from fleetdx.engine.why.bounds import edge

_CONTEXT = ("lately", "usual low", "usual high", "days unusual", "times lately")
_SUMMARY = re.compile(r": (\w+) (?:over (\d+)([dhm])|since renewal)$")
_SENSOR_CHARACTERS = 200  # as in the names of its summaries
_SPANS = {"d": "day", "h": "hour", "m": "minute"}


class FeedLines:
    def __init__(self, model: Model, looks: LookRecipe) -> None:
        names = [reading.name for reading in model.readings]
        self.sensors = [looks.sensors.get(name, name) for name in names]  # by reading
        self.groups = np.array([self.sensors.index(sensor) for sensor in self.sensors], np.int64)
        self._summaries = [_SUMMARY.search(name) if name in looks.sensors else None for name in names]
        self._windows = {  # by sensor: the longest, which comes last
            sensor: _span(found) for name, sensor in looks.sensors.items() if (found := _SUMMARY.search(name))
        }
        self._rows = {sensor: row for row, sensor in enumerate(self._windows)}
        context = (f"{sensor[:_SENSOR_CHARACTERS]}: {phrase}" for sensor in self._rows for phrase in _CONTEXT)
        self._columns = {name: column for column, name in enumerate(context)}
        drivers, slopes = looks.conditions.drivers, looks.conditions.slopes
        self._given = {
            sensor: tuple(
                looks.readings[d] for n, d in enumerate(drivers) if slopes[2 * n : 2 * n + 2, at].any()
            )
            for at, sensor in enumerate(looks.readings)
        }

    def context_of(self, batch: Batch) -> Floats | None:
        """Cases by each sensor's `_CONTEXT`, or None if the batch has none of it."""
        sent = {self._columns[name]: at for at, name in enumerate(batch.names) if name in self._columns}
        if not sent:
            return None
        context = np.full((len(batch), len(self._columns)), np.nan)
        context[:, list(sent)] = batch.numbers[:, list(sent.values())]
        return context

    def reword(self, diagnoses: Sequence[Diagnosis], whys: Records, evidence: Evidence) -> None:
        """Change the lines of these diagnoses, each of whose whys has its `WHY` in turn."""
        said = (why for diagnosis in diagnoses for why in diagnosis.why.values())
        for why, case, readings in zip(said, whys["case"].tolist(), whys["readings"].tolist(), strict=True):
            for change, reading in zip(why.changes, readings, strict=False):
                self._reword(change, reading, evidence, case)

    def _reword(self, change: Change, reading: int, evidence: Evidence, case: int) -> None:
        """Say of the sensor what the change says of one of its summaries."""
        change.given = ()
        if not (summary := self._summaries[reading]):
            return
        sensor, kind, value = self.sensors[reading], summary[1], float(evidence.values[case, reading])
        lately, low, high, _, times = self._context(sensor, evidence, case)
        if lately < low or lately > high or (kind == "shift" and low <= lately):
            self._in_context(change, evidence, case)
            bound = edge(lately, low, high, False, False)
            change.event = f"{sensor} {'>' if lately > bound else '<='} {spell_number(bound)}"
        elif kind == "count" and times >= 0:
            change.value, change.usual = times, None
            came = {0: "did not come", 1: "came once"}.get(int(times), f"came {times:.0f} times")
            change.text = f"{sensor} {came} in the last {self._windows[sensor]}"
        elif kind != "level":
            above = bool(change.usual and value > change.usual[1])
            change.text = f"{sensor} {_said(kind, value, above, _span(summary))}"

    def reword_unexplained(self, entry: Unexplained, reading: int, evidence: Evidence, case: int) -> None:
        """It stays under its summary's name where the case does not say what the sensor has read."""
        entry.given = ()
        lately, low, high, *_ = self._context(self.sensors[reading], evidence, case)
        if lately < low or lately > high:
            entry.reading = self.sensors[reading]
            self._in_context(entry, evidence, case)

    def _context(self, sensor: str, evidence: Evidence, case: int) -> list[float]:
        if evidence.context is None or sensor not in self._rows:
            return [np.nan] * len(_CONTEXT)
        figures: list[float] = evidence.context[case].reshape(-1, len(_CONTEXT))[self._rows[sensor]].tolist()
        return figures

    def _in_context(self, line: Change | Unexplained, evidence: Evidence, case: int) -> None:
        line.value, low, high, days, _ = self._context(line.reading, evidence, case)
        line.usual, line.given = (low, high), self._given.get(line.reading, ())
        if (now := evidence.times[case] if evidence.times else None) and 0 <= days < now.toordinal() - 1:
            line.since = now - timedelta(days=days)


def _span(summary: re.Match[str]) -> str:
    if not summary[2]:
        return ""
    return _SPANS[summary[3]] if summary[2] == "1" else f"{summary[2]} {_SPANS[summary[3]]}s"


def _said(kind: str, value: float, above_usual: bool, span: str) -> str:
    if kind == "days":
        return f"was renewed {value:.0f} days ago" if value == value else "has no known renewal"
    if value != value:
        return f"has not been heard in the last {span}"
    if kind == "count":
        return f"{'came' if value else 'did not come'} in the last {span}"
    if kind == "shift":
        side = "above" if value > 0 else "below"
        return f"has read {spell_number(abs(value))} {side} its usual in the last {span}"
    return f"has varied {'more' if above_usual else 'no more'} than usual in the last {span}"
