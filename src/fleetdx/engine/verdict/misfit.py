"""Whether a verdict explains the case. Normalising hides a poor match, so this is judged apart."""

from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins, Flags, Records, compiled
from fleetdx.engine.model.fit import EXPLAINS, Fit
from fleetdx.engine.readings.reading import UNKNOWN
from fleetdx.engine.tables.symptoms import Symptoms


class Misfit(NamedTuple):
    """How badly each case fits its verdict. All are by case."""

    known: Floats  # the share of the readings' importance
    surprise: Floats  # at the symptoms that no repair explains
    groundless: Flags  # a fault is named, and nothing abnormal speaks for it

    @classmethod
    def zeros(cls, cases: int) -> "Misfit":
        return cls(np.zeros(cases), np.zeros(cases), np.zeros(cases, bool))


class FitRules(NamedTuple):
    """What `misfit` needs of a model's `Symptoms` and its `Fit`."""

    events: Records  # by symptom, of `EVENT`
    strengths: Floats  # faults by symptoms
    importance: Floats  # by reading
    surprises: Floats  # by symptom
    least_support: Floats  # by fault
    allowance: float
    needs_any_flag: bool

    @classmethod
    def of(cls, fit: Fit, symptoms: Symptoms) -> "FitRules":
        return cls(
            events=symptoms.events,
            strengths=symptoms.strengths,
            importance=fit.importance,
            surprises=fit.surprises,
            least_support=fit.least_support,
            allowance=fit.allowance,
            needs_any_flag=fit.needs_any_flag,
        )


def misfit(rules: FitRules, bins: Bins, repairs: Flags) -> Misfit:
    """`repairs` is cases by faults."""
    measured = Misfit.zeros(len(bins))
    _measure(rules, bins, repairs, measured)
    return measured


@compiled
def _measure(rules: FitRules, bins: Bins, repairs: Flags, measured: Misfit) -> None:
    events, strengths, least_support = rules.events, rules.strengths, rules.least_support
    importance, surprises = rules.importance, rules.surprises
    allowance, needs_any_flag = rules.allowance, rules.needs_any_flag
    known, surprise, groundless = measured.known, measured.surprise, measured.groundless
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
