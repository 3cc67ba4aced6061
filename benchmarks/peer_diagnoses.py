"""A peer doing fleetdx's whole job: a verdict, the leading probabilities and the five largest changes."""

import pickle
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.peers import Peer, read
from fleetdx.domain.messages import Change, Diagnosis, Why

CHANGES = 5
LEADING = 5
CASES_AT_ONCE = 5000
MOST_CONTRIBUTIONS = 10_000_000  # at once, which on a wide set would otherwise take gigabytes


def diagnose(peer: Peer, ids: Sequence[str], x: np.ndarray) -> list[Diagnosis]:
    """Only the leading hypothesis is explained, in the way that is quicker for so many cases."""
    predicted, moved = peer.explained(x, peer.is_quicker_whole(len(x)))
    found = peer.judge(predicted)
    hypotheses, names, cases = [*peer.faults, "ok"], peer.features.names, np.arange(len(x))
    leading = np.argsort(-found.probabilities, axis=1)[:, :LEADING]
    chances = np.take_along_axis(found.probabilities, leading, 1).astype(float).round(5)
    largest = np.argsort(-np.abs(moved[:, :-1]), axis=1)[:, :CHANGES]
    changes = moved[cases[:, None], largest].astype(float).round(5)
    rest = (moved[:, :-1].sum(axis=1) - changes.sum(axis=1)).round(5)
    columns = (
        found.expected_costs,
        leading,
        chances,
        moved[:, -1],
        rest,
        largest,
        x[cases[:, None], largest],
        changes,
    )
    rows = zip(ids, found.verdicts, found.faults, *(column.tolist() for column in columns), strict=True)
    return [
        Diagnosis(
            case_id,
            1,
            "peer",
            verdict,
            faults,
            "unsure" if verdict == "escalate" else None,
            cost,
            {hypotheses[h]: p for h, p in zip(top, chance, strict=True) if p},
            False,
            {
                hypotheses[top[0]]: Why(
                    prior, other, [Change(names[c], names[c], v, by) for c, v, by in zip(*why, strict=True)]
                )
            },
            [],
        )
        for case_id, verdict, faults, cost, top, chance, prior, other, *why in rows
    ]


def diagnose_file(peer_file: str, cases_file: str) -> None:
    """The script that `fleetdx diagnose` is timed against."""
    peer, encoder = pickle.loads(Path(peer_file).read_bytes()), msgspec.json.Encoder()
    for frame in read(Path(cases_file), chunksize=CASES_AT_ONCE):
        diagnoses = diagnose(peer, frame["case_id"].tolist(), peer.features.matrix(frame))
        sys.stdout.buffer.write(encoder.encode_lines(diagnoses))
