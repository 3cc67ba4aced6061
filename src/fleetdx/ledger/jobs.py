"""Long changes, stored as short steps. Once a job is accepted, any process can do what is left of it.

Times here are the wall clock's, since they only tell whether anybody is still working on a job.
"""

import secrets
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, tuple_, update

from fleetdx.domain.errors import ConflictError
from fleetdx.ledger.schema.operation import jobs, steps
from fleetdx.ledger.sql import bulk
from fleetdx.ledger.sql.database import Ledger

JobKind = Literal["upgrade", "recount", "repricing", "rejoining", "announcement", "import"]

_CASES_A_STEP = 500
_KEPT_SECONDS = 86_400  # a job that was never accepted, or whose results nobody took
_AWAITED_SECONDS = 60  # for the next step of an import
_UNFINISHED = jobs.c.accepted_at.is_not(None) & jobs.c.finished_at.is_(None)
_IN_ORDER = select(jobs).where(_UNFINISHED).order_by(jobs.c.accepted_at, jobs.c.id)


class UnfinishedJob(NamedTuple):
    id: str
    kind: JobKind
    idle_seconds: float


class JobStep(NamedTuple):
    job: str
    number: int
    task: bytes


def pages_of(case_ids: Sequence[str]) -> Iterator[Sequence[str]]:
    """As many as one step may change."""
    return (case_ids[start : start + _CASES_A_STEP] for start in range(0, len(case_ids), _CASES_A_STEP))


def submit(db: Connection, kind: JobKind, tasks: Iterable[bytes]) -> str:
    """Accept a job whose tasks are few enough for one transaction. Returns its id."""
    job = draft(db, kind)
    add_steps(db, job, tasks)
    accept(db, job)
    return job


def draft(db: Connection, kind: JobKind) -> str:
    """A job that has no effect unless it is accepted."""
    job = secrets.token_hex(8)
    db.execute(insert(jobs).values(id=job, kind=kind, touched_at=time.time()))
    return job


def add_steps(db: Connection, job: str, tasks: Iterable[bytes]) -> None:
    _change(db, job)
    last = db.scalar(select(func.max(steps.c.number)).where(steps.c.job == job)) or 0
    bulk.insert(db, steps, [(job, number, None, task) for number, task in enumerate(tasks, last + 1)])


def accept(db: Connection, job: str) -> None:
    _change(db, job, accepted_at=time.time())
    _close_if_done(db, job)


def unfinished(db: Connection) -> list[UnfinishedJob]:
    """The accepted jobs that have steps left, the oldest first."""
    return [UnfinishedJob(row.id, row.kind, time.time() - row.touched_at) for row in db.execute(_IN_ORDER)]


def next_step(db: Connection, job: str) -> JobStep | None:
    left = select(*steps.c[JobStep._fields]).where(steps.c.job == job, steps.c.result.is_(None))
    row = db.execute(left.order_by(steps.c.number).limit(1)).first()
    return JobStep(*row) if row else None


def claim(db: Connection, step: JobStep) -> bool:
    """Whether the step is still to be done. If so, this transaction must do it and then call `complete`."""
    taking = update(steps).where(steps.c.job == step.job, steps.c.number == step.number)
    return bool(db.execute(taking.where(steps.c.result.is_(None)).values(task=None, result=b"")).rowcount)


def complete(db: Connection, step: JobStep, result: bytes, further: Collection[bytes]) -> None:
    if result:
        done = update(steps).where(steps.c.job == step.job, steps.c.number == step.number)
        db.execute(done.values(result=result))
    add_steps(db, step.job, further)
    _close_if_done(db, step.job)


def results(db: Connection, job: str) -> list[bytes]:
    return list(db.scalars(select(steps.c.result).where(steps.c.job == job).order_by(steps.c.number)))


def forget(ledger: Ledger, job: str) -> None:
    """Delete a job that is finished, or was never accepted, a few steps at a time."""
    ledger.transact(lambda db: db.execute(delete(jobs).where(jobs.c.id == job, ~_UNFINISHED)))
    _delete_stray_steps(ledger)


def prune(ledger: Ledger) -> None:
    old = jobs.c.touched_at < time.time() - _KEPT_SECONDS
    ledger.transact(lambda db: db.execute(delete(jobs).where(old, ~_UNFINISHED)))
    _delete_stray_steps(ledger)


def await_imports(ledger: Ledger) -> None:
    """Return once no import is half stored, so that nothing learns from a part of a file."""
    while True:
        with ledger.read() as db:
            idle = [job.idle_seconds for job in unfinished(db) if job.kind == "import"]
        if not idle:
            return
        if min(idle) > _AWAITED_SECONDS:
            raise ConflictError("an import was interrupted; `fleetdx migrate` stores the rest of it")
        time.sleep(0.1)


def _change(db: Connection, job: str, **values: float) -> None:
    if not db.execute(update(jobs).where(jobs.c.id == job).values(touched_at=time.time(), **values)).rowcount:
        raise ConflictError("this change stood still for a day and was given up; nothing of it was stored")


def _close_if_done(db: Connection, job: str) -> None:
    last = select(steps.c.result).where(steps.c.job == job).order_by(steps.c.number.desc()).limit(1)
    row = db.execute(last).first()
    if row is None or row.result is not None:
        _change(db, job, finished_at=time.time())


def _delete_stray_steps(ledger: Ledger) -> None:
    key = steps.c["job", "number"]
    stray = select(*key).where(steps.c.job.not_in(select(jobs.c.id))).limit(32)
    while ledger.transact(lambda db: db.execute(delete(steps).where(tuple_(*key).in_(stray))).rowcount):
        pass
