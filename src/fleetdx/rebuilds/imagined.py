"""Cases such as a written table describes, for a rebuild to inherit in place of confirmed ones.

Each is one of the fleet's own cases with the table's readings changed to show an outcome. So its other
readings, and its blanks, look like the fleet's, and a challenger cannot tell it from a real case by them.
"""

from collections.abc import Iterator, Sequence
from random import Random

import numpy as np
from msgspec.structs import replace

from fleetdx.advice.similar import Neighbours
from fleetdx.domain.messages import Case, Value
from fleetdx.domain.names import key
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.model import Model
from fleetdx.engine.readings.reading import UNKNOWN, Reading


def imagined_cases(table: Model, wanted: Sequence[int], fleet: Sequence[Case]) -> Iterator[tuple[Case, int]]:
    """Up to `wanted` cases of each of the table's outcomes, each with its outcome's position."""
    diagnoser = Diagnoser(replace(table, outcome_priors=np.array(wanted) / sum(wanted)))
    described, evidence = Neighbours.of(diagnoser), diagnoser.evidence(fleet)
    seen, random, left = diagnoser.reader.answers(evidence).bins, Random(0), list(wanted)
    codes = {code for case in fleet for code in case.codes or ()}
    for number, outcome in enumerate(described.outcomes.tolist()):
        if not left[outcome]:
            continue
        left[outcome] -= 1
        lender = random.randrange(len(fleet))
        case = replace(fleet[lender], case_id=f"imagined from the table, {number}", asset=None, time=None)
        for at, reading in enumerate(table.readings):
            shown, has = int(described.bins[at, number]), seen[lender, at]
            if shown == has or (has == UNKNOWN and shown == table.symptoms.normal[at]):
                continue
            if reading.code or reading.name.upper() in codes:
                case = _with_code(case, reading.code or reading.name.upper(), bool(shown))
            if not reading.code or any(key(name) == key(reading.name) for name in case.readings):
                measured = evidence.values[seen[:, at] == shown, at].tolist()
                case = _with_reading(case, reading.name, _value(reading, shown, measured, random))
        for at in range(len(table.readings), len(table.asked)):
            case = _with_relation(case, diagnoser, at, int(described.bins[at, number]), random)
        yield case, outcome


def _with_relation(case: Case, diagnoser: Diagnoser, at: int, shown: int, random: Random) -> Case:
    """The case with a relation's first reading moved, so that the relation falls in this bin."""
    model, evidence = diagnoser.model, diagnoser.evidence([case])
    if diagnoser.reader.answers(evidence).bins[0, at] in (shown, UNKNOWN):
        return case
    relation, relation_at = model.asked[at], at - len(model.readings)
    terms = (
        evidence.values[0, model.related.sources[relation_at, 0]]
        - model.related.values(evidence.values)[0, relation_at]
    )
    return _with_reading(case, relation.name, float(terms) + _near_the_cuts(relation, shown, random))


def _with_code(case: Case, code: str, active: bool) -> Case:
    return replace(case, codes=[other for other in case.codes or () if other != code] + [code] * active)


def _with_reading(case: Case, name: str, value: Value) -> Case:
    spelled = next((sent for sent in case.readings if key(sent) == key(name)), name)
    return replace(case, readings=case.readings | {spelled: value})


def _value(reading: Reading, shown: int, measured: Sequence[float], random: Random) -> Value:
    """A value in the bin: one that the fleet has sent, else one near the table's cuts."""
    if reading.labels:
        return reading.labels[shown] if shown < len(reading.labels) else None
    if reading.is_yes_no:
        return bool(shown)
    if measured or not reading.cuts:
        return random.choice(measured or [0.0])
    return _near_the_cuts(reading, shown, random)


def _near_the_cuts(reading: Reading, shown: int, random: Random) -> float:
    first, last = reading.cuts[0], reading.cuts[-1]
    edges = [first - (abs(first) or 1) / 10, *reading.cuts, last + (abs(last) or 1) / 10]
    return random.uniform(edges[shown], edges[shown + 1])
