"""Simulated machines whose physics is known, so that a why can be checked against what a fault moves."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from random import Random

from fleetdx.domain.batch import Batch, History
from fleetdx.domain.messages import Case
from fleetdx.domain.names import Faults


@dataclass(frozen=True)
class Machine:
    conditions: Callable[[Random], dict]
    physics: Callable[..., dict[str, float]]  # each sensor's healthy mean, from the conditions
    noises: dict[str, float]
    faults: dict[str, dict[str, float]]  # how many times its noise each fault moves a sensor
    hidden: tuple[str, ...] = ()  # conditions that no reading gives
    missing: float = 0.0  # of the readings
    strained: str | None = None  # a condition whose high values, up to 100, make faults likelier

    def cases(self, count: int, seed: int) -> Iterator[tuple[Case, Faults]]:
        random = Random(seed)
        for number in range(count):
            conditions = self.conditions(random)
            risk = conditions[self.strained] / 100 if self.strained else 0.5
            named = random.sample(sorted(self.faults), 1 + (random.random() < 0.06 < len(self.faults) - 1))
            faults = sorted(named) if random.random() < risk else []
            sensors = self.physics(**conditions)
            for name, noise in self.noises.items():
                shift = sum(self.faults[f].get(name, 0) * random.uniform(0.6, 1.4) for f in faults)
                sensors[name] += noise * (random.gauss(0, 1) + shift)
            sent = {n: v for n, v in (conditions | sensors).items() if n not in self.hidden}
            readings = {n: v for n, v in sent.items() if random.random() >= self.missing}
            yield Case(f"c{number}", readings), tuple(faults)

    def history(self, count: int, seed: int) -> History:
        cases, faults = zip(*self.cases(count, seed), strict=True)
        return History(Batch.of(cases), faults)


ENGINE = Machine(
    lambda random: {"load": random.uniform(10, 100), "ambient": random.gauss(12, 10)},
    lambda load, ambient: {
        "oil_kpa": 250 + 2.2 * load - 0.8 * ambient,
        "coolant_c": 72 + 0.18 * load + 0.3 * ambient,
        "boost_kpa": 100 + 0.6 * load + 0.008 * load**2,
        "exhaust_c": 220 + 3.5 * load + ambient,
        "filter_kpa": 2 + 0.09 * load,
        "fuel_l_h": 4 + 0.5 * load,
        "battery_v": 14.2 - 0.01 * ambient,
        "cab_c": 20 + 0.1 * ambient,
    },
    {
        "oil_kpa": 12,
        "coolant_c": 1.5,
        "boost_kpa": 5,
        "exhaust_c": 12,
        "filter_kpa": 0.4,
        "fuel_l_h": 1.2,
        "battery_v": 0.15,
        "cab_c": 1,
    },
    {
        "oil_pump": {"oil_kpa": -5},
        "turbo": {"boost_kpa": -5, "exhaust_c": 3},
        "radiator": {"coolant_c": 5},
        "soot_filter": {"filter_kpa": 5, "exhaust_c": 2},
        "alternator": {"battery_v": -5},
    },
)
PUMP = Machine(
    lambda random: {
        "speed": random.uniform(40, 100),
        "valve": random.uniform(0.3, 1),
        "water_c": random.gauss(25, 8),
        "size": random.choice(["small", "large"]),
    },
    lambda speed, valve, water_c, size: {
        "flow": speed * valve * (1.3 if size == "large" else 1),
        "head": speed**2 * (0.012 - 0.004 * valve**2),
        "power": speed**3 * (0.4 + 0.6 * valve) / 1e4,
        "bearing_c": water_c + 10 + 0.25 * speed,
        "vibration": 1 + 0.03 * speed,
    },
    {"flow": 1.5, "head": 1.5, "power": 1.5, "bearing_c": 1.5, "vibration": 0.2},
    {
        "impeller": {"head": -5, "flow": -3},
        "bearing": {"bearing_c": 5, "vibration": 4},
        "imbalance": {"vibration": 6},
        "winding": {"power": 6},
    },
    missing=0.03,
)
CHILLER = Machine(
    lambda random: {"duty": 100 * random.betavariate(2, 2), "outdoor_c": random.uniform(-5, 38)},
    lambda duty, outdoor_c: {
        "discharge_bar": 8 + 0.04 * duty + 0.2 * max(outdoor_c, 10),
        "suction_bar": 5 - 0.015 * duty,
        "current_a": 20 + duty * (0.8 + 0.012 * outdoor_c),
        "discharge_c": 45 + 0.25 * duty + 0.6 * outdoor_c,
        "superheat_k": 6.0,
    },
    {"discharge_bar": 0.25, "suction_bar": 0.08, "current_a": 2, "discharge_c": 1.5, "superheat_k": 0.8},
    {
        "fouled_condenser": {"discharge_bar": 4, "current_a": 3, "discharge_c": 3},
        "leak": {"suction_bar": -4, "superheat_k": 3},
        "stuck_valve": {"superheat_k": -4},
        "worn_motor": {"current_a": 5},
    },
    strained="duty",
)
MACHINES = {
    "engine": ENGINE,
    "pump": PUMP,
    "chiller": CHILLER,
    "engine, load not sent": replace(ENGINE, hidden=("load",)),
    "engine, a fifth missing": replace(ENGINE, missing=0.2),
}
