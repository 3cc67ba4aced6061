"""What a stored model says of the confirmed cases, without credit for those that it was trained on."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import msgspec
import numpy as np
from numpy.typing import NDArray

from fleetdx.domain.batch import Floats, History
from fleetdx.domain.names import Faults
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.evaluation.familiarity import fingerprints_of
from fleetdx.evaluation.verdicts import NamedVerdict, excess_costs, verdicts_of
from fleetdx.ledger.faults import FaultNames
from fleetdx.rebuilds.training_set import TrainingSet

_HeldOut = dict[
    str, tuple[NamedVerdict, Faults]
]  # by case: the out-of-fold verdict, and the outcome at that time


@dataclass(frozen=True)
class TrackRecord:
    """By case. One that is neither `older` nor `newer` was trained on, and has no out-of-fold verdict."""

    excess: Floats
    older: NDArray[np.bool_]  # trained on, with the outcome that it still has
    newer: NDArray[np.bool_]
    unseen: NDArray[np.bool_]  # newer, and no correction of an outcome that it was trained on


def dump_held_out(history: History, verdicts: Sequence[NamedVerdict]) -> bytes:
    pairs = zip(verdicts, history.faults, strict=True)
    return zlib.compress(msgspec.msgpack.encode(dict(zip(history.batch.ids, pairs, strict=True))), level=1)


def record_of(
    diagnoser: Diagnoser, held_out: bytes | None, cases: TrainingSet, names: FaultNames
) -> TrackRecord:
    """Its stored out-of-fold verdicts on the cases that it was trained on, and its own on the rest."""
    history = cases.history
    stored = _load_held_out(held_out, names) if held_out else {}
    out_of_fold = [stored.get(case_id) for case_id in history.batch.ids]
    older = np.array(
        [bool(kept and kept[1] == real) for kept, real in zip(out_of_fold, history.faults, strict=True)]
    )
    newer = ~older if held_out else ~_probably_trained_on(diagnoser, cases)

    verdicts: list[NamedVerdict] = [kept[0] if kept else ("escalate", ()) for kept in out_of_fold]
    unseen = newer & np.array([kept is None for kept in out_of_fold])
    rows = np.flatnonzero(unseen)
    for row, verdict in zip(rows.tolist(), verdicts_of(diagnoser, history.batch, rows), strict=True):
        verdicts[row] = verdict
    return TrackRecord(excess_costs(diagnoser.costs, verdicts, history.faults), older, newer, unseen)


def _load_held_out(held_out: bytes, names: FaultNames) -> _HeldOut:
    stored, today = msgspec.msgpack.decode(zlib.decompress(held_out), type=_HeldOut), cache(names.of)
    return {i: ((verdict, today(named)), today(real)) for i, ((verdict, named), real) in stored.items()}


def _probably_trained_on(diagnoser: Diagnoser, cases: TrainingSet) -> NDArray[np.bool_]:
    """An installed model knows only a sample of its cases: take all confirmed up to the last of those."""
    sample = sketch.fingerprints if (sketch := diagnoser.model.sketch) else np.zeros(0, np.int64)
    named = np.isin(fingerprints_of(diagnoser, cases.history.batch), sample)
    trained_on: NDArray[np.bool_] = cases.confirmed_at <= cases.confirmed_at[named].max(initial=-np.inf)
    return trained_on
