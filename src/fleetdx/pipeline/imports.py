"""Bringing a history, or a file of outcomes, into the ledger: all of it or none, and safely twice.

An import is a job. Its rows are first checked and set aside in the ledger, where they have no effect. Then
it is accepted, and stored a step at a time, by this process or, if that is killed, by the next.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import repeat

import msgspec

from fleetdx.accounting.job_runner import JobRunner
from fleetdx.domain.batch import History
from fleetdx.domain.errors import InputError, UnavailableError
from fleetdx.domain.merging import believed
from fleetdx.domain.messages import Outcome
from fleetdx.domain.progress import Progress
from fleetdx.ledger import Ledger, jobs
from fleetdx.pipeline.drafts import message_of
from fleetdx.pipeline.import_steps import Imported, ImportedCase, ImportStep, clashes, import_handler
from fleetdx.pipeline.recording import Recorder

__all__ = ["Imported", "import_history", "import_outcomes", "spell_ids"]

_PAGE = 1000
_PAGE_BYTES = 1_000_000
_NAMED = 5
_CHECKING = 0.3  # its share of the time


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

    def checked() -> Iterator[ImportStep]:
        clashing: list[str] = []
        if choices:
            yield ImportStep(choices=dict(choices))
        for page in _pages(_rows(confirmed, recorder.transactions.clock())):
            if not replace:
                with recorder.transactions.ledger.read() as db:
                    clashing += clashes(db, page)
            if not clashing:
                yield ImportStep(cases=page, replace=replace)
        if clashing:
            raise InputError(
                f"{len(clashing):,} ids belong to confirmed cases with other readings: "
                f"{spell_ids(clashing)}. Nothing was imported. Give new cases ids of their own, or add "
                "--replace to correct these"
            )

    return _run(recorder, checked(), len(confirmed), progress)


def import_outcomes(
    recorder: Recorder, sent: Sequence[Outcome], progress: Progress | None = None
) -> Imported:
    """Store outcomes as if they had been sent, in order."""
    steps = (ImportStep(outcomes=list(sent[at : at + _PAGE])) for at in range(0, len(sent), _PAGE))
    return _run(recorder, steps, len(sent), progress)


def spell_ids(ids: Sequence[str]) -> str:
    """
    >>> spell_ids(["42", "43"]), spell_ids(list("abcdefg"))
    ("'42', '43'", "'a', 'b', 'c', 'd', 'e' and 2 more")
    """
    more = len(ids) - _NAMED
    return ", ".join(map(repr, ids[:_NAMED])) + (f" and {more:,} more" if more > 0 else "")


def _run(recorder: Recorder, steps: Iterable[ImportStep], size: int, progress: Progress | None) -> Imported:
    ledger, report = recorder.transactions.ledger, progress or (lambda *_: None)
    job = ledger.transact(partial(jobs.draft, kind="import"))
    try:
        count = _set_aside(ledger, job, steps, size, report)
        ledger.transact(partial(jobs.accept, job=job))
        runner = JobRunner(recorder.transactions, {"import": import_handler(recorder)})
        for done, _ in enumerate(runner.steps(), 1):
            share = min(done / max(count, 1), 1)
            report(_CHECKING + (1 - _CHECKING) * share, f"storing {round(share * size):,} of {size:,}")
        with ledger.read() as db:
            return Imported.of(msgspec.json.decode(part, type=Imported) for part in jobs.results(db, job))
    finally:
        with suppress(UnavailableError):  # pruning will see to it
            jobs.forget(ledger, job)


def _set_aside(ledger: Ledger, job: str, steps: Iterable[ImportStep], size: int, report: Progress) -> int:
    """Returns the number of steps."""
    count = rows = 0
    for step in steps:
        ledger.transact(partial(jobs.add_steps, job=job, tasks=[step.packed()]))
        count, rows = count + 1, rows + len(step.cases) + len(step.outcomes)
        report(_CHECKING * rows / max(size, 1), f"checking {rows:,} of {size:,}")
    return count


def _rows(confirmed: History, now: float) -> Iterator[ImportedCase]:
    for start in range(0, len(confirmed), _PAGE):
        part = confirmed.take(range(start, min(start + _PAGE, len(confirmed))))
        weights = (repeat(None) if w is None else w.tolist() for w in (part.weights, part.stands_for))
        sent = (believed(case, now) for case in part.batch.cases())
        for case, found, *weighed in zip(sent, part.faults, *weights, strict=False):
            time = case.time.timestamp() if case.time else None
            yield ImportedCase(case.case_id, case.asset, time, message_of(case), found or (), *weighed)


def _pages(rows: Iterable[ImportedCase]) -> Iterator[list[ImportedCase]]:
    page, size = list[ImportedCase](), 0
    for row in rows:
        page.append(row)
        size += len(row.message)
        if len(page) >= _PAGE or size >= _PAGE_BYTES:
            yield page
            page, size = [], 0
    if page:
        yield page
