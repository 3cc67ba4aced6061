"""Whether a verdict explains the case. Normalising hides a poor match, so this is judged apart."""

from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins, Flags, Ints, Records, compiled
from fleetdx.engine.model.fit import EXPLAINS, Fit
from fleetdx.engine.readings.reading import UNKNOWN
from fleetdx.engine.tables.symptoms import Symptoms, departures


class Misfit(NamedTuple):
    """How badly each case fits its verdict. All are by case."""

    known: Floats  # the share of the readings' importance
    surprise: Floats  # at the symptoms that no repair explains
    groundless: Flags  # a fault is named, and nothing abnormal speaks for it


class FitRules(NamedTuple):
    """What `misfit` needs of a model's `Symptoms` and its `Fit`."""

    calm: Bins  # as in `Symptoms`
    starts: Ints  # by reading, and one more: its first symptom
    events: Records  # by symptom, of `EVENT`, reading by reading
    strengths: Floats  # faults by symptoms
    totals: Floats  # faults by readings: the sum of those strengths
    importance: Floats  # by reading
    surprises: Floats  # by symptom
    least_support: Floats  # by fault
    allowance: float
    needs_any_flag: bool

    @classmethod
    def of(cls, fit: Fit, symptoms: Symptoms) -> "FitRules":
        order = np.argsort(symptoms.readings, kind="stable")
        totals = np.zeros((len(symptoms.strengths), len(symptoms.normal)))
        np.add.at(totals.T, symptoms.readings, symptoms.strengths.T)
        return cls(
            calm=symptoms.calm,
            starts=np.searchsorted(symptoms.readings[order], np.arange(len(symptoms.normal) + 1)),
            events=symptoms.events[order],
            strengths=symptoms.strengths.take(order, axis=1),
            totals=totals,
            importance=fit.importance,
            surprises=fit.surprises[order],
            least_support=fit.least_support,
            allowance=fit.allowance,
            needs_any_flag=fit.needs_any_flag,
        )


def misfit(rules: FitRules, bins: Bins, repairs: Flags) -> Misfit:
    """`repairs` is cases by faults."""
    measured = Misfit(np.empty(len(bins)), np.zeros(len(bins)), np.zeros(len(bins), bool))
    _measure(rules, bins, repairs, measured)
    return measured


@compiled
def _measure(rules: FitRules, bins: Bins, repairs: Flags, measured: Misfit) -> None:
    calm, starts, events, strengths, totals, importance, surprises, least_support = rules[:8]
    allowance, needs_any_flag = rules.allowance, rules.needs_any_flag
    (known, surprise, groundless), abnormal = measured, np.empty_like(starts)
    present, explained = np.empty(len(events) + 1, np.int64), np.empty(len(events), np.bool_)
    for case in range(len(bins)):
        showing, flags, share = 0, 0, 0.0
        for reading in range(len(importance)):
            share += importance[reading] * (bins[case, reading] != UNKNOWN)
        for reading in range(len(importance) if needs_any_flag else 0):
            flags += bins[case, reading] == 1
        known[case] = share
        for at in range(departures(bins, case, calm, abnormal)):
            for symptom in range(starts[abnormal[at]], starts[abnormal[at] + 1]):
                event, present[np.uint64(showing)] = events[np.uint64(symptom)], symptom
                showing += (
                    np.uint16(bins[case, event["reading"]] - event["low"]) <= event["high"] - event["low"]
                )
        explained[:showing] = False
        for fault in range(repairs.shape[1]):
            if repairs[case, fault]:
                support, possible = 0.0, 0.0
                for at in range(showing):
                    support += strengths[fault, present[at]]
                    explained[at] |= strengths[fault, present[at]] >= EXPLAINS
                for reading in range(totals.shape[1] if least_support[fault] >= 0 else 0):
                    possible += totals[fault, reading] * (bins[case, reading] != UNKNOWN)
                groundless[case] |= possible > 0 and support <= least_support[fault] * possible
                groundless[case] |= needs_any_flag and not flags and not showing
        for at in range(showing):
            surprise[case] += -allowance if explained[at] else surprises[present[at]]
