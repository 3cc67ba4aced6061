"""Whether a verdict explains the case. Normalising hides a poor match, so this is judged apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Array, compiled
from fleetdx.engine.readings.reading import UNKNOWN, Reading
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
    least_saving: float = 0.0  # of a person's cost, for a repair


class Misfit(NamedTuple):
    known: Floats
    surprise: Floats
    groundless: Array  # a fault is named, and nothing abnormal speaks for it

    @classmethod
    def zeros(cls, cases: int) -> "Misfit":
        return cls(np.zeros(cases), np.zeros(cases), np.zeros(cases, bool))


def misfit(fit: Fit, symptoms: Symptoms, bins: Array, repairs: Array) -> Misfit:
    found = Misfit.zeros(len(bins))
    limits = fit.importance, fit.surprises, fit.allowance, fit.least_support, fit.needs_any_flag
    _measure(bins, repairs, symptoms.events, symptoms.strengths, *limits, *found)
    return found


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


@compiled
def _measure(
    bins: Array,
    repairs: Array,
    events: Array,
    strengths: Array,
    importance: Array,
    surprises: Array,
    allowance: float,
    least_support: Array,
    needs_any_flag: bool,
    known: Array,
    surprise: Array,
    groundless: Array,
) -> None:
    present, explained = np.empty(len(events), np.int64), np.empty(len(events), np.bool_)
    for case in range(len(bins)):
        showing, any_flag, share = 0, False, 0.0
        for reading in range(len(importance)):
            share += importance[reading] * (bins[case, reading] != UNKNOWN)
            any_flag |= bins[case, reading] == 1
        known[case] = share
        for symptom in range(len(events)):
            event, present[np.uint64(showing)] = events[symptom], symptom
            showing += np.uint16(bins[case, event["reading"]] - event["low"]) <= event["high"] - event["low"]
        explained[:showing] = False
        for fault in range(repairs.shape[1]):
            if repairs[case, fault]:
                support, possible = 0.0, 0.0
                for at in range(showing):
                    support += strengths[fault, present[at]]
                    explained[at] |= strengths[fault, present[at]] >= EXPLAINS
                for symptom in range(len(events) if least_support[fault] >= 0 else 0):
                    possible += strengths[fault, symptom] * (
                        bins[case, events[symptom]["reading"]] != UNKNOWN
                    )
                groundless[case] |= possible > 0 and support <= least_support[fault] * possible
                groundless[case] |= needs_any_flag and not any_flag and not showing
        for at in range(showing):
            surprise[case] += -allowance if explained[at] else surprises[present[at]]
