"""From a history to the sample that the learners take."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Batch, History
from fleetdx.domain.errors import InputError, TooFewCasesError
from fleetdx.domain.names import Faults, clean_codes, clean_faults, key, usual_spellings
from fleetdx.engine.compiled import Bins
from fleetdx.engine.model.options import TrainSettings
from fleetdx.engine.readings.evidence import Evidence, Reader
from fleetdx.engine.readings.features import Features
from fleetdx.engine.tables.outcomes import Outcomes
from fleetdx.training import relations
from fleetdx.training.columns import Found
from fleetdx.training.leaks.screen import screened
from fleetdx.training.samples.events import telling_blanks
from fleetdx.training.samples.sample import Sample
from fleetdx.training.tuning import Work


class Prepared(NamedTuple):
    history: History  # confirmed, with the catalogue's features and each fault in one spelling
    columns: Found
    reader: Reader
    sample: Sample
    taught: Sample  # the same, less what the expert says does not matter


def prepared(history: History, settings: TrainSettings, rng: np.random.Generator) -> Prepared:
    batch = Features(settings.catalogue).expanded(history.batch) if settings.catalogue else history.batch
    faults = _in_one_spelling(history)
    outcomes = set(faults)
    if not outcomes:
        raise TooFewCasesError("the history has no confirmed case: every `faults` cell is empty")
    if len(outcomes) < 2:
        raise TooFewCasesError(
            "every confirmed case has the same outcome; training needs at least two to tell apart"
        )
    if settings.rows == "folded":  # it splits cases of several faults
        outcomes |= {(fault,) for outcome in outcomes for fault in outcome}
    named = Outcomes(sorted(outcomes, key=lambda outcome: list(map(key, outcome))))
    batch, columns = screened(History(batch, faults), settings)
    reader, position = Reader(columns.readings, columns.ignored), {o: at for at, o in enumerate(named.names)}
    weights = np.ones(len(batch)) if history.weights is None else history.weights.astype(np.float64)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise InputError("case weights must be numbers from 0 up, and not all 0")
    sample = Sample(
        columns.readings,
        named,
        _bins(batch, reader, len(columns.readings), lambda evidence: reader.answers(evidence).bins),
        np.array([position[outcome] for outcome in faults]),
        np.maximum(weights / weights.mean(), 1e-4),
        np.zeros(len(columns.readings), bool),
    )
    sample = replace(sample, telling_blanks=telling_blanks(sample))
    if not (settings.relevance or settings.rows == "folded"):
        sample = _with_relations(sample, batch, reader, rng)
    return Prepared(
        History(batch, faults, history.weights),
        columns,
        reader,
        sample,
        _relevant(sample, settings.relevance, rng),
    )


def _with_relations(sample: Sample, batch: Batch, reader: Reader, rng: np.random.Generator) -> Sample:
    some, _ = sample.thinned(Work.trial_cases, rng)
    if not (found := relations.find_relations(sample.take(some), reader.evidence(batch.take(some)).values)):
        return sample
    asked, blanks = [*sample.readings, *found], np.pad(sample.telling_blanks, (0, len(found)))
    related = Reader(asked)
    bins = np.hstack([sample.bins, _bins(batch, reader, len(found), related.relation_bins)])
    return replace(sample, readings=asked, bins=bins, telling_blanks=blanks)


def _relevant(sample: Sample, relevance: dict[str, list[str]], rng: np.random.Generator) -> Sample:
    """Where a reading does not matter for a case's faults, it takes another outcome's value at random.

    No kind of rows can then learn anything of those faults from it.
    """
    if not relevance:
        return sample
    faults = {key(fault): at for at, fault in enumerate(sample.named.faults)}
    readings = {key(reading.name): at for at, reading in enumerate(sample.readings)}
    matters = np.ones((len(faults) + 1, len(readings)), bool)
    for fault, names in relevance.items():
        positions = [
            readings.get(key(name), readings.get(key("".join(clean_codes([name]))))) for name in names
        ]
        if key(fault) in faults:  # a fault or a code may yet be confirmed, in a later rebuild
            if all(at is None for at in positions):
                raise InputError(
                    f"the history has none of the readings that matter for `{fault}`: {', '.join(names)}"
                )
            matters[faults[key(fault)]] = np.isin(
                np.arange(len(readings)), [at for at in positions if at is not None]
            )
    bins = sample.bins.copy()
    for outcome, kept in enumerate(sample.named.naming @ matters):
        cases, others = np.flatnonzero(sample.outcomes == outcome), np.flatnonzero(sample.outcomes != outcome)
        for reading in np.flatnonzero(~kept):
            bins[cases, reading] = sample.bins[rng.choice(others, len(cases)), reading]
    return replace(sample, bins=bins)


def _in_one_spelling(history: History) -> list[Faults]:
    usual = usual_spellings(fault for faults in history.faults for fault in faults or ())
    spelled = {
        faults: clean_faults(usual[key(fault)] for fault in faults or ()) for faults in set(history.faults)
    }
    return [spelled[faults] for faults in history.faults]


def _bins(batch: Batch, reader: Reader, width: int, binned: Callable[[Evidence], Bins]) -> Bins:
    """Cases by `width`, read a slab of cases at a time, which bounds memory."""
    bins, step = np.empty((len(batch), width), np.uint16), max(Work.cells // reader.width, 1)
    for start in range(0, len(batch), step):
        slab = batch.take(range(start, min(start + step, len(batch))))
        bins[start : start + step] = binned(reader.evidence(slab))
    return bins
