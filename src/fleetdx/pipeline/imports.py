"""Bringing a history, or a file of outcomes, into the ledger: all of it or none, and safely twice."""

from collections import Counter
from collections.abc import Callable, Sequence

from msgspec import Struct
from sqlalchemy import Connection

from fleetdx.domain.batch import History
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Outcome
from fleetdx.domain.progress import Progress
from fleetdx.ledger import cases
from fleetdx.ledger.cases import Revision
from fleetdx.pipeline.drafts import message_of
from fleetdx.pipeline.recording import Recorder, Recording

_PAGE = 2000


class Imported(Struct):
    stored: int = 0
    unchanged: int = 0  # the ledger had the same already
    refused: int = 0  # their cases were pruned, or have too many outcomes

    def add(self, results: Sequence[bool | InputError]) -> None:
        self.stored += results.count(True)
        self.unchanged += results.count(False)
        self.refused += sum(isinstance(result, InputError) for result in results)


def import_history(recorder: Recorder, history: History, progress: Progress | None = None) -> Imported:
    """Store the confirmed cases. They train, but have no diagnosis, so they neither cost nor save.

    A case that was diagnosed here keeps its readings, and takes the file's faults as an outcome.
    """
    confirmed = history.confirmed()
    for case_id, rows in Counter(confirmed.batch.ids).most_common(1):
        if rows > 1:
            raise InputError(
                f"{rows} rows with different readings have the id {case_id!r}; give each its own"
            )

    def page(recording: Recording, rows: range) -> list[bool | InputError]:
        part = confirmed.take(rows)
        rewritten = _store_readings(recording.transaction.db, part, recording.transaction.now)
        if rewritten:
            recording.transaction.books.history_changed()
        ids = part.batch.ids
        weights = None if part.weights is None else dict(zip(ids, part.weights.tolist(), strict=True))
        results = recording.outcomes(list(map(Outcome, ids, part.faults)), weights)
        return [result or case_id in rewritten for case_id, result in zip(ids, results, strict=True)]

    return _import(recorder, len(confirmed), page, progress)


def import_outcomes(
    recorder: Recorder, outcomes: Sequence[Outcome], progress: Progress | None = None
) -> Imported:
    """Store outcomes as if they had been sent, in order."""
    return _import(
        recorder,
        len(outcomes),
        lambda recording, rows: recording.outcomes(outcomes[rows.start : rows.stop]),
        progress,
    )


def _import(
    recorder: Recorder,
    size: int,
    page: Callable[[Recording, range], list[bool | InputError]],
    progress: Progress | None,
) -> Imported:
    def store(recording: Recording) -> Imported:
        imported = Imported()
        for start in range(0, size, _PAGE):
            imported.add(page(recording, range(start, min(start + _PAGE, size))))
            if progress:
                progress(start / size, f"{start:,} of {size:,}")
        return imported

    return recorder.run(store)


def _store_readings(db: Connection, part: History, now: float) -> set[str]:
    """Make each case's revision 0. Returns the ids of those that had one with other readings."""
    stored = cases.lock(db, part.batch.ids)
    new, changed = {}, {}
    for case in part.batch.cases():
        old = stored.get(case.case_id)
        time = case.time.timestamp() if case.time else old.time if old else now
        row = Revision(case.case_id, 0, case.asset, time, now, merged=message_of(case))
        if old is None:
            new[case.case_id] = row
        elif old.revision == 0 and (not old.content or old.read_case() != case):
            changed[case.case_id] = row
    cases.add(db, new.values())
    cases.replace(db, list(changed.values()))
    return set(changed)
