"""Reading the pasts of locked assets, and storing their new looks.

Most looks read one row, which has the asset's abridged past and its latest looks. The others read its pages
and its orders, and abridge them for the looks that follow.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from math import inf

import msgspec
import numpy as np
from msgspec.structs import astuple, replace
from sqlalchemy import Connection

from fleetdx.engine.model.looks import LookRecipe
from fleetdx.engine.model.order_texts import LearnedTexts, Meaning
from fleetdx.feeds.looks.abridging import EDITION, AbridgedPast, abridge, load_abridged
from fleetdx.feeds.looks.cases import AssetPast, Looked
from fleetdx.feeds.looks.log import MOST_NAMES, LookLog, load_page
from fleetdx.feeds.looks.pace import Pace
from fleetdx.feeds.looks.pages import changed_pages, latest_page, settled
from fleetdx.feeds.looks.traffic import BETWEEN_NAMES
from fleetdx.feeds.looks.visits import visits_of
from fleetdx.feeds.texts.meanings import OrderTextReader
from fleetdx.feeds.watched import Moved, Watched, pack
from fleetdx.ledger.faults import FaultNames
from fleetdx.ledger.feed import looks, orders, troubles
from fleetdx.ledger.feed.looks import LookPage
from fleetdx.ledger.feed.orders import StoredOrder

_READINGS_AT_ONCE = 4000  # of all the assets whose looks are held in memory


@dataclass(frozen=True)
class Pasts:
    """For one transaction."""

    pace: Pace
    names: FaultNames
    texts: OrderTextReader
    recipe: LookRecipe | None
    basis: bytes  # a digest of those, with which each abridged past that it can use begins

    @classmethod
    def of(
        cls,
        pace: Pace,
        names: FaultNames,
        mapped: Mapping[str, Meaning],
        recipe: LookRecipe | None,
        recipe_digest: bytes,
    ) -> "Pasts":
        texts = OrderTextReader(mapped, recipe.texts if recipe else LearnedTexts())
        basis = digest_of(
            (EDITION, pace, sorted(names.by_key.items()), sorted(mapped.items()), recipe_digest)
        )
        return cls(pace, names, texts, recipe, basis)

    def read(self, db: Connection, some: Sequence[Moved]) -> Iterator[list[Watched]]:
        """A few at a time, with their new looks stored. The ledger must still have their old clocks."""
        for run in _runs(some):
            changed: list[LookPage] = []
            found, span = self._read_abridged(db, run, changed), self.pace.memory
            if others := [one for one in run if one.clock.asset not in found]:
                ordered = orders.of_assets(db, [one.clock.asset for one in others])
                span = max(self._span(one, ordered[one.clock.asset]) for one in others)
                found |= self._read_whole(db, others, ordered, span, changed)
            looks.store(db, changed)
            earliest = min([one.earliest for one in run])
            for asset, known in troubles.recent(db, found, earliest - span - self.pace.horizon).items():
                found[asset].troubles = [trouble.renamed(self.names) for trouble in known]
            yield [found[one.clock.asset] for one in run]

    def unabridged(self, db: Connection, some: Sequence[tuple[Watched, Looked]]) -> list[Looked]:
        """The same looks, with all of the past that a person is shown."""
        pages = looks.recent(db, [one.clock.asset for one, _ in some if one.abridged], self.pace.memory)

        def whole(one: Watched, looked: Looked) -> Looked:
            log = LookLog.load(pages[one.clock.asset])
            return replace(
                looked, past=replace(one.past, log=log), looks=looked.looks + len(log) - len(one.past.log)
            )

        return [whole(one, looked) if one.abridged else looked for one, looked in some]

    def _read_abridged(
        self, db: Connection, run: Sequence[Moved], changed: list[LookPage]
    ) -> dict[str, Watched]:
        """Of the assets whose abridged pasts still serve."""
        wanted = {one.clock.asset: one for one in run if one.cut and one.cut.bygone is None}
        found, basis = {}, self.basis
        for asset, stored, latest in looks.abridged(db, wanted if self.recipe else ()):
            clock, state, cut = astuple(wanted[asset])
            past = load_abridged(stored[len(basis) :]) if stored.startswith(basis) else None
            if past and past.settled == settled(state.looks) and state.last_look < past.until:
                page = load_page(latest)
                if cut.times:
                    page = page if page.extend(cut.looks) else LookLog.of((page, cut.looks)).packed()
                    changed.append(latest_page(asset, state.looks, state.last_look, page))
                log = replace(LookLog.of((past.page, page)), left_out=np.frombuffer(past.left_out))
                known = AssetPast(clock.name, state.fixed, log, past.visits)
                found[asset] = Watched(clock, state, cut, known, (), [], abridged=True)
        return found

    def _read_whole(
        self,
        db: Connection,
        some: Sequence[Moved],
        ordered: Mapping[str, list[StoredOrder]],
        span: float,
        changed: list[LookPage],
    ) -> dict[str, Watched]:
        pages = looks.recent(db, [one.clock.asset for one in some], span)
        # The latest looks join the page before them, however long ago that ended.
        settling = (one.clock.asset for one in some if _settles(one))
        pages |= looks.recent(db, [asset for asset in settling if len(pages[asset]) == 1], inf)
        found, abridged = {}, []
        for one in some:
            clock, state, cut, asset = one.clock, one.state, one.cut, one.clock.asset
            log = LookLog.load(pages[asset], *([cut.looks] if cut else []))
            if cut and (cut.times or cut.bygone):
                rewritten = len(LookLog.load(pages[asset][-1:])) + len(cut.times)
                if cut.bygone:
                    after = len(log) - int(log.times.searchsorted(cut.bygone.times[0]))
                    rewritten, log = max(rewritten, after) + len(cut.bygone), LookLog.join([cut.bygone, log])
                    log = log.take(np.argsort(log.times, kind="stable").tolist())
                    _join_again(ordered[asset], cut.bygone, self.pace.horizon)
                changed += changed_pages(asset, log, state.looks, state.looks - rewritten)
            visits = visits_of([stored.order for stored in ordered[asset]], self.texts, self.names)
            past = AssetPast(clock.name, state.fixed, log, visits)
            found[asset] = watched = Watched(clock, state, cut, past, ordered[asset], [])
            if short := self._abridged(watched):
                abridged.append((asset, changed[-1][1], self.basis + pack(short)))
        looks.forget_abridged(db, [one.clock.asset for one in some if one.cut and one.cut.bygone])
        looks.store_abridged(db, abridged)
        return found

    def _abridged(self, one: Watched) -> AbridgedPast | None:
        """None where the next look will need all of the past, as it does to join an order."""
        recipe, joined = self.recipe, all(stored.final for stored in one.orders)
        if recipe and recipe.horizon == self.pace.horizon and one.cut and one.cut.times and joined:
            return abridge(recipe, self.pace, one.past.log, one.past.visits, one.state.looks)
        return None

    def _span(self, one: Moved, ordered: Sequence[StoredOrder]) -> float:
        """How far back from its last look the past can bear on a summary or an order."""
        times = [stored.order.opened for stored in ordered if not stored.final]
        if one.cut and one.cut.bygone:
            times.append(one.cut.bygone.times.item(0))
        return self.pace.memory + max(
            (one.clock.last_look or 0.0) - min(times, default=inf) + self.pace.horizon, 0
        )


def digest_of(content: object) -> bytes:
    packed = msgspec.msgpack.encode(content, enc_hook=lambda array: array.tobytes())
    return blake2b(packed, digest_size=16).digest()


def _settles(one: Moved) -> bool:
    """Whether its new looks overflow the page of its latest, and there is a page before that."""
    new = len(one.cut.times) + len(one.cut.bygone or ()) if one.cut else 0
    return 0 < settled(one.state.looks - new) < settled(one.state.looks)


def _runs(some: Sequence[Moved]) -> Iterator[list[Moved]]:
    """Each has few enough readings to be held in memory, and few enough names of them to make one batch."""
    run, readings, names = list[Moved](), 0, set[str]()
    for one in some:
        sent = one.cut.names if one.cut else (one.state.readings or "").split(BETWEEN_NAMES)
        its_names = (*sent, *one.state.labels, *one.state.fixed)
        names.update(its_names)
        if run and (readings > _READINGS_AT_ONCE or len(names) > MOST_NAMES):
            yield run
            run, readings, names = [], 0, set(its_names)
        run.append(one)
        readings += len(sent) + 1
    if run:
        yield run


def _join_again(ordered: Sequence[StoredOrder], bygone: LookLog, horizon: float) -> None:
    """The orders that had no looks before them may have some now."""
    for stored in ordered:
        if (
            stored.joining == "unjoined"
            and bygone.times[0] < stored.order.opened <= bygone.times[-1] + horizon
        ):
            stored.final = False
