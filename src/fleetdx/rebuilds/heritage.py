"""What a rebuild inherits from an installed champion: its sample of cases, or those that a table describes.

Without them, a challenger would know only the faults that have been confirmed on this ledger.
"""

from collections import Counter
from collections.abc import Sequence
from math import isnan

import numpy as np
from numpy.typing import NDArray

from fleetdx.domain.batch import Batch, Floats, History
from fleetdx.domain.messages import Case
from fleetdx.engine.model.model import Model
from fleetdx.engine.readings.reading import Reading
from fleetdx.ledger.faults import FaultNames
from fleetdx.rebuilds.imagined import imagined_cases
from fleetdx.rebuilds.training_set import TrainingSet

_OF_EACH_OUTCOME = 40


def with_heritage(cases: TrainingSet, champion: Model, names: FaultNames) -> TrainingSet:
    """`cases`, and then the champion's that the ledger lacks, unless as many have been imported."""
    if not (examples := champion.examples):
        return cases
    known = set(cases.history.batch.ids)
    rows = [row for row, case_id in enumerate(examples.ids) if case_id not in known]
    if len(rows) <= np.count_nonzero(cases.kinds == "imported"):
        return cases
    inherited = [_case(examples.ids[r], champion.readings, examples.values[r].tolist()) for r in rows]
    sampled = np.bincount(examples.outcomes) / len(examples.ids)  # the common ones were thinned
    return _with(cases, inherited, examples.outcomes[rows], sampled, champion, names)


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
