"""Whether a verdict explains the case. Normalising hides a poor match, so this is judged apart."""

from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Array, compiled
from fleetdx.engine.model.fit import EXPLAINS, Fit
from fleetdx.engine.readings.reading import UNKNOWN
from fleetdx.engine.tables.symptoms import Symptoms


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
