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
    """One call of each model gives both the margins and the why. Only the leading hypothesis is explained."""
    contributions = peer.contributions(x)
    found = peer.judge(np.array([_probabilities(each.sum(axis=2)) for each in contributions]))
    hypotheses, names, cases = [*peer.faults, "ok"], peer.features.names, np.arange(len(x))
    leading = np.argsort(-found.probabilities, axis=1)[:, :LEADING]
    chances = np.take_along_axis(found.probabilities, leading, 1).astype(float).round(5)
    moved = _of_the_leader(contributions, found.probabilities)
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
    for frame in read(Path(cases_file), chunksize=min(CASES_AT_ONCE, peer.most_cases)):
        diagnoses = diagnose(peer, frame["case_id"].tolist(), peer.features.matrix(frame))
        sys.stdout.buffer.write(encoder.encode_lines(diagnoses))


def _probabilities(margins: np.ndarray) -> np.ndarray:
    if margins.shape[1] == 1:
        margins = np.column_stack([np.zeros(len(margins)), margins])
    raised = np.exp(margins - margins.max(axis=1, keepdims=True))
    return raised / raised.sum(axis=1, keepdims=True)


def _of_the_leader(contributions: list[np.ndarray], probabilities: np.ndarray) -> np.ndarray:
    cases = np.arange(len(probabilities))
    if len(contributions) > 1:
        return np.array(contributions)[probabilities[:, :-1].argmax(axis=1), cases, 0]
    return contributions[0][cases, contributions[0].sum(axis=2).argmax(axis=1)]
