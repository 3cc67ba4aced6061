"""Doing the steps of stored jobs. Each step is one short transaction, and takes effect exactly once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import msgspec

from fleetdx.accounting.transaction import Transaction, Transactions
from fleetdx.ledger import jobs
from fleetdx.ledger.jobs import JobKind, JobStep

ABANDONED_SECONDS = 10  # without a step, after which a server takes a job over


class StepResult(NamedTuple):
    """`result` is kept for whoever began the job, and `further` tasks are added to it."""

    result: bytes = b""
    further: Sequence[bytes] = ()


StepWork = Callable[[Transaction], StepResult | None]
StepHandler = Callable[[bytes], StepWork]
"""Given a step's task, it does what needs no lock, and returns the work for the transaction."""
Handlers = Mapping[JobKind, StepHandler]


@dataclass(frozen=True)
class JobRunner:
    """Runs the kinds of job that it has handlers for. Those of one kind are done in order."""

    transactions: Transactions
    handlers: Handlers

    def finish(self) -> None:
        for _ in self.steps():
            pass

    def steps(self, idle_seconds: float | None = None) -> Iterator[None]:
        """With `idle_seconds`, only of the kinds whose first job nobody has worked on for that long."""
        waiting = self._unfinished()
        for kind in self.handlers:
            of_kind = [job for job in waiting if job.kind == kind]
            if of_kind and (idle_seconds is None or of_kind[0].idle_seconds >= idle_seconds):
                for job in of_kind:
                    yield from self._steps_of(job)

    def _unfinished(self) -> list[jobs.UnfinishedJob]:
        with self.transactions.ledger.read() as db:
            return jobs.unfinished(db)

    def _steps_of(self, job: jobs.UnfinishedJob) -> Iterator[None]:
        while True:
            with self.transactions.ledger.read() as db:
                step = jobs.next_step(db, job.id)
            if step is None:
                return
            yield self.transactions.run(partial(_do, step, self.handlers[job.kind](step.task)))


def for_cases(
    find: Callable[[list[str]], Sequence[str]], change: Callable[[Transaction, list[str]], None]
) -> StepHandler:
    """A job that starts from `finding`, looks for its cases under no lock, and changes a page at a time."""

    def handler(task: bytes) -> StepWork:
        is_page, texts = msgspec.json.decode(task, type=tuple[bool, list[str]])
        if is_page:
            return lambda transaction: change(transaction, texts)
        pages = [msgspec.json.encode((True, page)) for page in jobs.pages_of(find(texts))]
        return lambda _: StepResult(further=pages)

    return handler


def finding(*terms: str) -> bytes:
    """The first task of a job `for_cases`."""
    return msgspec.json.encode((False, terms))


def _do(step: JobStep, work: StepWork, transaction: Transaction) -> None:
    if jobs.claim(transaction.db, step):
        jobs.complete(transaction.db, step, *(work(transaction) or StepResult()))
