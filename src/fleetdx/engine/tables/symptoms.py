"""Which state of each reading is normal, and which faults bring the others about."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins, Flags, Ints, Records, compiled
from fleetdx.engine.lanes import LANES, count, load
from fleetdx.engine.readings.reading import EVENT, UNKNOWN, Reading
from fleetdx.engine.tables.flat import FlatTable
from fleetdx.engine.tables.outcomes import Outcomes


class Symptoms(Struct, frozen=True, dict=True):
    """A symptom is a range of one reading's bins, away from its `normal` bin.

    It shows by itself with probability `leaks`, and each fault that is present brings it about with
    probability `strengths` (faults by symptoms).
    """

    events: Records  # by symptom, of `EVENT`
    normal: Bins  # by reading
    leaks: Floats  # by symptom
    strengths: Floats  # faults by symptoms

    @cached_property
    def readings(self) -> Ints:
        return self.events["reading"].astype(np.int64)

    @cached_property
    def rates(self) -> Floats:
        """Faults by symptoms: how often a case of that fault alone shows it."""
        return 1 - (1 - self.leaks) * (1 - self.strengths)

    @cached_property
    def calm(self) -> Bins:
        """Two by readings: the first of the bins around normal in which no symptom shows, and their span."""
        normal, lows, highs = self.normal.astype(np.int64), self.events["low"], self.events["high"]
        first, last = np.zeros_like(normal), np.full_like(normal, UNKNOWN - 1)
        under = highs < normal[self.readings]
        np.maximum.at(first, self.readings[under], highs[under] + 1)
        np.minimum.at(last, self.readings[~under], lows[~under].astype(np.int64) - 1)
        return np.where(first <= last, [first, last - first], [[UNKNOWN - 1], [0]]).astype(np.uint16)

    def present(self, bins: Bins) -> Flags:
        """Cases by symptoms."""
        return shown(self.events, bins)


def shown(events: Records, bins: Bins) -> Flags:
    """Cases by events: whether the event holds."""
    answers = bins[:, events["reading"]]
    holds: Flags = (answers >= events["low"]) & (answers <= events["high"])
    return holds


@compiled
def departures(bins: Bins, case: int, calm: Bins, found: Ints) -> int:
    """Fill in `found` with the readings that are known and not `Symptoms.calm`, and return how many."""
    size, whole = 0, calm.shape[1] - calm.shape[1] % LANES
    for start in range(0, whole, LANES):
        actual = load(bins, (case, start), LANES)
        mask = actual - load(calm, (0, start), LANES) > load(calm, (1, start), LANES)
        mask &= actual <= UNKNOWN - 1
        while mask:
            rest = mask & (mask - np.uint64(1))
            found[size], size, mask = start + int(count((mask ^ rest) - np.uint64(1))), size + 1, rest
    for reading in range(whole, calm.shape[1]):
        found[np.uint64(size)] = reading
        is_known = bins[case, reading] != UNKNOWN
        size += is_known & (np.uint16(bins[case, reading] - calm[0, reading]) > calm[1, reading])
    return size


def symptoms_of(table: FlatTable, readings: Sequence[Reading], outcomes: Outcomes) -> Symptoms:
    """A written table's symptoms. Normal is what its `ok` rows say, else what most of its rows say."""
    naming = outcomes.naming[table.outcomes]
    healthy, alone = naming[:, -1], naming.sum(axis=1) == 1
    votes = table.relevance * table.weights
    votes = np.where((votes @ healthy > 0)[:, None], votes * healthy, votes)
    usual = (votes * table.confidence).sum(axis=1) / np.maximum(votes.sum(axis=1), 1e-300)
    # Rows that leave an event irrelevant do not vote, so `1 - -` alone must not make 1 normal.
    one_sided = (table.relevance @ healthy == 0) & (table.relevance == 0).any(axis=1) & (usual % 1 == 0)
    usual = np.where(one_sided, 1 - usual, usual)
    normal, events, sources, holds = np.zeros(len(readings), np.uint16), [], [], []
    for at, reading in enumerate(readings):
        asking = np.flatnonzero((table.events["reading"] == at) & (table.events["low"] != UNKNOWN))
        highs = table.events["high"][asking]
        if reading.kind == "number":
            normal[at] = highs[usual[asking] > 0.5].min(initial=reading.size - 1)
        elif len(asking):
            normal[at] = highs[usual[asking].argmax()] if reading.kind == "label" else usual[asking[0]] > 0.5
        for event, high in zip(asking.tolist(), highs.tolist(), strict=True):
            if reading.kind == "number":
                events.append((at, 0, high) if high < normal[at] else (at, high + 1, reading.size - 1))
            elif reading.is_yes_no or high != normal[at]:
                abnormal_bin = 1 - int(normal[at]) if reading.is_yes_no else high
                events.append((at, abnormal_bin, abnormal_bin))
            else:
                continue
            sources.append(event)
            holds.append(events[-1][2] == high)
    confidence = table.confidence[sources]
    abnormal = table.relevance[sources] * np.where(np.array(holds, bool)[:, None], confidence, 1 - confidence)
    strengths = np.zeros((len(outcomes.faults), len(events)))
    for fault, rows in enumerate(naming.T[:-1]):
        strengths[fault] = abnormal[:, rows & alone if (rows & alone).any() else rows].max(axis=1)
    leaks = abnormal[:, healthy].max(axis=1, initial=0.0)
    return Symptoms(np.array(events, EVENT), normal, leaks, strengths)


def symptom_table(
    symptoms: Symptoms, readings: Sequence[Reading], outcomes: Outcomes, weights: Floats
) -> FlatTable:
    """The noisy OR as a table: a row for each outcome, with how often it shows each symptom of any fault."""
    linked = symptoms.strengths.any(axis=0)
    spared = outcomes.naming[:, :-1] @ np.log(np.maximum(1 - symptoms.strengths[:, linked], 1e-12))
    rates, events = 1 - (1 - symptoms.leaks[linked]) * np.exp(spared), symptoms.events[linked]
    # A table asks `x <= cut`, and whether a flag is set.
    for at, (reading, low, _) in enumerate(events.tolist()):
        if readings[reading].kind == "number" and low:
            events[at], rates[:, at] = (reading, 0, low - 1), 1 - rates[:, at]
        elif readings[reading].is_yes_no and not low:
            events[at], rates[:, at] = (reading, 1, 1), 1 - rates[:, at]
    confidence, rows = np.ascontiguousarray(rates.T), np.arange(len(outcomes), dtype=np.int32)
    return FlatTable(events, confidence, np.ones_like(confidence), weights, rows, len(outcomes))
