"""What people do with the stored models: install, pin, roll back, compare."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import lru_cache

from sqlalchemy import Connection

from fleetdx.domain.costs import Costs
from fleetdx.domain.errors import ConflictError, NotFoundError
from fleetdx.domain.limits import NOTE_CHARACTERS
from fleetdx.domain.names import checked
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.model import Model
from fleetdx.formats.model_file import dump_model, load_model
from fleetdx.ledger import Ledger, faults, models, rebuilds
from fleetdx.ledger.faults import FaultNames
from fleetdx.ledger.models import InService, Models, NewVersion, TermCause, Version
from fleetdx.ledger.rebuilds import Comparison, Rebuilds
from fleetdx.rebuilds.champion import TrackRecord, record_of
from fleetdx.rebuilds.confirmed import confirmed_cases, count
from fleetdx.rebuilds.contest import Contest
from fleetdx.rebuilds.redis_cache import RedisCache
from fleetdx.rebuilds.stored_model import StoredModel
from fleetdx.rebuilds.training_set import TrainingSet

_COMPARED_CASES = 20_000
_LOADED_MODELS = 4


class Releases:
    """Each change is one transaction, and is then announced. Threads may share this.

    `seen` is the version that whoever asks saw in service. If another is by now, the change is refused with
    `ConflictError`, unless it has been made already, so that asking twice is harmless.
    """

    def __init__(
        self,
        ledger: Ledger,
        costs: Costs,
        redis_url: str | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.ledger, self.costs, self.clock = ledger, costs, clock
        self.models = Models(ledger)
        self.rebuilds = Rebuilds(ledger)
        self._stored = lru_cache(_LOADED_MODELS)(self._load)
        self._redis = RedisCache(redis_url) if redis_url else None

    def serving(self) -> int:
        """The version in service, or `NotFoundError`."""
        return _version(self.models.in_service())

    def install(self, model: Model, note: str = "", *, pin: bool = False) -> Version:
        """Store `model` as a new version and put it in service. If the champion was pinned, so is this."""
        note = checked(note, "the note", NOTE_CHARACTERS)
        new = NewVersion(dump_model(model), "install", note, feed=model.looks is not None)
        return self._serve(
            lambda db, _: models.add_version(db, new, self.clock()), "install", pinned=pin or None
        )

    def pin(self, version: int | None = None, seen: int | None = None) -> Version:
        """Put `version` in service, or keep what is there, until `unpin`."""

        def chosen(db: Connection, serving: InService) -> int:
            if version != serving.version:
                _as_seen(serving, seen)
            return _undamaged(db, _version(serving) if version is None else version)

        return self._serve(chosen, "pin", pinned=True)

    def unpin(self, seen: int | None = None) -> Version | None:
        """Let rebuilds replace the model again, and promote the challenger that the pin kept waiting.

        Returns what is then in service, if anything is.
        """

        def chosen(db: Connection, serving: InService) -> int:
            if serving.pinned:
                _as_seen(serving, seen)
            waiting = _waiting(db, serving)
            return _version(serving) if waiting is None else _undamaged(db, waiting)

        return self._serve(chosen, "unpin", pinned=False) if self.models.in_service().version else None

    def waiting(self) -> int | None:
        """The challenger that `unpin` would put in service."""
        serving = self.models.in_service()
        with self.ledger.read() as db:
            return _waiting(db, serving)

    def rollback(self, seen: int | None = None) -> Version:
        """Go back to the model that this one took over from, and pin it, lest the next rebuild undo that."""

        def previous(db: Connection, serving: InService) -> int:
            _as_seen(serving, seen)
            if not (term := models.current_term(db)) or term.rollback_to is None:
                raise NotFoundError(f"no model was in service before model {_version(serving)}")
            return _undamaged(db, term.rollback_to)

        try:
            return self._serve(previous, "rollback", pinned=True)
        except ConflictError:
            match self.models.terms(2):
                case [current, left] if current.cause == "rollback" and left.version == seen:
                    return self.models.version(current.version)
            raise

    def compare(self, champion: int, challenger: int) -> Comparison | None:
        """On the latest confirmed cases; each out of fold where it was trained on them.

        Where this is None, `why_incomparable` gives the reason.
        """
        if self._of_feeds(champion, challenger):
            return None
        if not (cases := TrainingSet.of(confirmed_cases(self.ledger, latest=_COMPARED_CASES))):
            return None
        one, other = self.record_of(champion, cases), self.record_of(challenger, cases)
        fair = (one.older | one.newer) & (other.older | other.newer)
        return Contest(one.excess, other.excess, cases.importance(None)).where(fair).comparison()

    def why_incomparable(self, champion: int, challenger: int) -> str:
        if of_feeds := self._of_feeds(champion, challenger):
            return (
                f"Model {of_feeds[-1]} was learned from a raw feed, and is judged on whole episodes, not on "
                "confirmed cases. The figures of its rebuild are the comparison."
            )
        if not (confirmed := count(self.ledger)):
            return "There are no confirmed cases yet."
        versions = dict.fromkeys((champion, challenger))
        unproven = (v for v in versions if self.models.held_out(v) is None)
        flattered = " or ".join(f"model {v}" for v in unproven if self.diagnoser_of(v).model.is_trained)
        return (
            f"The ledger has {confirmed:,} confirmed cases, but {flattered or 'a model'} was trained on "
            "them and has no held-out verdicts, so they would flatter it. Cases that are confirmed from "
            "now on will count."
        )

    def record_of(self, version: int, cases: TrainingSet) -> TrackRecord:
        return record_of(self.diagnoser_of(version), self.models.held_out(version), cases, self.fault_names())

    def diagnoser_of(self, version: int) -> Diagnoser:
        """Under the fault names of today."""
        return self._stored(version).diagnoser(self.costs, self.fault_names())

    def fault_names(self) -> FaultNames:
        with self.ledger.read() as db:
            return faults.every(db)

    def announce(self, version: int) -> None:
        """Tell running processes now. They would see it within a second anyway."""
        if self._redis:
            with closing(self._redis):
                self._redis.put(self.models.file(version))
                self._redis.ring()

    def _load(self, version: int) -> StoredModel:
        return StoredModel(load_model(self.models.file(version), f"model {version} in the ledger"), version)

    def _of_feeds(self, *versions: int) -> list[int]:
        return [version for version in versions if self.models.version(version).feed]

    def _serve(
        self, choose: Callable[[Connection, InService], int], cause: TermCause, *, pinned: bool | None
    ) -> Version:
        """With None, the pin stays as it is."""

        def change(db: Connection) -> int:
            version = choose(db, models.lock_service(db))
            models.put_in_service(db, version, self.clock(), cause)
            if pinned is not None:
                models.set_pinned(db, pinned)
            return version

        version = self.ledger.transact(change)
        self.announce(version)
        return self.models.version(version)


def _as_seen(serving: InService, seen: int | None) -> None:
    if seen is not None and seen != serving.version:
        raise ConflictError(f"model {_version(serving)} is in service now, not {seen}; nothing was changed")


def _undamaged(db: Connection, version: int) -> int:
    """`version`, or `ModelError` if no process could take it up."""
    load_model(models.file_of(db, version), f"model {version} in the ledger")
    return version


def _waiting(db: Connection, serving: InService) -> int | None:
    """The last rebuild's challenger, if it earned the place of the model in service and never got it."""
    last = rebuilds.last_decided(db)
    if last and last.version and last.decision == "pinned" and last.champion == serving.version:
        return None if models.has_served(db, last.version) else last.version
    return None


def _version(serving: InService) -> int:
    if serving.version is None:
        raise NotFoundError("no model is in service; `fleetdx rebuild` or `fleetdx models install` gives one")
    return serving.version
