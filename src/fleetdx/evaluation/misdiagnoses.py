"""Where a verdict and what people found disagree, and the readings that led there."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from fleetdx.bayes.diagnoser import Diagnoser
from fleetdx.messages import Case, Why
from fleetdx.names import OK, Faults, key


class Mistake(Struct):
    """All the cases on which `named` was said and `real` was found. Empty is `ok`."""

    named: Faults
    real: Faults
    cases: int
    excess: float


class Misdiagnosis(Struct):
    """`why` covers what was said wrongly and what was missed. It is None for a fault unknown to the model."""

    case_id: str
    named: Faults
    real: Faults
    excess: float
    why: dict[str, Why | None]


def contested(named: Sequence[str], real: Sequence[str]) -> list[str]:
    """What was said wrongly, then what was missed.

    >>> contested(["turbo", "egr"], ["EGR", "injector"]), contested([], ["turbo"]), contested([], [])
    (['turbo', 'injector'], ['ok', 'turbo'], [])
    """
    said, found = named or [OK], real or [OK]
    agreed = set(map(key, said)) & set(map(key, found))
    return [hypothesis for hypothesis in (*said, *found) if key(hypothesis) not in agreed]


def whys(diagnoser: Diagnoser, case: Case, hypotheses: Iterable[str]) -> dict[str, Why | None]:
    known = {key(hypothesis): hypothesis for hypothesis in (*diagnoser.model.faults, OK)}
    return {h: diagnoser.why(case, known[key(h)])[1] if key(h) in known else None for h in hypotheses}
