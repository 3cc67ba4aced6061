"""What a rebuild inherits from a champion that was trained elsewhere: the sample of cases that it carries.

Without them, a challenger would know only the faults that have been confirmed on this ledger.
"""

from collections.abc import Sequence
from math import isnan

import numpy as np

from fleetdx.batch import Batch, History
from fleetdx.bayes.model import Model
from fleetdx.bayes.readings import Reading
from fleetdx.ledger.faults import FaultNames
from fleetdx.loop.training_set import TrainingSet
from fleetdx.messages import Case


def with_heritage(cases: TrainingSet, champion: Model, names: FaultNames) -> TrainingSet:
    """`cases`, and then the champion's that the ledger lacks, unless as many have been imported."""
    if not (examples := champion.examples):
        return cases
    own, known = cases.history, set(cases.history.batch.ids)
    rows = [row for row, case_id in enumerate(examples.ids) if case_id not in known]
    if len(rows) <= np.count_nonzero(cases.kinds == "imported"):
        return cases
    batch = Batch.of([_case(examples.ids[r], champion.readings, examples.values[r].tolist()) for r in rows])
    outcomes = examples.outcomes[rows]
    sampled = np.bincount(examples.outcomes)[outcomes] / len(examples.ids)  # the common ones were thinned
    return TrainingSet(
        History(
            Batch.join([own.batch, batch]),
            [*own.faults, *(names.of(champion.outcomes[at]) for at in outcomes)],
            None if own.weights is None else np.append(own.weights, np.ones(len(rows))),
        ),
        np.append(cases.stands_for, champion.outcome_priors[outcomes] / sampled),
        np.append(cases.kinds, ["imported"] * len(rows)),
        np.append(cases.ages, np.full(len(rows), cases.ages.max())),
        np.append(cases.confirmed_at, np.zeros(len(rows))),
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
