"""Playing cases whose faults are known through the loop, with people who answer late.

Only escalations and audits get outcomes, as in service. The truth of the rest is used only to price them.
"""

import hashlib
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import groupby, islice
from random import Random
from typing import NamedTuple, Protocol

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import update

from fleetdx.domain.batch import History
from fleetdx.domain.costs import Bill, Costs
from fleetdx.domain.messages import Case, Diagnosis, Outcome
from fleetdx.domain.names import Faults
from fleetdx.domain.sums import Sums
from fleetdx.domain.times import is_impossible
from fleetdx.ledger import Ledger, schema
from fleetdx.ledger.rebuilds import Rebuild

Labelled = tuple[Case, Faults]
_STEP = 100  # cases in one request
_YEAR = timedelta(days=365)
_WORKSHOPS = 4


class Entrance(Protocol):
    """A way into the loop."""

    def diagnose(self, cases: Sequence[Case]) -> list[Diagnosis]: ...

    def confirm(self, outcomes: Sequence[Outcome]) -> None: ...

    def rebuild(self) -> Rebuild:
        """Returns once the model that it promoted, if any, is in use."""
        ...


class PlayedCase(NamedTuple):
    case: Case
    diagnosis: Diagnosis
    real: Faults


class TrueCost(Sums, frozen=True):
    """What cases truly cost."""

    bill: Bill = Bill()
    audits: int = 0
    audit_cost: float = 0.0
    misdiagnoses: int = 0

    @classmethod
    def of(cls, judged: Iterable[PlayedCase], costs: Costs) -> "TrueCost":
        tally = cls()
        kinds = Counter((told.verdict, tuple(told.faults), real, told.audit) for _, told, real in judged)
        for (verdict, named, real, audit), times in kinds.items():
            bill, audits = costs.bill(verdict, named, real) * times, times * audit
            wrong = times if bill.false_positives or bill.false_negatives else 0
            tally += cls(bill, audits, audits * costs.diagnose, wrong)
        return tally

    @property
    def excess(self) -> float:
        return self.bill.excess + self.audit_cost

    @property
    def with_audits(self) -> Bill:
        """Audits are diagnoses by people."""
        return self.bill + Bill(human_diagnoses=self.audit_cost)

    @property
    def savings(self) -> float:
        return self.with_audits.savings

    @property
    def cost_share(self) -> float | None:
        return self.with_audits.cost_share


class PlayedPeriod(Struct):
    """Some cases in a row, and the rebuild after them."""

    start: datetime
    tally: TrueCost = TrueCost()
    rebuild: Rebuild | None = None


class Playback:
    """`comebacks` is the share of missed faults that come back to the workshop, and so get an outcome."""

    def __init__(
        self, entrance: Entrance, costs: Costs, delay: timedelta, comebacks: float = 0.0, seed: int = 0
    ) -> None:
        self.periods: list[PlayedPeriod] = []
        self.unlearned = 0  # outcomes sent since the last rebuild
        self._entrance, self._costs, self._delay, self._comebacks = entrance, costs, delay, comebacks
        self._random = Random(seed)
        self._answers: deque[tuple[datetime, Outcome]] = deque()

    @property
    def tally(self) -> TrueCost:
        return sum((period.tally for period in self.periods), TrueCost())

    def period(self, cases: Iterable[Labelled], step: int = _STEP) -> Iterator[list[PlayedCase]]:
        """Play these cases, which are in order of time, and yield them a step at a time."""
        remaining, period = iter(cases), None
        while some := list(islice(remaining, step)):
            diagnoses = self._entrance.diagnose([case for case, _ in some])
            judged = [
                PlayedCase(case, told, real) for (case, real), told in zip(some, diagnoses, strict=True)
            ]
            if period is None:
                self.periods.append(period := PlayedPeriod(_time(some[0][0])))
            period.tally += TrueCost.of(judged, self._costs)
            for one in judged:
                self._answers.extend(self._answers_to(one))
            self.answer(until=_time(some[-1][0]))
            yield judged

    def answer(self, until: datetime) -> None:
        """Send the outcomes that are due."""
        due = []
        while self._answers and self._answers[0][0] <= until:
            due.append(self._answers.popleft()[1])
        if due:
            self._entrance.confirm(due)
            self.unlearned += len(due)

    def rebuild(self) -> Rebuild:
        done = self.periods[-1].rebuild = self._entrance.rebuild()
        self.unlearned = 0
        return done

    def _answers_to(self, judged: PlayedCase) -> Iterator[tuple[datetime, Outcome]]:
        case, diagnosis, real = judged
        due = _time(case) + self._delay
        if diagnosis.verdict != "escalate" and not diagnosis.audit:
            missed = self._costs.bill(diagnosis.verdict, diagnosis.faults, real).false_negatives
            if not missed or self._random.random() >= self._comebacks:
                return
            yield due, Outcome(case.case_id, fixed=False, revision=diagnosis.revision, time=due)
        by = f"workshop-{self._random.randint(1, _WORKSHOPS)}"
        yield due, Outcome(case.case_id, real, revision=diagnosis.revision, by=by, time=due)


def sizes(cases: int, periods: int) -> list[int]:
    """
    >>> sizes(10, 4), sizes(2, 4)
    ([2, 3, 2, 3], [1, 1])
    """
    return [size for at in range(periods) if (size := cases * (at + 1) // periods - cases * at // periods)]


def in_time_order(history: History) -> History:
    """Its confirmed cases, oldest first. Unless every case has a time, the file's order stands."""
    confirmed = history.confirmed()
    if not has_times(confirmed):
        return _interleaved(confirmed) if _is_sorted_by_outcome(confirmed) else confirmed
    times = [time.timestamp() for time in confirmed.batch.times or () if time]
    return confirmed.take(sorted(range(len(confirmed)), key=times.__getitem__))


def has_times(history: History) -> bool:
    """Whether every case has a time that can be right."""
    times, now = history.batch.times or [None], datetime.now(UTC).timestamp()
    return all(time and not is_impossible(time, now) for time in times)


def _is_sorted_by_outcome(history: History) -> bool:
    return len(list(groupby(history.faults))) == len(set(history.faults))


def _interleaved(history: History) -> History:
    """Each outcome's cases spread over the whole, in their own order. Else every fault would seem new."""
    shares = [(at + 0.5) / count for count in Counter(history.faults).values() for at in range(count)]
    return history.take(sorted(range(len(history)), key=shares.__getitem__))


def labelled(history: History) -> Iterator[Labelled]:
    """The cases of `in_time_order`. Without times, they are spread evenly over the past year."""
    start, timed = year_ago(), has_times(history)
    for number, (case, real) in enumerate(zip(history.batch.cases(), history.faults, strict=True)):
        yield case if timed else replace(case, time=start + _YEAR * number / len(history)), real or ()


def year_ago() -> datetime:
    return datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - _YEAR


def seed_audits(url: str, seed: int) -> None:
    """Make a throwaway ledger whose audits are the same for the same seed."""
    with Ledger.open(url) as ledger, ledger.write() as db:
        db.execute(update(schema.money.identity).values(salt=hashlib.sha256(b"%d" % seed).digest()))


def _time(case: Case) -> datetime:
    return case.time or datetime.now(UTC)
