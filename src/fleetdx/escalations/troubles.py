"""Telling whether two cases are the same trouble, so that one answer covers both."""

from collections.abc import Callable
from hashlib import blake2b

from fleetdx.domain.messages import encode
from fleetdx.ledger.cases import Entry
from fleetdx.ledger.diagnoses import suspects


def trouble_of(entry: Entry, names: Callable[[str], str] = str) -> str:
    """Equal for cases of one asset with the same active codes and the same suspected faults.

    Where the model's suspicions mean little, the reading that fits worst stands for them. Failing that,
    the codes must tell, and without any the readings. `names` gives a fault's name of today.
    """
    case, diagnosis = entry.case, entry.diagnosis
    signs: object = None
    if diagnosis.reason in (None, "unsure", "repeat_fault"):
        signs = sorted(set(map(names, suspects(diagnosis))))
    elif diagnosis.reason == "poor_fit" and diagnosis.unexplained:
        signs = {"worst": diagnosis.unexplained[0].reading}
    elif not case.codes:
        signs = sorted(entry.with_readings().readings.items())
    return blake2b(encode([case.asset, sorted(case.codes or ()), signs]), digest_size=12).hexdigest()
