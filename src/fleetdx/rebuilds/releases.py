"""What people do with the stored models: install, pin, roll back, compare."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import lru_cache

from sqlalchemy import Connection

from fleetdx.domain.costs import Costs
from fleetdx.domain.errors import NotFoundError
from fleetdx.domain.limits import NOTE_CHARACTERS
from fleetdx.domain.names import checked
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.model import Model
from fleetdx.formats.model_file import dump_model, load_model
from fleetdx.ledger import Ledger, models
from fleetdx.ledger.models import InService, Models, NewVersion, Version
from fleetdx.ledger.rebuilds import Comparison, Rebuilds
from fleetdx.rebuilds.champion import TrackRecord, record_of
from fleetdx.rebuilds.confirmed import confirmed_cases
from fleetdx.rebuilds.gate import Contest
from fleetdx.rebuilds.redis_cache import RedisCache
from fleetdx.rebuilds.training_set import TrainingSet

_COMPARED_CASES = 20_000
_LOADED_MODELS = 4


class Releases:
    """Each change is one transaction, and is then announced. Threads may share this."""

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
        self.diagnoser_of = lru_cache(_LOADED_MODELS)(self._diagnoser_of)
        self._redis = RedisCache(redis_url) if redis_url else None

    def serving(self) -> int:
        """The version in service, or `NotFoundError`."""
        return _version(self.models.in_service())

    def install(self, model: Model, note: str = "", *, pin: bool = False) -> Version:
        """Store `model` as a new version and put it in service. If the champion was pinned, so is this."""
        new = NewVersion(dump_model(model), "install", checked(note, "the note", NOTE_CHARACTERS))
        return self._serve(lambda db, _: models.add_version(db, new, self.clock()), pin=pin)

    def pin(self, version: int | None = None) -> Version:
        """Put `version` in service, or keep what is there, until `unpin`."""
        return self._serve(lambda _, serving: _version(serving) if version is None else version, pin=True)

    def unpin(self) -> None:
        """Let rebuilds replace the model again."""
        self.ledger.transact(lambda db: models.set_pinned(db, False))

    def rollback(self) -> Version:
        """Go back to the model before this one, and pin it, lest the next rebuild undo that."""

        def previous(db: Connection, serving: InService) -> int:
            if (version := models.served_before(db, _version(serving))) is None:
                raise NotFoundError(f"no model was in service before model {serving.version}")
            return version

        return self._serve(previous, pin=True)

    def compare(self, champion: int, challenger: int) -> Comparison | None:
        """On the latest confirmed cases, if any; each out of fold where it was trained on them."""
        for version in (champion, challenger):
            self.models.version(version)
        if not (cases := TrainingSet.of(confirmed_cases(self.ledger, latest=_COMPARED_CASES))):
            return None
        one, other = self.record_of(champion, cases), self.record_of(challenger, cases)
        fair = (one.older | one.newer) & (other.older | other.newer)
        return Contest(one.excess, other.excess, cases.importance(None)).where(fair).comparison()

    def record_of(self, version: int, cases: TrainingSet) -> TrackRecord:
        return record_of(self.diagnoser_of(version), self.models.held_out(version), cases)

    def announce(self, version: int) -> None:
        """Tell running processes now. They would see it within a second anyway."""
        if self._redis:
            with closing(self._redis):
                self._redis.put(self.models.file(version))
                self._redis.ring()

    def _diagnoser_of(self, version: int) -> Diagnoser:
        model = load_model(self.models.file(version), f"model {version} in the ledger")
        return Diagnoser(model, self.costs, str(version))

    def _serve(self, choose: Callable[[Connection, InService], int], *, pin: bool) -> Version:
        def change(db: Connection) -> int:
            version = choose(db, models.lock_service(db))
            models.put_in_service(db, version, self.clock())
            if pin:
                models.set_pinned(db, True)
            return version

        version = self.ledger.transact(change)
        self.announce(version)
        return self.models.version(version)


def _version(serving: InService) -> int:
    if serving.version is None:
        raise NotFoundError("no model is in service; `fleetdx rebuild` or `fleetdx models install` gives one")
    return serving.version
