"""The model in service, as one process holds it, under the fault names of today."""

import logging
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

from fleetdx.advice.next_check import next_checks
from fleetdx.advice.similar import similar_cases, with_examples
from fleetdx.domain.costs import Costs
from fleetdx.domain.errors import FleetdxError, ModelError
from fleetdx.domain.messages import Case
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.formats.model_file import load_model
from fleetdx.ledger import faults
from fleetdx.ledger.faults import FaultNames
from fleetdx.ledger.models import Models
from fleetdx.ledger.sql.database import Ledger
from fleetdx.rebuilds.confirmed import confirmed_cases
from fleetdx.rebuilds.redis_cache import RedisCache
from fleetdx.rebuilds.stored_model import StoredModel

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
_SIMILAR_AMONG = 2048  # of the latest confirmed cases, as they are when a model is taken up


class ModelCache:
    """Follows the ledger. A new model is loaded and warmed on the side, so diagnosis never waits for it."""

    def __init__(
        self, ledger: Ledger, costs: Costs, redis_url: str | None = None, poll_seconds: float = POLL_SECONDS
    ) -> None:
        self.current: Diagnoser | None = None
        self._ledger, self._models = ledger, Models(ledger)
        self._stored: StoredModel | None = None
        self._costs = costs
        self._redis = RedisCache(redis_url) if redis_url else None
        self._poll_seconds = poll_seconds
        self._seen: tuple[int, str] | None = None
        self._last_trouble = ""
        self._refreshing = threading.Lock()
        self._wake = threading.Event()
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        """Load the model in service, then follow it in the background."""
        self.refresh()
        jobs: list[Callable[[], None]] = [self._follow]
        if self._redis:
            jobs.append(partial(self._redis.listen, self._wake.set, self._stopping))
        self._threads = [threading.Thread(target=job, name="model cache", daemon=True) for job in jobs]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._wake.set()
        for thread in self._threads:
            thread.join(timeout=2)  # one may be waiting for a ledger that hangs
        if self._redis:
            self._redis.close()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def refresh(self) -> None:
        """Take up the model in service and the fault names now. If that raises, the last good model stays."""
        with self._refreshing:
            serving = self._models.in_service()
            if serving.version is None or serving.digest is None:
                return
            stored, wanted = self._stored, (serving.version, serving.digest)
            if wanted != self._seen:
                stored = self._load(*wanted)
            if stored:
                with self._ledger.read() as db:
                    names = faults.every(db)
                if (diagnoser := stored.diagnoser(self._costs, names)) is not self.current:
                    self.current, self._stored, self._seen = warmed(diagnoser), stored, wanted
                    log.info("took up a model", extra={"model": int(diagnoser.name or 0)})

    def faults(self) -> Sequence[str]:
        return current.model.faults if (current := self.current) else ()

    def costs(self) -> Costs:
        """With a renamed fault's prices under each of its names."""
        return current.costs if (current := self.current) else self._costs

    def under(self, names: FaultNames) -> Diagnoser | None:
        """`current`, for a caller that compares its faults with others: it may be a poll behind `names`."""
        return stored.diagnoser(self._costs, names) if (stored := self._stored) else None

    def await_first(self) -> None:
        """With no model to go on with, a case waits for one that is in service, lest it be escalated."""
        if self.current is None:
            self.catch_up()

    def _load(self, version: int, digest: str) -> StoredModel:
        try:
            model = load_model(self._file(version, digest), f"model {version} in the ledger")
        except ModelError:
            self._seen = version, digest  # reading it again each second would not mend it
            raise
        if model.is_trained:
            with self._ledger.read() as db:
                names = faults.every(db)
            latest = ((one.case, one.faults) for one in confirmed_cases(self._ledger, _SIMILAR_AMONG))
            model = with_examples(model, latest, names.of)
        return StoredModel(model, version)

    def _file(self, version: int, digest: str) -> bytes:
        if self._redis and (cached := self._redis.get(digest)):
            return cached
        file = self._models.file(version)
        if self._redis:
            self._redis.put(file)
        return file

    def _follow(self) -> None:
        while True:
            self._wake.wait(self._poll_seconds)
            self._wake.clear()
            if self._stopping.is_set():
                return
            self.catch_up()

    def catch_up(self) -> None:
        """As `refresh`, but a failure is only logged."""
        try:
            self.refresh()
            self._last_trouble = ""
        except Exception as error:  # if the thread ended, the process would keep its model for good
            if repr(error) != self._last_trouble:
                unforeseen = not isinstance(error, FleetdxError)
                log.error("keeping the last good model: %s", error, exc_info=unforeseen)
            self._last_trouble = repr(error)


def warmed(diagnoser: Diagnoser) -> Diagnoser:
    """With every kernel that a diagnosis or an escalation needs compiled, so that no case waits for that."""
    diagnoser.warm_up()
    nothing_known = diagnoser.evidence([Case("")])
    next_checks(diagnoser, nothing_known)
    similar_cases(diagnoser, nothing_known)
    return diagnoser
