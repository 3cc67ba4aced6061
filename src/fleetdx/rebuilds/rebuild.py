"""One rebuild: read the confirmed cases, challenge the champion, and record what came of it.

Its result is stored in one transaction at the end, so a rebuild that is killed leaves no model behind.
"""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

import msgspec
from sqlalchemy import Connection

from fleetdx.accounting import strata
from fleetdx.domain.costs import Costs
from fleetdx.domain.messages import encode
from fleetdx.domain.progress import Progress
from fleetdx.formats.model_file import dump_model
from fleetdx.ledger import Ledger, faults, models, samples
from fleetdx.ledger.models import InService, Models, NewVersion
from fleetdx.ledger.rebuilds import Figures, Rebuild, Rebuilds, record
from fleetdx.rebuilds import confirmed
from fleetdx.rebuilds.attempts import attempt
from fleetdx.rebuilds.challenge import (
    Challenge,
    challenge,
    first_challenge,
    objection,
)
from fleetdx.rebuilds.champion import dump_held_out
from fleetdx.rebuilds.gate import bring_a_new_fault
from fleetdx.rebuilds.heritage import with_heritage, with_imagined
from fleetdx.rebuilds.releases import Releases
from fleetdx.rebuilds.set_aside import despite_leaks, settings_for
from fleetdx.rebuilds.training_set import TrainingSet

FirstTry = Callable[[int | None], Challenge | None]  # given the champion's version
_RENAMED = "a fault was renamed or merged during the rebuild"


def is_due(ledger: Ledger, costs: Costs) -> bool:
    """Whether a rebuild could decide anything that the last one did not. This is cheap."""
    last = Rebuilds(ledger).last()
    if last is None:
        return confirmed.mark(ledger) != "0"
    if last.version and last.decision == "pinned" and not Models(ledger).in_service().pinned:
        with ledger.read() as db:
            if not models.has_served(db, last.version):  # it beat another model than the one in service
                return True
    return last.mark != _mark(ledger, costs)


def rebuild(
    releases: Releases,
    *,
    force: bool = False,
    progress: Progress | None = None,
    first_try: FirstTry = lambda champion: None,
) -> Rebuild:
    """`force` passes over the gate, but not over a pin. `ConflictError` if another rebuild is running.

    Where `first_try` gives a challenge, as a raw feed does, the confirmed cases are not read.
    """
    with attempt(releases.ledger, releases.clock) as asked_at:
        done = _decide(releases, asked_at, force, progress, first_try)
    if done.decision == "promoted" and done.version:
        releases.announce(done.version)
    return done


def _decide(
    releases: Releases, asked_at: float | None, force: bool, progress: Progress | None, first_try: FirstTry
) -> Rebuild:
    ledger, started = releases.ledger, releases.clock()
    mark, champion = _mark(ledger, releases.costs), releases.models.in_service()
    renames = releases.fault_names().precedence
    if result := first_try(champion.version):
        result, new = _to_store(_noting(result, feed=True), champion, force, None)
    else:
        cases = TrainingSet.of(confirmed.confirmed_cases(ledger))
        result, new = _to_store(
            _challenge(releases, champion, cases, force, progress), champion, force, cases
        )

    def conclude(db: Connection) -> Rebuild:
        serving, now = models.lock_service(db), releases.clock()
        final, version = replace(result, decision="refused", reason=_RENAMED), None
        if faults.every(db).precedence == renames:  # else the two may have been judged under other names
            final, version = _store(db, result, new, champion, serving, now)
        read = mark if serving.version == champion.version else ""  # else it is due again
        times = _time(started), _time(now)
        done = Rebuild(*times, final.decision, final.reason, champion.version, version, final.figures, read)
        return record(db, done, asked_at)

    return ledger.transact(conclude)


def _challenge(
    releases: Releases, champion: InService, cases: TrainingSet | None, force: bool, progress: Progress | None
) -> Challenge:
    if cases is None:
        return Challenge("waiting", "no case is confirmed; import a history, or send outcomes", Figures())
    if champion.version is None:
        costs = releases.fault_names().priced(releases.costs)
        return first_challenge(cases, costs, progress, settings_for(releases.ledger))
    return _against(releases, champion.version, cases, force, progress)


def _to_store(
    result: Challenge, champion: InService, force: bool, cases: TrainingSet | None
) -> tuple[Challenge, NewVersion | None]:
    """The gate's decision, and the version to store if it is to promote."""
    if result.challenger is None:
        return result, None
    file = dump_model(result.challenger.model)
    result = _noting(result, columns=result.challenger.columns | (cases.history.notes if cases else {}))
    if models.digest_of(file) == champion.digest:
        return replace(result, decision="unchanged", reason="the outcomes give the model in service"), None
    if force and result.decision != "promoted":
        result = replace(result, decision="promoted", reason=f"forced, though {result.reason}")
    if result.decision != "promoted" or result.challenger is None:
        return result, None
    held_out = dump_held_out(cases.history, result.challenger.held_out) if cases else None
    trained_on = len(cases) if cases else result.figures.cases
    share, feed = result.figures.cost_share, result.figures.feed
    return result, NewVersion(file, "rebuild", result.reason, trained_on, share, held_out, feed)


def _noting(result: Challenge, **figures: object) -> Challenge:
    return replace(result, figures=msgspec.structs.replace(result.figures, **figures))


def _against(
    releases: Releases, champion: int, cases: TrainingSet, force: bool, progress: Progress | None
) -> Challenge:
    diagnoser, record = releases.diagnoser_of(champion), releases.record_of(champion, cases)
    with releases.ledger.read() as db:
        names = faults.every(db)
        fleet = round(strata.total(strata.read(db, names).values()).diagnosed)
    if not force and (stopped := objection(diagnoser, record, cases, fleet)):
        return stopped
    if not diagnoser.model.is_trained and bring_a_new_fault(cases, diagnoser.model):
        taught = with_imagined(cases, diagnoser.model, names, samples.ordinary(releases.ledger))
    else:
        taught = with_heritage(cases, diagnoser.model, names)
    settings = settings_for(releases.ledger, diagnoser.model)
    return despite_leaks(challenge(diagnoser, record, cases, taught, progress, settings), diagnoser.model)


def _store(
    db: Connection,
    result: Challenge,
    new: NewVersion | None,
    champion: InService,
    serving: InService,
    now: float,
) -> tuple[Challenge, int | None]:
    """`serving` is what is in service now; a person may have changed it during the training."""
    if new is None:
        return result, None
    if serving.version != champion.version:
        reason = f"model {serving.version} was put in service during the rebuild"
        return replace(result, decision="refused", reason=reason), None
    version = models.add_version(db, new, now)
    if serving.pinned:
        reason = f"{result.reason}, but model {serving.version} is pinned"
        return replace(result, decision="pinned", reason=reason), version
    models.put_in_service(db, version, now, "rebuild")
    return result, version


def _mark(ledger: Ledger, costs: Costs) -> str:
    return f"{confirmed.mark(ledger)}:{hashlib.sha256(encode(costs)).hexdigest()[:16]}"


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
