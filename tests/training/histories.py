"""Small histories with known causes."""

import random

from fleetdx.domain.batch import Batch, History
from fleetdx.domain.messages import Case
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.options import TrainSettings
from fleetdx.training.train import train

SIGNS = {
    "pump": ["s0", "s1", "s2"],
    "turbo": ["s3", "s4", "s5"],
    "rail": ["s6", "s7", "s8"],
    "fan": ["s9", "s10", "s11"],
}
FLAGS = [f"s{at}" for at in range(20)]


def flags(*faults, **others):
    """Exactly the signs of these faults."""
    return {name: any(name in SIGNS[fault] for fault in faults) for name in FLAGS} | others


def noisy(readings, rng):
    return {
        name: value ^ (rng.random() < (0.1 if value else 0.01)) if name in FLAGS else value
        for name, value in readings.items()
    }


def flag_history(outcomes=((), ("pump",), ("turbo",), ("rail",)), each=150, seed=0, **others):
    rng = random.Random(seed)
    return [(noisy(flags(*faults, **others), rng), faults) for _ in range(each) for faults in outcomes]


def mixed_history(size=400, seed=0):
    """Numbers, a label and a flag, none of which settles a case alone, with blanks that say something."""
    rng, cases = random.Random(seed), []
    for _ in range(size):
        faults = tuple(fault for fault in ("pump", "turbo") if rng.random() < 0.3)
        readings = {
            "oil": rng.gauss(200 if "pump" in faults else 300, 40),
            "boost": rng.gauss(1 if "turbo" in faults else 2, 0.4) if rng.random() < 0.9 else None,
            "heat": None if rng.random() < (0.7 if "pump" in faults else 0.1) else rng.gauss(90, 5),
            "model": rng.choices("ABCD", [5, 1, 1, 1] if "turbo" in faults else [1, 1, 2, 3])[0],
            "smoke": rng.random() < (0.7 if "turbo" in faults else 0.1),
        }
        cases.append((readings, faults))
    return cases


def history(cases, weights=None):
    batch = Batch.of([Case(f"c{at}", readings) for at, (readings, _) in enumerate(cases)])
    return History(batch, [faults for _, faults in cases], weights)


def trained(cases, **settings):
    return train(history(cases), settings=TrainSettings(**{"tables": 8, **settings})).model


def diagnose(model, readings):
    return Diagnoser(model).diagnose([Case("c", readings)])[0]
