"""What a rebuild inherits from an installed champion: cases such as its sketch or its table describes.

Without them, a challenger would know only the faults that have been confirmed on this ledger.
"""

from collections import Counter
from collections.abc import Sequence
from math import isnan

import numpy as np
from numpy.typing import NDArray

from fleetdx.advice.made_up import made_up_values
from fleetdx.domain.batch import Batch, Floats, History
from fleetdx.domain.messages import Case
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.model import Model
from fleetdx.engine.readings.reading import Reading
from fleetdx.evaluation.familiarity import fingerprints_of
from fleetdx.ledger.faults import FaultNames
from fleetdx.rebuilds.imagined import imagined_cases
from fleetdx.rebuilds.training_set import TrainingSet

_OF_EACH_OUTCOME = 40


def with_heritage(cases: TrainingSet, champion: Model, names: FaultNames) -> TrainingSet:
    """`cases`, and then a made-up one for each of the champion's sample that the ledger lacks.

    None is made up where as many have been imported.
    """
    if not (sketch := champion.sketch):
        return cases
    known = fingerprints_of(Diagnoser(champion), cases.history.batch)
    outcomes = sketch.outcomes[~np.isin(sketch.fingerprints, known)]
    if len(outcomes) <= np.count_nonzero(cases.kinds == "imported"):
        return cases
    made_up = enumerate(made_up_values(champion, sketch, outcomes).tolist())
    inherited = [_case(f"made up from the model, {at}", champion.readings, values) for at, values in made_up]
    sampled = np.bincount(sketch.outcomes) / len(sketch.outcomes)  # the common ones were thinned
    return _with(cases, inherited, outcomes, sampled, champion, names)


def with_imagined(cases: TrainingSet, table: Model, names: FaultNames, fleet: Sequence[Case]) -> TrainingSet:
    """`cases`, and then some of each of the table's outcomes that they hardly confirm."""
    confirmed = Counter(cases.history.faults)
    wanted = [max(0, _OF_EACH_OUTCOME - confirmed[names.of(outcome)]) for outcome in table.outcomes]
    if not (fleet and any(wanted)):
        return cases
    inherited, outcomes = zip(*imagined_cases(table, wanted, fleet), strict=True)
    return _with(cases, inherited, np.array(outcomes), np.full(len(wanted), 1 / len(wanted)), table, names)


def _with(
    cases: TrainingSet,
    inherited: Sequence[Case],
    outcomes: NDArray[np.integer],
    sampled: Floats,
    champion: Model,
    names: FaultNames,
) -> TrainingSet:
    """`sampled` is each of the champion's outcomes' share of the sample that `inherited` is from."""
    confirmed, count = cases.history, len(inherited)
    return TrainingSet(
        History(
            Batch.join([confirmed.batch, Batch.of(inherited)]),
            [*confirmed.faults, *(names.of(champion.outcomes[at]) for at in outcomes)],
            None if confirmed.weights is None else np.append(confirmed.weights, np.ones(count)),
        ),
        np.append(cases.stands_for, champion.outcome_priors[outcomes] / sampled[outcomes]),
        np.append(cases.kinds, ["imported"] * count),
        np.append(cases.ages, np.full(count, cases.ages.max())),
        np.append(cases.confirmed_at, np.zeros(count)),
    )


def _case(case_id: str, readings: Sequence[Reading], values: Sequence[float]) -> Case:
    case = Case(case_id)
    for reading, value in zip(readings, values, strict=True):
        if isnan(value):
            continue
        if reading.kind == "code":
            case.codes = [*(case.codes or ()), *([reading.name] if value else ())]
        else:
            case.readings[reading.name] = reading.labels[int(value)] if reading.labels else value
    return case
