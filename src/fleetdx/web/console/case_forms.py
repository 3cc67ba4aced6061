"""The forms on a case's page. One that cannot be taken as it is comes back on that page, with all it held."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated, NamedTuple
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Form, Request, Response
from pydantic import BaseModel, Field

from fleetdx.domain.errors import ConflictError, InputError, NotFoundError, UnavailableError
from fleetdx.domain.messages import Outcome
from fleetdx.domain.names import found_faults, key
from fleetdx.domain.wording import spell_value
from fleetdx.escalations.seen import Seen, StaleError
from fleetdx.ledger.notes import Note, NoteKind
from fleetdx.pipeline.answers import withdrawal_note
from fleetdx.pipeline.case_records import read_record
from fleetdx.web.access import Diagnostician
from fleetdx.web.answering import answering, may_be_a_slip, reading_named, typed_value
from fleetdx.web.console.case import case_page
from fleetdx.web.pages import page, see, segment
from fleetdx.web.site import Here

router = APIRouter(prefix="/cases/{case_id:text}")


class CaseForm(BaseModel):
    """The fields of all the forms. `choice` is the button that was pressed, and `fault` what was typed."""

    revision: int = 0  # the one on the screen
    seen: int | None = None  # how many outcomes and notes the case had
    seen_revision: int | None = None  # its latest
    choice: str = ""
    fault: list[str] = []
    note: str = ""
    add: bool = False  # a new fault is meant
    reading: str = ""
    value: str = ""
    sure: bool = False  # an unusual value is meant
    hours: int | None = Field(None, ge=1, le=8760)


class Unsent(NamedTuple):
    """A form that was not taken, and why. `button`, if there is one, sends it again as it is here."""

    form: CaseForm
    cause: str
    button: str | None = None
    stale: bool = False


@dataclass(frozen=True)
class Submission:
    request: Request
    site: Here
    holder: Diagnostician
    case_id: str
    form: Annotated[CaseForm, Form()]

    @property
    def seen(self) -> Seen:
        return Seen(self.form.seen, self.form.seen_revision)

    def taken(self, work: Callable[[], Response]) -> Response:
        """What `work` replies, or else the form again."""
        try:
            try:
                return work()
            except StaleError as error:
                return self._back(409, Unsent(self.form, str(error), "Send it all the same", stale=True))
            except (ConflictError, NotFoundError) as error:
                return self._back(409, Unsent(self.form, str(error), "Try again"))
            except InputError as error:
                return self._back(400, Unsent(self.form, str(error)))
        except UnavailableError as error:
            return page(self.request, "unsent.html", 503, unsent=Unsent(self.form, str(error), "Try again"))

    def once(self, store: Callable[[], object], is_this: Callable[[Outcome | Note], bool]) -> None:
        """The second of a double click finds that the first is all that has happened since, and is done."""
        try:
            store()
        except StaleError:
            since = read_record(self.site.service.ledger, self.case_id).entries[self.form.seen or 0 :]
            if len(since) != 1 or not is_this(since[0][1]):
                raise

    def is_note(self, kind: NoteKind, text: str, entry: Outcome | Note) -> bool:
        written = kind, self.holder.name, text
        return isinstance(entry, Note) and (entry.kind, entry.by, entry.text or "") == written

    def asked(self, question: str, button: str, flag: str) -> Response:
        """`flag` is the field that says yes."""
        return self._back(200, Unsent(self.form.model_copy(update={flag: True}), question, button))

    def to_case(self) -> Response:
        return see(f"/cases/{segment(self.case_id)}")

    def to_queue(self) -> Response:
        return see(f"/?{urlencode({'done': self.case_id})}")

    def _back(self, status: int, unsent: Unsent) -> Response:
        return case_page(self.request, self.site, self.case_id, None, status, unsent)


Submitted = Annotated[Submission, Depends()]


@router.post("/claim")
def claim(sent: Submitted) -> Response:
    def work() -> Response:
        sent.site.service.queue.claim(sent.case_id, sent.holder.name)
        return sent.to_case()

    return sent.taken(work)


@router.post("/release")
def release(sent: Submitted) -> Response:
    def work() -> Response:
        sent.site.service.queue.release(sent.case_id, sent.holder.name)
        return see("/")

    return sent.taken(work)


@router.post("/check")
def answer_check(sent: Submitted) -> Response:
    def work() -> Response:
        name, reading = sent.form.reading, reading_named(sent.site, sent.form.reading)
        value = typed_value(sent.form.value, reading)
        if may_be_a_slip(value, reading) and not sent.form.sure:
            question = f"{spell_value(value)} is far from what {name} usually reads. Is it right?"
            return sent.asked(question, "Yes, it reads that", "sure")
        sent.once(
            partial(answering(sent.site).check, sent.case_id, sent.holder.name, name, value, sent.seen),
            partial(sent.is_note, "check", spell_value(value)),
        )
        return sent.to_case()

    return sent.taken(work)


@router.post("/outcome")
def confirm(sent: Submitted) -> Response:
    """A slip must not add a fault."""
    site, form, case_id, by = sent.site, sent.form, sent.case_id, sent.holder.name

    def work() -> Response:
        named = list(filter(str.strip, [form.choice, *form.fault]))
        if not named or (spelled := found_faults(named)) is None:
            raise InputError("name the fault that you found, choose that nothing is wrong, or leave it open")
        found, known = site.fault_names().of(spelled), set(map(key, site.service.faults.names()))
        if (new := [name for name in found if key(name) not in known]) and not form.add:
            question = (
                f"no fault is named {' or '.join(new)}. Is it new, and not a known one spelled otherwise?"
            )
            return sent.asked(question, "Add it and confirm", "add")
        sent.once(
            partial(answering(site).confirm, case_id, by, found, form.revision, form.note, sent.seen),
            lambda said: (
                isinstance(said, Outcome)
                and (said.faults, said.by, said.note or "") == (found, by, form.note)
            ),
        )
        item, (received_at, _) = (
            site.service.queue.item(case_id),
            read_record(site.service.ledger, case_id).outcomes[-1],
        )
        return sent.to_queue() if item and item.closed_at == received_at else sent.to_case()

    return sent.taken(work)


@router.post("/withdraw")
def withdraw(sent: Submitted) -> Response:
    def work() -> Response:
        sent.once(
            partial(answering(sent.site).withdraw, sent.case_id, sent.holder.name, sent.seen),
            lambda said: isinstance(said, Outcome) and said.note == withdrawal_note(sent.holder.name),
        )
        return sent.to_case()

    return sent.taken(work)


@router.post("/defer")
def defer(sent: Submitted) -> Response:
    def work() -> Response:
        service, note = sent.site.service, sent.form.note
        if not sent.form.hours:
            raise InputError("say for how many hours")
        until = datetime.fromtimestamp(service.clock(), UTC) + timedelta(hours=sent.form.hours)
        sent.once(
            partial(service.queue.defer, sent.case_id, sent.holder.name, until, note, sent.seen),
            partial(sent.is_note, "deferred", note),
        )
        return sent.to_queue()

    return sent.taken(work)


@router.post("/cannot-tell")
def cannot_tell(sent: Submitted) -> Response:
    def work() -> Response:
        queue, note = sent.site.service.queue, sent.form.note
        sent.once(
            partial(queue.cannot_tell, sent.case_id, sent.holder.name, note, sent.seen),
            partial(sent.is_note, "cannot_tell", note),
        )
        return sent.to_queue()

    return sent.taken(work)
