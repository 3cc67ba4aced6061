"""From drafts to stored revisions: the end of the pipeline's step 2, and its step 3."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from msgspec import Struct
from sqlalchemy import Connection

from fleetdx.accounting.case_sums import risk
from fleetdx.accounting.transaction import Transaction
from fleetdx.domain.batch import Floats
from fleetdx.domain.costs import Costs
from fleetdx.domain.messages import Diagnosis, Gist, encode
from fleetdx.domain.names import Faults
from fleetdx.engine.diagnoser import Diagnoser, undiagnosed
from fleetdx.engine.readings.evidence import Evidence
from fleetdx.escalations.audits import Audits, Candidates, Draw
from fleetdx.escalations.briefs import Briefer
from fleetdx.escalations.troubles import trouble_of
from fleetdx.ledger import cases, escalations, prices, repairs
from fleetdx.ledger.cases import Entry, Revision
from fleetdx.ledger.repairs import Repair
from fleetdx.pipeline.drafts import DraftPlan
from fleetdx.pipeline.numbering import number_past_published
from fleetdx.pipeline.packed_cases import gathered
from fleetdx.pipeline.recording import Recorder
from fleetdx.pipeline.repeat_faults import RepeatFaults


class Ready(Struct):
    """What step 2 hands to step 3."""

    entries: list[Entry]
    stored: dict[str, Revision]  # what the entries follow
    repairs: list[Repair]
    draw: Draw
    briefer: Briefer
    renamed_costs: Costs | None  # the model's, where a renamed fault makes them differ from the service's
    passed_over: list[Revision]  # those that were published before a restore

    @property
    def diagnoses(self) -> list[Diagnosis]:
        return [entry.diagnosis for entry in self.entries]


class _LedgerCircumstances:
    """Answers the verdict stage from the ledger, and keeps what must be stored of its answers."""

    def __init__(
        self, db: Connection, plan: DraftPlan, repeat_faults: RepeatFaults, audits: Audits, costs: Costs
    ) -> None:
        self.revisions = [draft.revision for draft in plan.drafts]
        self.bygone = plan.bygone
        self.ordered: list[Repair] = []
        self.draw = Draw([None] * len(plan.drafts), Counter())
        self._db, self._plan, self._repeat_faults, self._audits = db, plan, repeat_faults, audits
        self._costs = costs

    def repeats(self, named: Sequence[Faults]) -> list[int]:
        repeats, self.ordered = self._repeat_faults.find(self._db, self._plan.drafts, named)
        return repeats

    def audits(self, confident: Sequence[bool], expected_costs: Floats) -> list[bool]:
        confident = [False] * len(confident) if self.bygone else confident
        ids, times = [d.case.case_id for d in self._plan.drafts], [d.time for d in self._plan.drafts]
        risks = list(map(risk, expected_costs.tolist(), repeat(self._costs)))
        candidates = Candidates(ids, times, confident, risks)
        self.draw = self._audits.draw(self._db, self._plan.stored, candidates)
        return [sure and bool(rate) for sure, rate in zip(confident, self.draw.rates, strict=True)]


@dataclass(frozen=True)
class Reviser:
    recorder: Recorder
    audits: Audits
    costs: Costs
    prices: int  # the id of `costs` in the ledger

    def diagnose(
        self, db: Connection, plan: DraftPlan, diagnoser: Diagnoser | None, evidence: Evidence | None = None
    ) -> Ready:
        """Reads only. `evidence` is that of the plan's drafts, if the caller has it."""
        ledger = _LedgerCircumstances(db, plan, self.recorder.repeat_faults, self.audits, self.costs)
        gists: Sequence[Gist | Diagnosis]
        if diagnoser and plan.drafts:
            evidence = evidence or diagnoser.evidence(
                gathered([draft.case for draft in plan.drafts], diagnoser.reader.knows)
            )
            judged = diagnoser.judge(evidence, circumstances=ledger)
            gists, messages = judged.gists(), judged.json_messages()
        else:
            gists = [undiagnosed(draft.case, self.costs, draft.revision) for draft in plan.drafts]
            messages = list(map(encode, gists))
            ledger.audits([False] * len(gists), np.zeros(len(gists)))  # one drawn before keeps its rate
        renamed = diagnoser.costs if diagnoser and diagnoser.costs != self.costs else None
        prices_id = prices.id_of(renamed) if renamed else self.prices
        entries = _entries(plan, gists, messages, ledger.draw.rates, prices_id)
        passed_over = number_past_published(db, entries)
        briefer = Briefer(diagnoser)
        if evidence and (briefed := self._to_brief(db, entries)):
            briefer.prepare(evidence.take(briefed))
        return Ready(entries, plan.stored, ledger.ordered, ledger.draw, briefer, renamed, passed_over)

    def store(self, transaction: Transaction, ready: Ready) -> None:
        """`RaceError` if the ledger has changed under `ready`."""
        if ready.renamed_costs:
            prices.save(transaction.db, ready.renamed_costs)
        self.recorder.within(transaction, ready.briefer).revisions(ready.entries, ready.stored)
        cases.keep(transaction.db, [(row, None) for row in ready.passed_over])
        repairs.store(transaction.db, ready.repairs)
        self.audits.spend(transaction.db, ready.draw)

    def announce(self, db: Connection, ready: Ready) -> None:
        """Leave the diagnoses in the outbox, when they answer no message."""
        outbox = self.recorder.dispatcher.outbox
        if "diagnoses" in outbox.channels(db):
            messages = [(entry.row.case_id, entry.row.diagnosis or b"") for entry in ready.entries]
            outbox.post(db, "diagnoses", [messages])

    def _to_brief(self, db: Connection, entries: Sequence[Entry]) -> list[int]:
        """The positions of the entries that will probably need a brief: escalated, and joining no other."""
        last = {entry.row.case_id: at for at, entry in enumerate(entries)}
        escalated = [at for at in last.values() if entries[at].gist.reason]
        if not escalated or not self.recorder.dispatcher.wants_briefs(db):
            return []
        troubles = {at: trouble_of(entries[at]) for at in escalated if entries[at].row.asset}
        first = {trouble: at for at, trouble in reversed(troubles.items())}
        led = escalations.leads(db, first)
        leading = {at for trouble, at in first.items() if trouble not in led}
        return [at for at in escalated if at not in troubles or at in leading]


def _entries(
    plan: DraftPlan,
    gists: Sequence[Gist | Diagnosis],
    diagnoses: Sequence[bytes],
    audit_rates: Sequence[float | None],
    prices_id: int,
) -> list[Entry]:
    entries = []
    for draft, gist, diagnosis, rate in zip(plan.drafts, gists, diagnoses, audit_rates, strict=True):
        case = draft.case
        row = Revision(
            case.case_id,
            draft.revision,
            case.asset,
            draft.time,
            plan.now,
            draft.message,
            draft.merged,
            diagnosis,
            gist.verdict,
            prices_id,
            rate,
        )
        entries.append(Entry(row, case, gist))
    return entries
