"""How well a verdict must explain a case for the model to act on it."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from fleetdx.domain.batch import Floats
from fleetdx.engine.readings.reading import Reading
from fleetdx.engine.tables.symptoms import Symptoms

EXPLAINS = 0.1  # the strength from which a fault accounts for a symptom


class Fit(Struct, frozen=True):
    """The limits past which a case goes to a person, whatever its probabilities. Pairs are (ok, repair)."""

    importance: Floats  # by reading; sums to 1
    least_known: tuple[float, float]  # of the importance
    surprises: Floats  # by symptom: how much it counts when no accepted fault explains it
    allowance: float  # what each explained symptom takes off that count
    most_surprise: tuple[float, float]
    least_support: Floats  # by fault: more than this share of its known symptoms, by strength, must show
    needs_any_flag: bool  # flags are all that there is, and no row says what healthy looks like
    least_saving: float = 0.0  # of a person's cost, for a repair; only files before format 3 have one
    new_fault: Floats | None = None  # for `ok` and for a repair: what each of `signs_of` adds to its log odds


def only_flags(readings: Sequence[Reading]) -> bool:
    return all(reading.is_yes_no for reading in readings)


def fit_of(symptoms: Symptoms, readings: Sequence[Reading], may_be_ok: bool) -> Fit:
    """A written table fits while the accepted faults explain as many abnormal events as they leave."""
    labels = np.array([readings[at].kind == "label" for at in symptoms.readings], bool)
    sent = sum(not reading.terms for reading in readings)
    has_symptoms = (symptoms.strengths[:, ~labels] > 0.5).any(axis=1)
    return Fit(
        importance=np.full(sent, 1 / max(sent, 1)),
        least_known=(0.25, 0.0),
        surprises=((symptoms.leaks < EXPLAINS) & ~labels).astype(np.float64),
        allowance=1.0,
        most_surprise=(0.0, 0.0),
        least_support=np.where(has_symptoms & (not may_be_ok), 0.0, -1.0),
        needs_any_flag=only_flags(readings) and not may_be_ok,
    )
