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
from typing import TypeVar

from msgspec import Struct

from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Outcome, decode_case, decode_outcome, encode
from fleetdx.ledger.cases import Entry
from fleetdx.monitoring.metrics import MessageKind, Metrics
from fleetdx.pipeline import drafts
from fleetdx.pipeline.drafts import Answer, Sent
from fleetdx.pipeline.revisions import Reviser
from fleetdx.rebuilds.model_cache import ModelCache

_Message = TypeVar("_Message")


class Result(Struct, gc=False):
    """What to answer for one message: its `json`, or the `error` for which it is rejected."""

    case_id: str | None
    json: bytes | None
    error: str | None = None


class Pipeline:
    """Synchronous and thread-safe. No message's content raises; `UnavailableError` means try again."""

    def __init__(self, reviser: Reviser, models: ModelCache, metrics: Metrics) -> None:
        self._reviser, self._recorder = reviser, reviser.recorder
        self._transactions = reviser.recorder.transactions
        self._models = models
        self._metrics = metrics

    def cases(self, messages: Sequence[bytes | None]) -> list[Result]:
        """For each message, in order, its diagnosis."""
        with self._metrics.batch("case"):
            sent, rejects = _decoded(decode_case, messages)
            results = (
                self._transactions.ledger.retrying(lambda: self._diagnose_and_store(sent)) if sent else []
            )
        return self._in_order("case", results, rejects)

    def outcomes(self, messages: Sequence[bytes | None]) -> list[Result]:
        """For each message, in order, `{"case_id": ...}` once it is stored."""
        with self._metrics.batch("outcome"):
            sent, rejects = _decoded(decode_outcome, messages)
            results = self._store_outcomes([outcome for _, outcome in sent]) if sent else []
        return self._in_order("outcome", results, rejects)

    def _diagnose_and_store(self, sent: Sequence[Sent]) -> list[Result]:
        self._models.await_first()
        with self._transactions.ledger.read() as db:
            plan = drafts.plan(db, sent, self._transactions.clock())
            ready = self._reviser.diagnose(db, plan, self._models.current)
        if entries := ready.entries:
            with self._transactions.open(plan.now) as transaction:
                self._reviser.store(transaction, ready)
            self._metrics.diagnosed(ready.diagnoses)
        results = [_result(case.case_id, a, entries) for (_, case), a in zip(sent, plan.answers, strict=True)]
        self._metrics.replayed("case", len([result for result in results if result.json]) - len(entries))
        return results

    def _store_outcomes(self, sent: Sequence[Outcome]) -> list[Result]:
        stored, raised = self._recorder.run(lambda recording: (recording.outcomes(sent), recording.raised))
        self._metrics.confirmed(stored.count(True))
        self._metrics.replayed("outcome", stored.count(False))
        self._metrics.escalated("not_fixed", sum(row.reason == "not_fixed" for row in raised))
        return [
            _result(o.case_id, new if isinstance(new, InputError) else encode({"case_id": o.case_id}), ())
            for o, new in zip(sent, stored, strict=True)
        ]

    def _in_order(self, kind: MessageKind, results: list[Result], rejects: dict[int, Result]) -> list[Result]:
        if rejects:
            others = iter(results)
            results = [rejects.get(at) or next(others) for at in range(len(results) + len(rejects))]
        self._metrics.rejected(kind, [result.error for result in results if result.error])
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
