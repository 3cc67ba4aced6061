"""A diagnostician's answers. Each becomes a message, and takes the same path as any other."""

from datetime import UTC, datetime, timedelta

from anyio.from_thread import run as on_event_loop

from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Case, Outcome, Value, encode
from fleetdx.domain.names import Faults
from fleetdx.pipeline.case_records import read_record
from fleetdx.pipeline.results import Result
from fleetdx.web.gatherer import Gatherer
from fleetdx.web.site import Site


def answer_check(site: Site, case_id: str, by: str, reading: str, value: Value) -> bytes:
    """Claim the escalation and add a reading to its case. Returns the new diagnosis."""
    site.service.queue.claim(case_id, by)
    return _send(site.intake.cases, Case(case_id, {reading: value}))


def confirm(site: Site, case_id: str, by: str, faults: Faults, revision: int, note: str) -> None:
    """Record what was found on `revision`. A correction judges the revision that was judged before."""
    service = site.service
    earlier = read_record(service.ledger, case_id).outcome
    if (escalation := service.queue.item(case_id)) and not escalation.closed_at:
        service.queue.claim(case_id, by)
    now = datetime.fromtimestamp(service.clock(), UTC)
    time = (
        max(now, earlier.time + timedelta.resolution) if earlier and earlier.time else now
    )  # the latest wins
    judged = None if earlier else revision or None
    _send(site.intake.outcomes, Outcome(case_id, faults, None, judged, by, note or None, time))


def _send(gatherer: Gatherer[Result], message: Case | Outcome) -> bytes:
    (result,) = on_event_loop(gatherer.submit, [encode(message)])
    if result.json is None:
        raise InputError(result.error)
    return result.json
