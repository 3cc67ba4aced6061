"""The one path from messages to results, behind every entrance.

1. Decode.
2. Merge with what is stored, and diagnose.
3. One ledger transaction, unique on case and revision; back to 2 on a conflict.
4. Publish, replays included, and await delivery.
5. Commit offsets, or reply.

Steps 4 and 5 are the entrance's. A crash before 5 makes the messages come again, and those that passed 3
are then replays: delivery is at least once, and the effect is once.
"""

from collections.abc import Container, Sequence

from msgspec.structs import replace

from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Outcome, decode_outcome, encode
from fleetdx.ledger import cases
from fleetdx.ledger.feed import assets
from fleetdx.ledger.totals import DAY
from fleetdx.monitoring.metrics import Metrics
from fleetdx.pipeline import drafts
from fleetdx.pipeline.drafts import Answer, Sent
from fleetdx.pipeline.packed_cases import CaseDecoders
from fleetdx.pipeline.results import Result, results_of
from fleetdx.pipeline.revisions import Reviser
from fleetdx.rebuilds.model_cache import ModelCache

_FOUND_WITHIN = 30 * DAY  # before its time, an outcome that names only an asset finds a case


class Pipeline:
    """Synchronous and thread-safe. No message's content raises; `UnavailableError` means try again."""

    def __init__(self, reviser: Reviser, models: ModelCache, metrics: Metrics) -> None:
        self._reviser, self._recorder = reviser, reviser.recorder
        self._transactions = reviser.recorder.transactions
        self._models = models
        self._metrics = metrics
        self._decoders = CaseDecoders()

    def cases(self, messages: Sequence[bytes | None]) -> list[Result]:
        """For each message, in order, its diagnosis."""
        retrying = self._transactions.ledger.retrying
        return results_of(
            "case",
            messages,
            self._decoders.for_batch(len(messages)),
            lambda sent: retrying(lambda: self._diagnose_and_store(sent)),
            self._metrics,
        )

    def outcomes(self, messages: Sequence[bytes | None]) -> list[Result]:
        """For each message, in order, `{"case_id": ...}` once it is stored, `unmatched` without a case."""
        return results_of("outcome", messages, decode_outcome, self._store_outcomes, self._metrics)

    def _diagnose_and_store(self, sent: Sequence[Sent]) -> list[Result]:
        self._models.await_first()
        self._decoders.learn(sent)
        with self._transactions.ledger.read() as db:
            plan = drafts.plan(db, sent, self._transactions.clock())
            ready = self._reviser.diagnose(db, plan, self._models.current)
        if entries := ready.entries:
            with self._transactions.open(plan.now) as transaction:
                self._reviser.store(transaction, ready)
            self._metrics.diagnosed([entry.gist for entry in entries])
        results = [
            Result(case.case_id, entries[answer].row.diagnosis)
            if type(answer) is int
            else _result(case.case_id, answer)
            for (_, case), answer in zip(sent, plan.answers, strict=True)
        ]
        self._metrics.replayed("case", len([result for result in results if result.json]) - len(entries))
        return results

    def _store_outcomes(self, sent: Sequence[tuple[bytes, Outcome]]) -> list[Result]:
        found = [outcome if outcome.case_id else self._with_case(outcome) for _, outcome in sent]
        known = [outcome for outcome in found if isinstance(outcome, Outcome)]
        stored, recording = self._recorder.run(lambda recording: (recording.outcomes(known), recording))
        self._metrics.confirmed(stored.count(True))
        self._metrics.replayed("outcome", stored.count(False))
        self._metrics.escalated("not_fixed", sum(row.reason == "not_fixed" for row in recording.raised))
        answers = (
            _result(
                outcome.case_id,
                new if isinstance(new, InputError) else _receipt(outcome.case_id, recording.unmatched),
            )
            for outcome, new in zip(known, stored, strict=True)
        )
        return [next(answers) if isinstance(one, Outcome) else Result(None, None, str(one)) for one in found]

    def _with_case(self, outcome: Outcome) -> Outcome | InputError:
        """For an outcome with only an asset and a time: the asset's case as it then stood."""
        assert outcome.asset
        assert outcome.time
        time = outcome.time.timestamp()
        with self._transactions.ledger.read() as db:
            found = cases.last_before(db, assets.spellings(db, outcome.asset), time - _FOUND_WITHIN, time)
        if not found:
            return InputError(
                f"asset {outcome.asset!r} has no case in the 30 days up to {outcome.time:%Y-%m-%d}; "
                "a repair that no case foresaw is sent as an order"
            )
        return replace(outcome, case_id=found[0], revision=outcome.revision or found[1], asset=None)


def _receipt(case_id: str, unmatched: Container[str]) -> bytes:
    return encode({"case_id": case_id, "unmatched": True} if case_id in unmatched else {"case_id": case_id})


def _result(case_id: str, answer: Answer) -> Result:
    return Result(case_id, answer) if isinstance(answer, bytes) else Result(case_id, None, str(answer))
