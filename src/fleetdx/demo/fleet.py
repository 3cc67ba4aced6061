"""A year of cases from a seeded, simulated truck fleet, each with what was really wrong."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from random import Random
from typing import NamedTuple

from fleetdx.demo.trucks import FAULTS, HARMLESS_CODES, MODELS, NEW_FAULT, SENSORS, Fault, TruckModel
from fleetdx.domain.batch import Batch, History
from fleetdx.domain.messages import Case, Value
from fleetdx.domain.names import Faults

YEAR = timedelta(days=365)
CASE_PREFIX, TRUCK_PREFIX = "sim", "truck"
_HEALTHY = 0.35  # of the cases: a warning lamp or a driver's complaint, with nothing behind it
_DOUBLE = 0.04  # of the faulty cases
_CODE_SHOWS = 0.75
_STRAY_CODE = 0.004  # for each code of a fault that is not there
_HARMLESS_CODE = 0.08
_STRAY_SMOKE = 0.02
_MISSING = 0.03  # of the readings


class _Truck(NamedTuple):
    name: str
    model: TruckModel
    odometer_km: int


@dataclass(frozen=True)
class Fleet:
    """Over the year parts wear, which moves the sensors and the mix of faults, and a new fault appears.

    >>> case, faults = next(Fleet(seed=1).cases(100))
    >>> case.case_id, case.readings["model"] in {model.name for model in MODELS}
    ('sim-1', True)
    """

    seed: int = 0
    trucks: int = 20_000
    noise: float = 1.0  # scales the sensors' scatter, stray codes and missing readings
    wear: float = 1.0  # how worn the parts are by the end of the year; 0 keeps them new
    new_fault_at: float = 0.5  # as a share of the year; 1 is never
    start: datetime = datetime(2026, 1, 1, tzinfo=UTC)
    prefix: str = CASE_PREFIX

    def cases(self, count: int) -> Iterator[tuple[Case, Faults]]:
        """The year in `count` evenly spaced cases."""
        random = Random(self.seed)
        for number in range(count):
            elapsed = number / count
            truck = _truck(random.randrange(self.trucks))
            faults = self._faults(random, elapsed)
            case = Case(
                f"{self.prefix}-{number + 1}",
                self._readings(random, truck, faults, elapsed),
                self._codes(random, truck.model.heavy, faults),
                truck.name,
                (self.start + YEAR * elapsed).replace(microsecond=0),
            )
            yield case, tuple(sorted(fault.name for fault in faults))

    def history(self, count: int) -> History:
        """The same year, with every case confirmed."""
        cases, faults = zip(*self.cases(count), strict=True)
        return History(Batch.of(cases), faults)

    def _faults(self, random: Random, elapsed: float) -> list[Fault]:
        if random.random() < _HEALTHY:
            return []
        possible = (*FAULTS, NEW_FAULT) if elapsed >= self.new_fault_at else FAULTS
        shares = [new + (worn - new) * self.wear * elapsed for new, worn in (f.share for f in possible)]
        first, second = random.choices(possible, shares, k=2)
        return [first, second] if random.random() < _DOUBLE and second is not first else [first]

    def _readings(
        self, random: Random, truck: _Truck, faults: list[Fault], elapsed: float
    ) -> dict[str, Value]:
        load = random.uniform(-1.7, 1.7)
        severities = [random.uniform(0.7, 1.3) for _ in faults]
        readings: dict[str, Value] = {
            "odometer_km": truck.odometer_km + round(110_000 * elapsed),
            "load_pct": round(55 + 25 * load),
            "smoke": random.random() < max([_STRAY_SMOKE, *(fault.smoke for fault in faults)]),
        }
        for name, sensor in SENSORS.items():
            spreads = random.gauss(truck.model.offsets.get(name, 0), self.noise)
            spreads += sensor.load * load + sensor.wear * self.wear * elapsed
            spreads += sum(f.shifts.get(name, 0) * by for f, by in zip(faults, severities, strict=True))
            readings[name] = round(sensor.usual + sensor.spread * spreads, sensor.decimals)
        known = {name: value for name, value in readings.items() if random.random() >= _MISSING * self.noise}
        return {"model": truck.model.name, **known}

    def _codes(self, random: Random, heavy: bool, faults: list[Fault]) -> list[str]:
        codes = [code for code in HARMLESS_CODES[heavy] if random.random() < _HARMLESS_CODE]
        showing = [fault for fault in faults if random.random() < _CODE_SHOWS]
        stray = [fault for fault in FAULTS if random.random() < _STRAY_CODE * self.noise]
        return sorted({*codes, *(fault.j1939 if heavy else fault.obd for fault in showing + stray)})


def _truck(number: int) -> _Truck:
    """A truck is the same whatever the seed."""
    truck_random = Random(number)
    (model,) = truck_random.choices(MODELS, [model.share for model in MODELS])
    return _Truck(f"{TRUCK_PREFIX}-{number + 1}", model, truck_random.randrange(20_000, 400_000))
