"""The one path from messages to results, behind every entrance.

1. Decode.
2. Merge with what is stored, and diagnose.
3. One ledger transaction, unique on case and revision; back to 2 on a conflict.
4. Publish, replays included, and await delivery.
5. Commit offsets, or reply.

Steps 4 and 5 are the entrance's. A crash before 5 makes the messages come again, and those that passed 3
are then replays: delivery is at least once, and the effect is once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from msgspec import Struct
from sqlalchemy import Connection

from fleetdx.bayes.diagnoser import Diagnoser, undiagnosed
from fleetdx.costs import Costs
from fleetdx.errors import InputError
from fleetdx.ledger import Ledger, escalations, repairs
from fleetdx.ledger.cases import Revision
from fleetdx.ledger.repairs import Repair
from fleetdx.loop import drafts
from fleetdx.loop.audits import Audits, Draw
from fleetdx.loop.briefs import Briefer
from fleetdx.loop.drafts import Answer, Draft, Entry, Plan, Sent
from fleetdx.loop.metrics import Kind, Metrics
from fleetdx.loop.recording import BRIEFED, Recording, Rules
from fleetdx.messages import CaseDecoder, Diagnosis, Outcome, decode_outcome, encode

_Message = TypeVar("_Message")


class Result(Struct, gc=False):
    """What to answer for one message: its `json`, or the `error` for which it is rejected."""

    case_id: str | None
    json: bytes | None
    error: str | None = None


class Ready(Struct):
    """What step 2 hands to step 3."""

    entries: list[Entry]
    stored: dict[str, Revision]  # what the entries follow
    repairs: list[Repair]
    draw: Draw
    now: float


@dataclass(frozen=True)
class Pipeline:
    """Synchronous and thread-safe. No message's content raises; `UnavailableError` means try again."""

    ledger: Ledger
    diagnoser: Callable[[], Diagnoser | None]
    decoder: Callable[[], CaseDecoder]
    await_first_model: Callable[[], None]  # may be slow, so never called in a transaction
    costs: Costs
    prices: int  # the id of `costs` in the ledger
    audits: Audits
    rules: Rules
    metrics: Metrics
    clock: Callable[[], float]

    def cases(self, messages: Sequence[bytes | None]) -> list[Result]:
        """For each message, in order, its diagnosis."""
        with self.metrics.batch("case"):
            sent, rejects = _decoded(self.decoder().for_batch(), messages)
            results = self.ledger.retrying(lambda: self._diagnose_and_store(sent)) if sent else []
        return self._in_order("case", results, rejects)

    def outcomes(self, messages: Sequence[bytes | None]) -> list[Result]:
        """For each message, in order, `{"case_id": ...}` once it is stored."""
        with self.metrics.batch("outcome"):
            sent, rejects = _decoded(decode_outcome, messages)
            results = self._store_outcomes([outcome for _, outcome in sent]) if sent else []
        return self._in_order("outcome", results, rejects)

    def complete(self, db: Connection, plan: Plan, diagnoses: Sequence[Diagnosis]) -> Ready:
        """The end of step 2: what the ledger adds to the model's diagnoses."""
        ordered = self.rules.repeats.escalate(db, plan.drafts, diagnoses)
        draw = self.audits.draw(db, plan, diagnoses)
        entries = []
        for draft, diagnosis, rate in zip(plan.drafts, diagnoses, draw.rates, strict=True):
            diagnosis.revision = draft.revision
            entries.append(Entry(self._row(draft, diagnosis, rate, plan.now), draft.case, diagnosis))
        return Ready(entries, plan.stored, ordered, draw, plan.now)

    def recording(self, db: Connection) -> Recording:
        return Recording(db, self.rules, Briefer(self.diagnoser()), self.clock())

    def store(self, db: Connection, ready: Ready, briefer: Briefer) -> None:
        """Step 3."""
        recording = Recording(db, self.rules, briefer, ready.now)
        recording.revisions(ready.entries, ready.stored)
        repairs.store(db, ready.repairs)
        recording.books.close()
        self.audits.spend(db, ready.draw)

    def _diagnose_and_store(self, sent: Sequence[Sent]) -> list[Result]:
        self.await_first_model()
        diagnoser = self.diagnoser()
        briefer = Briefer(diagnoser)
        with self.ledger.read() as db:
            plan = drafts.plan(db, sent, self.clock())
            cases = [draft.case for draft in plan.drafts]
            judged = diagnoser.diagnose(cases) if diagnoser and cases else None
            diagnoses = list(judged or (undiagnosed(case.case_id, self.costs) for case in cases))
            ready = self.complete(db, plan, diagnoses)
            if judged and (briefed := self._to_brief(db, ready.entries)):
                briefer.prepare(judged.evidence.take(briefed))
        if entries := ready.entries:
            with self.ledger.write() as db:
                self.store(db, ready, briefer)
            self.metrics.diagnosed(diagnoses)
        results = [_result(case.case_id, a, entries) for (_, case), a in zip(sent, plan.answers, strict=True)]
        self.metrics.replayed("case", len([result for result in results if result.json]) - len(entries))
        return results

    def _to_brief(self, db: Connection, entries: Sequence[Entry]) -> list[int]:
        """The positions of the entries that will probably need a brief: escalated, and joining no other."""
        last = {entry.row.case_id: at for at, entry in enumerate(entries)}
        escalated = [(at, entries[at].row.asset) for at in last.values() if entries[at].diagnosis.reason]
        if not escalated or self.rules.shadow or self.rules.outbox.channels(db).isdisjoint(BRIEFED):
            return []
        first = {asset: at for at, asset in reversed(escalated) if asset}
        led = escalations.leads(db, first)
        return [at for at, asset in escalated if not asset or (first[asset] == at and asset not in led)]

    def _store_outcomes(self, sent: Sequence[Outcome]) -> list[Result]:
        def store(db: Connection) -> tuple[Recording, list[bool | InputError]]:
            recording = self.recording(db)
            stored = recording.outcomes(sent)
            recording.books.close()
            return recording, stored

        recording, stored = self.ledger.transact(store)
        self.metrics.confirmed(stored.count(True))
        self.metrics.replayed("outcome", stored.count(False))
        self.metrics.escalated("not_fixed", sum(row.reason == "not_fixed" for row in recording.raised))
        return [
            _result(o.case_id, new if isinstance(new, InputError) else encode({"case_id": o.case_id}), ())
            for o, new in zip(sent, stored, strict=True)
        ]

    def _row(self, draft: Draft, diagnosis: Diagnosis, audit_rate: float | None, now: float) -> Revision:
        return Revision(
            diagnosis.case_id,
            draft.revision,
            draft.case.asset,
            draft.time,
            now,
            draft.message,
            draft.merged,
            encode(diagnosis),
            diagnosis.verdict,
            self.prices,
            audit_rate,
        )

    def _in_order(self, kind: Kind, results: list[Result], rejects: dict[int, Result]) -> list[Result]:
        if rejects:
            others = iter(results)
            results = [rejects.get(at) or next(others) for at in range(len(results) + len(rejects))]
        self.metrics.rejected(kind, [result.error for result in results if result.error])
        return results


def _decoded(
    decode: Callable[[bytes | None], _Message], messages: Sequence[bytes | None]
) -> tuple[list[tuple[bytes, _Message]], dict[int, Result]]:
    """Step 1: the good messages, and the rejects by position."""
    sent, rejects = [], {}
    for at, message in enumerate(messages):
        try:
            sent.append((message or b"", decode(message)))
        except InputError as error:
            rejects[at] = Result(None, None, str(error))
    return sent, rejects


def _result(case_id: str, answer: Answer, entries: Sequence[Entry]) -> Result:
    if isinstance(answer, int):
        return Result(case_id, entries[answer].row.diagnosis)
    return Result(case_id, answer) if isinstance(answer, bytes) else Result(case_id, None, str(answer))
