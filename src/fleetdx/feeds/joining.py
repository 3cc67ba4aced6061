"""Orders become outcomes: an unplanned one confirms its asset's case as it stood before the order opened."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from math import inf, nextafter

import numpy as np

from fleetdx.accounting.transaction import Transaction
from fleetdx.domain import limits
from fleetdx.domain.merging import BY_ORDER
from fleetdx.domain.messages import Outcome, encode
from fleetdx.domain.names import clean_faults
from fleetdx.feeds.looks.cases import Looked, case_id, moment, new_code_times
from fleetdx.feeds.looks.episodes import trouble_before
from fleetdx.feeds.looks.visits import Visit
from fleetdx.feeds.verdicts import LookJudge
from fleetdx.feeds.watched import Watched
from fleetdx.ledger import cases, outcomes
from fleetdx.ledger.feed import orders
from fleetdx.ledger.feed.orders import Joining, StoredOrder
from fleetdx.pipeline.drafts import Draft, DraftPlan

_LATER = timedelta(milliseconds=1)


class Joiner:
    """Joins the orders of one transaction."""

    def __init__(self, transaction: Transaction, judge: LookJudge) -> None:
        self._transaction, self._db = transaction, transaction.db
        self._judge, self._horizon = judge, judge.pace.horizon
        self._unforeseen: dict[str, Looked] = {}

    def join(self, watched: Sequence[Watched], *, impatient: bool, left: Iterable[str] = ()) -> None:
        """An order waits for its asset's looks to reach its opening.

        If `impatient`, it is joined meanwhile to what there is. `left` are cases that orders have been taken
        from.
        """
        due = [
            (one, stored)
            for one in watched
            for stored in one.orders
            if not stored.final and (impatient or one.state.last_look >= stored.order.opened)
        ]
        names = {name for one, stored in due for name in (one.clock.name, stored.order.asset)}
        with_cases, touched = orders.with_sent_cases(self._db, names) if due else set(), set(left)
        for one, stored in due:
            before = stored.case_id, stored.revision, stored.faults, stored.joining == "new"
            stored.joining = self._join(one, stored, with_cases & {one.clock.name, stored.order.asset})
            stored.final = one.state.last_look >= stored.order.opened or stored.joining == "no_outcome"
            if before != (stored.case_id, stored.revision, stored.faults, False):
                touched.update(filter(None, (before[0], stored.case_id)))
        orders.store(self._db, [stored for _, stored in due])
        self._store_unforeseen()
        if touched:
            self._confirm(sorted(touched), [stored for one in watched for stored in one.orders])

    def _join(self, one: Watched, stored: StoredOrder, in_messages: set[str]) -> Joining:
        """`in_messages` are the asset's names in case messages, if it has had any."""
        order, log = stored.order, one.past.log
        visit, since = (
            Visit.of(order, self._judge.pasts.texts, self._judge.pasts.names),
            order.opened - self._horizon,
        )
        stored.case_id = stored.revision = stored.faults = None
        if order.withdrawn or visit.planned or order.closed is None:
            return "no_outcome"
        stored.faults = visit.faults
        last_look = int(log.times.searchsorted(order.opened)) - 1
        lately = log.part(int(log.times.searchsorted(since - self._horizon)), last_look + 1)
        stored.after_code = any(time >= since for time in new_code_times(lately, self._horizon))
        if trouble := trouble_before(visit, one.troubles, one.past.visits, self._horizon):
            if (
                latest := cases.latest(self._db, [trouble.case_id]).get(trouble.case_id)
            ) and not latest.pruned:
                stored.case_id, stored.revision = trouble.case_id, latest.revision
                if latest.time >= order.opened:
                    stored.revision = cases.last_number_by(
                        self._db, trouble.case_id, nextafter(order.opened, -inf)
                    )
                return "joined"
        elif (
            in_messages
            and (sent := cases.last_before(self._db, in_messages, since, order.opened))
            and not any(trouble.case_id == sent[0] for trouble in one.troubles)
        ):
            stored.case_id, stored.revision = sent
            return "joined"
        if last_look < 0 or log.times[last_look] < since:
            return "unjoined"
        if not visit.faults:
            return "faultless"
        if log.times[last_look] < one.state.watched_from:
            return "imported"
        if self._judge.diagnoser:
            stored.case_id, stored.revision = f"{case_id(one.clock.name, log.times[last_look])}-missed", 1
            self._unforeseen[stored.case_id] = Looked.from_log(one.past, np.array([last_look]))
        return "unforeseen"

    def _store_unforeseen(self) -> None:
        """The last look before each such repair becomes a case, so that people can see why it was missed."""
        known = cases.latest(self._db, self._unforeseen)
        missed = {case: looked for case, looked in self._unforeseen.items() if case not in known}
        if not missed:
            return
        times = [float(looked.times[0]) for looked in missed.values()]
        batch = self._judge.cases(list(missed.values()), list(missed))
        drafts = [
            Draft(case, 1, time, None, encode(case), ())
            for case, time in zip(batch.cases(), times, strict=True)
        ]
        reviser, plan = self._judge.reviser, DraftPlan([], drafts, {}, self._transaction.now, bygone=True)
        reviser.store(self._transaction, reviser.diagnose(self._db, plan, self._judge.diagnoser))

    def _confirm(self, case_ids: Sequence[str], every: Sequence[StoredOrder]) -> None:
        by_case: dict[str | None, list[StoredOrder]] = defaultdict(list)
        for stored in every:
            if stored.faults is not None:
                by_case[stored.case_id].append(stored)
        said = {
            case: [item.outcome for item in items if item.outcome.by == BY_ORDER]
            for case, items in outcomes.of_cases(self._db, case_ids).items()
        }
        sent = [outcome for case in case_ids if (outcome := _outcome(case, by_case[case], said))]
        self._judge.reviser.recorder.within(self._transaction).outcomes(sent)


def _outcome(
    case: str, joined: Sequence[StoredOrder], said: Mapping[str, Sequence[Outcome]]
) -> Outcome | None:
    """What the case's orders come to, dated after what they came to before so that it replaces that."""
    times = [outcome.time + _LATER for outcome in said.get(case, ()) if outcome.time]
    if not joined:
        return Outcome(case, by=BY_ORDER, time=max(times), withdrawn=True) if times else None
    found = sorted({fault for stored in joined for fault in stored.faults or ()})
    notes = (f"{stored.order.order_id}: {stored.order.text or ''}".removesuffix(": ") for stored in joined)
    return Outcome(
        case,
        clean_faults(found[: limits.FAULTS_PER_OUTCOME]),
        revision=min(stored.revision or 1 for stored in joined),
        by=BY_ORDER,
        note="; ".join(notes)[: limits.NOTE_CHARACTERS],
        time=max([*times, *(moment(stored.order.closed or stored.order.opened) for stored in joined)]),
    )
