"""One step of an import: a page of a file's cases or outcomes, and what storing it comes to."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial

import msgspec
from msgspec import Struct
from sqlalchemy import Connection

from fleetdx.accounting.confirmations import GivenWeights
from fleetdx.accounting.job_runner import StepHandler, StepResult
from fleetdx.accounting.transaction import Transaction
from fleetdx.domain import merging
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Outcome, encode
from fleetdx.domain.names import Faults, key
from fleetdx.ledger import cases, column_choices, faults, outcomes
from fleetdx.ledger.cases import Revision
from fleetdx.ledger.outcomes import Confirmation, split
from fleetdx.pipeline.recording import Recorder, Recording


class Imported(Struct):
    stored: int = 0
    unchanged: int = 0  # the ledger had the same already
    refused: int = 0  # their cases were pruned, have too many outcomes, or were confirmed otherwise meanwhile
    corrected: list[str] = []  # the stored cases that had been confirmed otherwise
    unmatched: list[str] = []  # the ids of outcomes whose cases have not come

    @classmethod
    def of(cls, parts: Iterable["Imported"]) -> "Imported":
        whole = cls()
        for part in parts:
            whole.stored += part.stored
            whole.unchanged += part.unchanged
            whole.refused += part.refused
            whole.corrected += part.corrected
            whole.unmatched += part.unmatched
        whole.unmatched = list(dict.fromkeys(whole.unmatched))
        return whole

    def add(self, results: Sequence[bool | InputError]) -> None:
        self.stored += results.count(True)
        self.unchanged += results.count(False)
        self.refused += sum(isinstance(result, InputError) for result in results)


class ImportedCase(Struct, array_like=True, gc=False):
    case_id: str
    asset: str | None
    time: float | None
    message: bytes
    faults: Faults
    weight: float | None
    stands_for: float | None

    def revision(self, now: float, old: Revision | None = None) -> Revision:
        time = self.time if self.time is not None else old.time if old else now
        return Revision(self.case_id, 0, self.asset, time, now, merged=self.message)


class ImportStep(Struct):
    """A later version may have to finish an import, so fields may be added here but not changed."""

    cases: list[ImportedCase] = []
    outcomes: list[Outcome] = []
    choices: dict[str, bool] = {}
    replace: bool = False

    def packed(self) -> bytes:
        return msgspec.msgpack.encode(self)


def import_handler(recorder: Recorder) -> StepHandler:
    return lambda task: partial(_store, recorder, msgspec.msgpack.decode(task, type=ImportStep))


def clashes(db: Connection, rows: Sequence[ImportedCase]) -> list[str]:
    """The ids of the confirmed cases that these rows contradict, and would change."""
    before = outcomes.confirmations_of(db, [row.case_id for row in rows])
    return _changing(db, _contradicting(db, rows, before), before)


def _store(recorder: Recorder, step: ImportStep, transaction: Transaction) -> StepResult:
    recording, imported = recorder.within(transaction), Imported()
    if step.choices and column_choices.save(transaction.db, step.choices):
        transaction.books.history_changed()
    if step.cases:
        _store_cases(recording, step, imported)
    if step.outcomes:
        imported.add(recording.outcomes(step.outcomes))
        ids = [outcome.case_id for outcome in step.outcomes]
        latest = cases.latest(transaction.db, ids)
        imported.unmatched = [i for i in ids if not (latest[i].content or latest[i].pruned)]
    return StepResult(encode(imported))


def _store_cases(recording: Recording, step: ImportStep, imported: Imported) -> None:
    transaction, db, rows = recording.transaction, recording.transaction.db, step.cases
    stored = cases.lock(db, [row.case_id for row in rows])
    before = outcomes.confirmations_of(db, stored)
    contradicting = _contradicting(db, rows, before)
    if not step.replace and (late := set(_changing(db, contradicting, before))):  # confirmed since the check
        rows, imported.refused = [row for row in rows if row.case_id not in late], len(late)
    ids, rewritten = [row.case_id for row in rows], _store_readings(transaction, rows, stored)
    said = [Outcome(row.case_id, row.faults) for row in rows]
    results = recording.outcomes(said, {r.case_id: GivenWeights(r.weight, r.stands_for) for r in rows})
    # The faults that go with replaced readings must count, even if an earlier import gave the same.
    note = f"replaced by the import of {datetime.fromtimestamp(transaction.now, UTC).isoformat()}"
    replaced = rewritten.intersection(row.case_id for row in contradicting)
    if replayed := [o for o, new in zip(said, results, strict=True) if not new and o.case_id in replaced]:
        recording.outcomes([Outcome(outcome.case_id, outcome.faults, note=note) for outcome in replayed])
    imported.add([result or case_id in rewritten for case_id, result in zip(ids, results, strict=True)])
    after = outcomes.confirmations_of(db, before)
    imported.corrected = [
        i for i in ids if i in before and (i in rewritten or after[i].faults != before[i].faults)
    ]


def _contradicting(
    db: Connection, rows: Sequence[ImportedCase], before: Mapping[str, Confirmation]
) -> list[ImportedCase]:
    judged = cases.at(db, {case_id: row.revision for case_id, row in before.items()})
    return [row for row in rows if row.case_id in judged and _contradicts(row, judged[row.case_id])]


def _contradicts(row: ImportedCase, stored: Revision) -> bool:
    """Whether the row lacks or changes anything that is stored. One that only adds to it loses nothing."""
    if row.message == stored.content:
        return False
    old, case = stored.read_case(), row.revision(0).read_case()
    readings = {key(name): value for name, value in case.readings.items()}
    facts: list[tuple[object, object]] = [
        (old.asset, case.asset),
        (old.time, case.time),
        (old.codes, case.codes),
    ]
    facts += [(value, readings.get(key(name))) for name, value in old.readings.items()]
    if stored.revision:  # a diagnosed case keeps its readings, so the file need not repeat them all
        facts = [(was, now) for was, now in facts if now is not None]
    return any(was is not None and was != now for was, now in facts)


def _changing(db: Connection, rows: Sequence[ImportedCase], before: Mapping[str, Confirmation]) -> list[str]:
    """The ids of those of these contradicting rows that would overwrite readings or faults."""
    if not rows:
        return []
    ids = [row.case_id for row in rows]
    latest, said, names = cases.latest(db, ids), outcomes.of_cases(db, ids), faults.every(db)

    def has_other_faults(row: ImportedCase) -> bool:
        is_other = names.of(row.faults) != names.of(split(before[row.case_id].faults))
        return is_other and not merging.is_replay(Outcome(row.case_id, row.faults), said[row.case_id])

    return [row.case_id for row in rows if latest[row.case_id].revision == 0 or has_other_faults(row)]


def _store_readings(
    transaction: Transaction, rows: Sequence[ImportedCase], stored: Mapping[str, Revision]
) -> set[str]:
    """Make each case's revision 0. Returns the ids of those that had one with other readings."""
    new, changed = [], []
    for row in rows:
        old = stored.get(row.case_id)
        revision = row.revision(transaction.now, old)
        if old is None:
            new.append(revision)
        elif old.revision == 0 and not _is_alike(old, revision):
            changed.append(revision)
    cases.add(transaction.db, new)
    cases.replace(transaction.db, changed)
    if changed:
        transaction.books.history_changed()
    return {revision.case_id for revision in changed}


def _is_alike(old: Revision, new: Revision) -> bool:
    return old.content == new.content or (bool(old.content) and old.read_case() == new.read_case())
