"""A seeded fleet of refrigerated trailers, as raw signals and work orders. Every figure is invented."""

import csv
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

START = datetime(2025, 1, 1, tzinfo=UTC)
RawMessage = dict[str, Any]


class Gauge(NamedTuple):
    """What a sound unit reads at 15 degrees and half duty, its noise, and its slope on each of the two."""

    usual: float
    noise: float
    per_degree: float
    per_duty_point: float


class Breakdown(NamedTuple):
    """`moves` is in noises, on the day that the unit stops."""

    moves: dict[str, float]
    alarm: str
    text: str


GAUGES = {
    "suction_kpa": Gauge(140, 6, 0.8, -0.5),
    "discharge_kpa": Gauge(1650, 40, 22, 5),
    "compressor_a": Gauge(14, 0.5, 0.08, 0.09),
    "return_air_c": Gauge(-18, 0.4, 0.03, 0),
    "battery_v": Gauge(13.6, 0.12, -0.01, 0),
}
BREAKDOWNS = {
    "refrigerant_leak": Breakdown({"suction_kpa": -5, "return_air_c": 2}, "AL21", "Found leak, recharged"),
    "condenser_fan": Breakdown({"discharge_kpa": 5, "compressor_a": 2}, "AL10", "New condenser fan motor"),
    "alternator": Breakdown({"battery_v": -5}, "AL25", "Alternator exchanged"),
    "defrost_heater": Breakdown({"return_air_c": 5, "compressor_a": -3}, "AL32", "Defrost heater replaced"),
}
LATE_BREAKDOWN = "defrost_heater"
DOOR_ALARM, CUT_OUT_ALARM = "AL05", "AL12"
_JOTTINGS = {  # what a mechanic writes who leaves the part's field empty
    "refrigerant_leak": ("Leak at flare nut, regassed", "Low on gas, leak brazed", "leak brazed + regassed"),
    "condenser_fan": ("Cond fan seized, swapped", "R&R cond fan", "cond fan bearing gone"),
    "alternator": ("Alt not charging, swapped", "R&R alt", "alt not charging"),
    "defrost_heater": ("Evap iced up, htr open circuit", "evap iced up, new htr", "R&R defrost htr"),
}
_SERVICE = "Quarterly service"
_QUIET_DAYS = 9  # between the days on which two modems die
_FLEET_FILE = """\
horizon = "7d"

[[assets]]
file = "units.csv"
asset = "unit"
aliases = ["modem"]

[[telemetry]]
file = "telemetry.csv"
asset = "modem"
time = "time"

[[codes]]
file = "alarms.csv"
asset = "modem"
time = "time"
code = "alarm"

[[orders]]
file = "orders.csv"
id = "number"
asset = "unit"
opened = "opened"
closed = "closed"
fault = "part"
text = "work"
planned = { kind = "service" }
"""


@dataclass(frozen=True)
class RawFleet:
    """Signals name a trailer by its modem, and orders by its unit. One fault starts only at `late_from`.

    A failure's signs are scaled by a factor drawn from `severities`. The share `text_only` of the repairs
    have a jotted text and no fault. The modems of the first `silent` trailers die, the last at `silent_by`.
    A cut-out is an alarm with no fault behind it. `codes` gives other names to alarms.
    """

    trailers: int = 40
    days: int = 240
    samples_a_day: int = 3
    days_between_failures: float = 70
    late_from: float = np.inf
    seed: int = 0
    start: datetime = START
    severities: tuple[float, float] = (1, 1)
    text_only: float = 0
    days_between_cut_outs: float = np.inf
    silent: int = 0
    silent_by: float = 0
    codes: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def signals(self) -> list[RawMessage]:
        """As messages, in order of time."""
        return sorted((m for sent, _ in self._trailers for m in sent), key=lambda message: message["time"])

    @cached_property
    def orders(self) -> list[RawMessage]:
        return sorted((m for _, sent in self._trailers for m in sent), key=lambda message: message["closed"])

    def when(self, day: float) -> str:
        return when(day, self.start)

    def write(self, folder: Path) -> Path:
        """As its systems would export it. Returns the fleet file."""
        readings = ["ambient_c", "duty_pct", *GAUGES]
        samples, alarms = ([s for s in self.signals if kind in s] for kind in ("readings", "raised"))
        tables: dict[str, list[list[Any]]] = {
            "units": [["unit", "modem", "make"], *([*_names(n), "AB"[n % 2]] for n in range(self.trailers))],
            "telemetry": [
                ["modem", "time", *readings],
                *([s["asset"], s["time"], *s["readings"].values()] for s in samples),
            ],
            "alarms": [["modem", "time", "alarm"], *([s["asset"], s["time"], *s["raised"]] for s in alarms)],
            "orders": [
                ["number", "unit", "opened", "closed", "part", "work", "kind"],
                *map(_row, self.orders),
            ],
        }
        for name, rows in tables.items():
            with (folder / f"{name}.csv").open("w", newline="") as file:
                csv.writer(file).writerows(rows)
        (folder / "fleet.toml").write_text(_FLEET_FILE)
        return folder / "fleet.toml"

    @cached_property
    def _trailers(self) -> list[tuple[list[RawMessage], list[RawMessage]]]:
        return [self._trailer(n, np.random.default_rng([self.seed, n])) for n in range(self.trailers)]

    def _trailer(self, number: int, rng: np.random.Generator) -> tuple[list[RawMessage], list[RawMessage]]:
        (unit, modem), count = _names(number), self.days * self.samples_a_day
        days = (np.arange(count) + rng.uniform(0, 0.9, count)) / self.samples_a_day
        ambient = 15 + 9 * np.sin(days / 58 - 1.8) + 5 * np.sin(2 * np.pi * days) + rng.normal(0, 2, count)
        duty = np.clip(rng.normal(50, 20, count), 5, 100)
        off = {name: rng.normal(0, 1, count) + rng.normal(0, 2) for name in GAUGES}
        alarms = [(day, DOOR_ALARM) for day in rng.uniform(0, self.days, self.days // 25)]
        visits = [(day, day + 0.1, "", _SERVICE) for day in np.arange(number % 90, self.days - 1, 90.0)]
        untidy = np.random.default_rng([self.seed, number, 1])  # apart, so that options move no failure
        for stops, mended, fault in self._failures(rng):
            breakdown, severity = BREAKDOWNS[fault], untidy.uniform(*self.severities)
            worn = severity * np.clip(1 + (days - stops) / rng.uniform(4, 8), 0, 1) * (days < mended)
            for name, noises in breakdown.moves.items():
                off[name] += noises * worn
            alarms += [(day + 1e-3, breakdown.alarm) for day in days[rng.uniform(0.7, 1.6, count) < worn]]
            jotted, jotting = untidy.random() < self.text_only, str(untidy.choice(_JOTTINGS[fault]))
            visits.append((stops, mended, "", jotting) if jotted else (stops, mended, fault, breakdown.text))
        cut_outs = untidy.uniform(0, self.days, untidy.poisson(self.days / self.days_between_cut_outs))
        alarms += [(day, CUT_OUT_ALARM) for day in cut_outs]
        columns = {"ambient_c": ambient.round(1), "duty_pct": duty.round()}
        for name, (usual, noise, per_degree, per_duty_point) in GAUGES.items():
            value = usual + per_degree * (ambient - 15) + per_duty_point * (duty - 50) + noise * off[name]
            columns[name] = value.round(2)
        rows = zip(days.tolist(), *(column.tolist() for column in columns.values()), strict=True)
        dies = self.silent_by - number * _QUIET_DAYS if number < self.silent else np.inf
        signals: list[RawMessage] = [
            {"asset": modem, "time": self.when(day), "readings": dict(zip(columns, values, strict=True))}
            for day, *values in rows
            if day < dies
        ]
        signals += [
            {"asset": modem, "time": self.when(day), "raised": [self.codes.get(alarm, alarm)]}
            for day, alarm in alarms
            if day < dies
        ]
        orders = [
            {
                "order_id": f"{unit}/{at}",
                "asset": unit,
                "opened": self.when(opened),
                "closed": self.when(closed),
            }
            | {"faults": [fault] if fault else None, "text": text, "planned": text == _SERVICE}
            for at, (opened, closed, fault, text) in enumerate(sorted(visits))
        ]
        return signals, orders

    def _failures(self, rng: np.random.Generator) -> Iterator[tuple[float, float, str]]:
        """The day that the unit stops, the day that it is mended, and the fault."""
        day = 0.0
        while (day := day + 15 + rng.exponential(self.days_between_failures - 15)) < self.days - 3:
            faults = [name for name in BREAKDOWNS if name != LATE_BREAKDOWN or day >= self.late_from]
            yield day, day + rng.uniform(0.2, 2), faults[rng.integers(len(faults))]


def when(day: float, start: datetime = START) -> str:
    """
    >>> when(1.5)
    '2025-01-02T12:00:00Z'
    """
    return f"{start + timedelta(days=float(day)):%Y-%m-%dT%H:%M:%SZ}"


def _names(number: int) -> tuple[str, str]:
    return f"R-{number + 1}", f"modem-{number + 1:05}"


def _row(order: RawMessage) -> list[Any]:
    facts = [order[name] for name in ("order_id", "asset", "opened", "closed")]
    return [
        *facts,
        "+".join(order["faults"] or ()),
        order["text"],
        "service" if order["planned"] else "repair",
    ]
