"""Bringing a history, or a file of outcomes, into the ledger: all of it or none, and safely twice."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from msgspec import Struct

from fleetdx.accounting.transaction import Transaction
from fleetdx.domain.batch import History
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Case, Outcome
from fleetdx.domain.names import key
from fleetdx.domain.progress import Progress
from fleetdx.ledger import cases, column_choices, outcomes
from fleetdx.ledger.cases import Revision
from fleetdx.pipeline.drafts import message_of
from fleetdx.pipeline.recording import Recorder, Recording

_PAGE = 2000
_NAMED = 5


class Imported(Struct):
    stored: int = 0
    unchanged: int = 0  # the ledger had the same already
    refused: int = 0  # their cases were pruned, or have too many outcomes
    corrected: list[str] = []  # the stored cases that had been confirmed otherwise
    unmatched: list[str] = []  # the ids of outcomes whose cases have not come

    def add(self, results: Sequence[bool | InputError]) -> None:
        self.stored += results.count(True)
        self.unchanged += results.count(False)
        self.refused += sum(isinstance(result, InputError) for result in results)


def import_history(
    recorder: Recorder,
    history: History,
    progress: Progress | None = None,
    *,
    replace: bool = False,
    choices: Mapping[str, bool] | None = None,
) -> Imported:
    """Store the confirmed cases. They train, but have no diagnosis, so they neither cost nor save.

    A case that was diagnosed here keeps its readings, and takes the file's faults as an outcome. A row that
    contradicts the readings of a confirmed case may be another case with the same id, so it takes `replace`.
    `choices` says which columns every rebuild is to keep, and which to ignore.
    """
    confirmed = history.confirmed()
    for case_id, rows in Counter(confirmed.batch.ids).most_common(1):
        if rows > 1:
            raise InputError(
                f"{rows} rows with different readings have the id {case_id!r}; give each its own"
            )

    def store(recording: Recording) -> Imported:
        imported, clashes = Imported(), list[str]()
        for rows in _pages(len(confirmed), progress):
            clashes += _store_cases(recording, confirmed.take(rows), imported)
        if clashes and not replace:
            raise InputError(
                f"{len(clashes):,} ids belong to confirmed cases with other readings: {spell_ids(clashes)}. "
                "Nothing was imported. Give new cases ids of their own, or add --replace to correct these"
            )
        if choices and column_choices.save(recording.transaction.db, choices):
            recording.transaction.books.history_changed()
        return imported

    return recorder.run(store)


def import_outcomes(
    recorder: Recorder, sent: Sequence[Outcome], progress: Progress | None = None
) -> Imported:
    """Store outcomes as if they had been sent, in order."""

    def store(recording: Recording) -> Imported:
        imported, unmatched = Imported(), dict[str, Revision]()
        for rows in _pages(len(sent), progress):
            page = sent[rows.start : rows.stop]
            imported.add(recording.outcomes(page))
            ids = [outcome.case_id for outcome in page]
            latest = cases.latest(recording.transaction.db, ids)
            unmatched |= {i: latest[i] for i in ids if not (latest[i].content or latest[i].pruned)}
        imported.unmatched = list(unmatched)
        return imported

    return recorder.run(store)


def spell_ids(ids: Sequence[str]) -> str:
    """
    >>> spell_ids(["42", "43"]), spell_ids(list("abcdefg"))
    ("'42', '43'", "'a', 'b', 'c', 'd', 'e' and 2 more")
    """
    more = len(ids) - _NAMED
    return ", ".join(map(repr, ids[:_NAMED])) + (f" and {more:,} more" if more > 0 else "")


def _pages(size: int, progress: Progress | None) -> Iterator[range]:
    for start in range(0, size, _PAGE):
        yield range(start, min(start + _PAGE, size))
        if progress:
            progress(start / size, f"{start:,} of {size:,}")


def _store_cases(recording: Recording, part: History, imported: Imported) -> list[str]:
    """Store and count these cases. Returns the ids of the confirmed cases that they overwrote."""
    transaction, ids, sent = recording.transaction, part.batch.ids, list(part.batch.cases())
    stored = cases.lock(transaction.db, ids)
    before = outcomes.confirmations_of(transaction.db, stored)
    judged = cases.at(transaction.db, {case_id: row.revision for case_id, row in before.items()})
    contradicted = {c.case_id for c in sent if c.case_id in judged and _contradicts(c, judged[c.case_id])}
    rewritten = _store_readings(transaction, sent, stored)
    said = list(map(Outcome, ids, part.faults))
    weights = None if part.weights is None else dict(zip(ids, part.weights.tolist(), strict=True))
    results = recording.outcomes(said, weights)
    # The faults that go with replaced readings must count, even if an earlier import gave the same.
    note = f"replaced by the import of {datetime.fromtimestamp(transaction.now, UTC).isoformat()}"
    replaced = contradicted & rewritten
    if replayed := [o for o, new in zip(said, results, strict=True) if not new and o.case_id in replaced]:
        recording.outcomes([Outcome(outcome.case_id, outcome.faults, note=note) for outcome in replayed])
    results = [result or case_id in rewritten for case_id, result in zip(ids, results, strict=True)]
    imported.add(results)
    after = outcomes.confirmations_of(transaction.db, before)
    changed = [i for i in ids if i in before and (i in rewritten or after[i].faults != before[i].faults)]
    imported.corrected += changed
    return [case_id for case_id in changed if case_id in contradicted]


def _contradicts(case: Case, stored: Revision) -> bool:
    """Whether the case lacks or changes anything that is stored. One that only adds to it loses nothing."""
    old, readings = stored.read_case(), {key(name): value for name, value in case.readings.items()}
    facts: list[tuple[object, object]] = [
        (old.asset, case.asset),
        (old.time, case.time),
        (old.codes, case.codes),
    ]
    facts += [(value, readings.get(key(name))) for name, value in old.readings.items()]
    if stored.revision:  # a diagnosed case keeps its readings, so the file need not repeat them all
        facts = [(was, now) for was, now in facts if now is not None]
    return any(was is not None and was != now for was, now in facts)


def _store_readings(
    transaction: Transaction, sent: Sequence[Case], stored: Mapping[str, Revision]
) -> set[str]:
    """Make each case's revision 0. Returns the ids of those that had one with other readings."""
    new, changed = {}, {}
    for case in sent:
        old = stored.get(case.case_id)
        time = case.time.timestamp() if case.time else old.time if old else transaction.now
        row = Revision(case.case_id, 0, case.asset, time, transaction.now, merged=message_of(case))
        if old is None:
            new[case.case_id] = row
        elif old.revision == 0 and (not old.content or old.read_case() != case):
            changed[case.case_id] = row
    cases.add(transaction.db, new.values())
    cases.replace(transaction.db, list(changed.values()))
    if changed:
        transaction.books.history_changed()
    return set(changed)
