"""What a model remembers of its history in place of the cases: counts, quantiles and fingerprints."""

import hashlib
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins, Ints

LEVELS = np.array([0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98, 1])


class Sketch(Struct, frozen=True):
    """Enough to tell a case that was trained on when it is shown again, and to make up cases like them."""

    cases: int  # how many there were
    fingerprints: Ints  # of a sample of them, in which the common outcomes are thinned
    outcomes: Ints  # by fingerprint
    quantiles: Bins  # outcomes by numbers by `LEVELS`; unknown values come last
    factors: Floats  # a few factors by numbers: how the numbers move together within an outcome


def fingerprints(ids: Sequence[str], bins: Bins) -> Ints:
    """A one-way hash of each case's id and readings together."""
    hashes = (
        hashlib.blake2b(case_id.encode(errors="replace") + row.tobytes(), digest_size=8).digest()
        for case_id, row in zip(ids, bins, strict=True)
    )
    return np.frombuffer(b"".join(hashes), "<i8").copy()
