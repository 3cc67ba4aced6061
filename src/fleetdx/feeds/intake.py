"""The one way in for signals and orders, from files, HTTP and Kafka alike.

1. Keep the signals waiting, and move the clocks of the assets for which they prompt a look.
2. Where an asset's signals are all in past a prompt, cut them into looks and judge those.
3. Join the orders that the looks have reached.

It is all one transaction, which also leaves the diagnoses in the outbox. A signal or an order that comes
again changes nothing, so delivery is at least once and the effect is once.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from math import inf

from msgspec.structs import astuple, replace

from fleetdx.accounting.transaction import Transaction
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Diagnosis, encode
from fleetdx.domain.names import folded
from fleetdx.domain.signals import Asset, Order, SignalBatch, decode_order
from fleetdx.engine.model.looks import LookRecipe
from fleetdx.engine.model.order_texts import LearnedTexts, Meaning
from fleetdx.feeds import watched
from fleetdx.feeds.clocks import Arrivals, Clocks
from fleetdx.feeds.joining import Joiner
from fleetdx.feeds.looks import cutting, summaries
from fleetdx.feeds.looks.cutting import Cutter, Overdue
from fleetdx.feeds.looks.pace import KEPT_LOOKS, TOGETHER, Pace
from fleetdx.feeds.looks.state import load_state
from fleetdx.feeds.looks.traffic import Traffic
from fleetdx.feeds.pasts import Pasts, digest_of
from fleetdx.feeds.texts.meanings import OrderTextReader
from fleetdx.feeds.texts.words import digest
from fleetdx.feeds.verdicts import LookJudge
from fleetdx.ledger import faults
from fleetdx.ledger.feed import assets, looks, order_texts, orders, troubles
from fleetdx.ledger.feed.assets import AssetClock
from fleetdx.ledger.feed.orders import StoredOrder
from fleetdx.monitoring.metrics import Metrics
from fleetdx.pipeline.results import Result, results_of
from fleetdx.pipeline.revisions import Reviser
from fleetdx.rebuilds.model_cache import ModelCache

_ASSETS_AT_ONCE, _BYTES_AT_ONCE = 1000, 2_000_000  # bound the signals that are cut at a time


class FeedIntake:
    """Synchronous and thread-safe.

    `patience` is how many seconds a look waits for an asset that has gone silent.
    """

    def __init__(self, reviser: Reviser, models: ModelCache, metrics: Metrics, patience: float) -> None:
        self._reviser, self._transactions = reviser, reviser.recorder.transactions
        self._models, self._metrics, self._patience = models, metrics, patience
        self._clocks, self._warm = Clocks(patience), False
        self._digested: tuple[LookRecipe | None, bytes] = None, b""

    def signals(self, messages: Sequence[bytes | None]) -> list[Result]:
        """For each message, in order, `{"asset": ...}` once it is stored."""
        with self._metrics.batch("signal"):
            return self._take_messages(messages) if messages else []

    def orders(self, messages: Sequence[bytes | None]) -> list[Result]:
        """For each message, in order, `{"order_id": ...}` once it is stored."""

        def store(sent: list[tuple[bytes, Order]]) -> list[Result]:
            self.load_orders([order for _, order in sent], join=True)
            return [Result(None, encode({"order_id": order.order_id})) for _, order in sent]

        decode = partial(decode_order, now=self._transactions.clock())
        return results_of("order", messages, decode, store, self._metrics)

    def orders_read_ahead(self, messages: Sequence[bytes | None]) -> None:
        """Store the good ones. Whoever they were sent to answers for them all."""
        sent = []
        for message in messages:
            with suppress(InputError):
                sent.append(decode_order(message, self._transactions.clock()))
        if sent:
            self.load_orders(sent, join=True)

    def load_assets(self, listed: Sequence[Asset]) -> None:
        """Store the list of units: main names, aliases, and the readings that do not change."""

        def store(transaction: Transaction) -> None:
            db, units = transaction.db, {folded(unit.name): unit for unit in listed}
            clocks = assets.lock(db, {asset: unit.name for asset, unit in units.items()})
            for asset, clock in clocks.items():
                clock.name = units[asset].name
            assets.store_clocks(db, clocks.values())
            aliases = {folded(alias): asset for asset, unit in units.items() for alias in unit.aliases}
            assets.add_aliases(db, {alias: asset for alias, asset in aliases.items() if alias not in units})
            assets.set_pace(db, *astuple(watched.pace_of(db)))
            stored = assets.states(db, units)
            states = {asset: load_state(stored.get(asset)) for asset in units}
            for asset, state in states.items():
                state.fixed = units[asset].readings
            assets.store_states(db, {asset: watched.pack(state) for asset, state in states.items()})

        self._transactions.run(store)

    def load_orders(self, sent: Sequence[Order], *, join: bool = False) -> int:
        """Returns how many were new or changed.

        Without `join`, they wait for the signals that follow them.
        """
        self._await_model()
        changed = self._transactions.run(partial(self._store_orders, sent=sent, join=join))
        self._metrics.ordered(changed)
        return changed

    def map_texts(self, mapped: Mapping[str, Meaning], forgotten: Sequence[str] = ()) -> int:
        """Store what people say that texts mean, and join again the orders that it changes.

        Returns how many.
        """

        def store(transaction: Transaction) -> int:
            db = transaction.db
            before = order_texts.every(db)
            order_texts.store(db, {digest(text): (text, meaning) for text, meaning in mapped.items()})
            order_texts.forget(db, list(map(digest, forgotten)))
            if (after := order_texts.every(db)) == before:
                return 0
            faults.register(db, [fault for meaning in mapped.values() for fault in meaning or ()])
            was, now = (OrderTextReader(one, LearnedTexts()).read for one in (before, after))
            changed = [o for o in orders.with_only_a_text(db) if o.text and was(o.text) != now(o.text)]
            transaction.books.history_changed()
            return self._store_orders(transaction, changed, join=True, anew=True)

        self._await_model()
        return self._transactions.run(store)

    def load_signals(self, batch: SignalBatch, *, verdicts: bool) -> None:
        """Take a run of a file's signals. Without `verdicts` they only become the assets' past."""
        names = {name for samples in batch.samples for name in samples.assets}
        names.update(signal.asset for signal in batch.signals)
        with self._transactions.ledger.read() as db:
            keys = assets.keys_of(db, sorted(names, reverse=True))
        traffic, name_of = Traffic.of(batch, keys.__getitem__), {asset: name for name, asset in keys.items()}
        for group in _groups({asset: traffic.size(asset) for asset in (*traffic.numbers, *traffic.events)}):
            self._move_on({asset: name_of[asset] for asset in group}, traffic, None, verdicts)

    def finish(self, *, verdicts: bool) -> None:
        """The files are at their end: make the looks, and join the orders, that wait for more signals."""
        for _ in self._wake(inf, Overdue(doubt_leaps=False), verdicts):
            pass

    def wake(self) -> Iterator[None]:
        """The same, a step at a time, for the assets that have been silent for `patience`."""
        return self._wake(self._transactions.clock(), Overdue(doubt_leaps=True), verdicts=True)

    def prune(self, idle_troubles: float | None) -> Iterator[None]:
        """Drop the oldest looks, and the troubles that came to nothing over `idle_troubles` seconds ago."""
        with self._transactions.ledger.read() as db:
            every = iter(assets.looked_at(db))
        while some := list(islice(every, _ASSETS_AT_ONCE)):
            self._transactions.ledger.transact(partial(looks.prune, wanted=some, span=KEPT_LOOKS))
            if idle_troubles:
                self._transactions.ledger.transact(partial(troubles.prune, wanted=some, span=idle_troubles))
            yield

    def _wake(self, due_by: float, overdue: Overdue, verdicts: bool) -> Iterator[None]:
        after = ""
        while True:
            with self._transactions.ledger.read() as db:
                names = assets.to_wake(db, due_by, after, _ASSETS_AT_ONCE)
            if not names:
                return
            self._move_on(names, Traffic(), overdue, verdicts, due_by)
            after = max(names)
            yield

    def _move_on(
        self,
        names: Mapping[str, str],
        traffic: Traffic,
        overdue: Overdue | None,
        verdicts: bool,
        due_by: float = inf,
    ) -> None:
        def work(transaction: Transaction) -> list[Diagnosis]:
            clocks = assets.lock(transaction.db, names)
            if overdue:  # a signal may have come since they were listed
                clocks = {a: c for a, c in clocks.items() if c.wake_at is not None and c.wake_at <= due_by}
            for clock in clocks.values():
                clock.wake_at = None if overdue else transaction.now + self._patience
            return self._look(transaction, self._judge(transaction), clocks, traffic, overdue, verdicts)

        cutting.warm_up()
        if verdicts:
            self._await_model()
        self._metrics.diagnosed(self._transactions.run(work))

    def _look(
        self,
        transaction: Transaction,
        judge: LookJudge,
        clocks: Mapping[str, AssetClock],
        traffic: Traffic,
        overdue: Overdue | None,
        verdicts: bool,
    ) -> list[Diagnosis]:
        """Steps 2 and 3, for locked assets."""
        db, now, diagnoses = transaction.db, transaction.now, []
        moved = watched.as_stored(db, clocks)
        watched.take_signals(db, moved, traffic, Cutter(judge.pace, now, overdue), verdicts)
        for held in judge.pasts.read(db, moved):
            diagnoses += judge.judge(transaction, held) if verdicts else []
            Joiner(transaction, judge).join(held, impatient=bool(overdue))
        if any(one.cut and (one.cut.bygone or (one.cut.present and not verdicts)) for one in moved):
            transaction.books.history_changed()
        for clock in clocks.values() if overdue else ():
            if clock.prompt is not None and clock.prompt + TOGETHER > now:
                clock.wake_at = clock.prompt + TOGETHER + self._patience
        assets.store_clocks(db, clocks.values())
        return diagnoses

    def _take_messages(self, messages: Sequence[bytes | None]) -> list[Result]:
        def work(transaction: Transaction) -> tuple[Arrivals, Pace, list[Diagnosis]]:
            db, pace = transaction.db, watched.pace_of(transaction.db)
            arrivals = self._clocks.take(db, messages, pace, transaction.now)
            clocks, traffic, due, diagnoses = arrivals.clocks, arrivals.traffic, arrivals.due, []
            assets.store_clocks(db, [clocks[asset] for asset in arrivals.moved - due])
            assets.keep_waiting(db, traffic.rows(but=due))
            if due:
                judge = self._judge(transaction)
                for group in _groups({asset: traffic.size(asset) for asset in due}):
                    some = {asset: clocks[asset] for asset in group}
                    diagnoses += self._look(transaction, judge, some, traffic, None, True)
            return arrivals, pace, diagnoses

        cutting.warm_up()
        self._await_model()
        arrivals, pace, diagnoses = self._transactions.run(work)
        self._clocks.remember(arrivals, pace)
        self._metrics.signalled(len(messages) - len(arrivals.errors), arrivals.late)
        self._metrics.rejected("signal", arrivals.errors)
        self._metrics.diagnosed(diagnoses)
        return arrivals.answers

    def _store_orders(
        self, transaction: Transaction, sent: Sequence[Order], join: bool, anew: bool = False
    ) -> int:
        db, latest = transaction.db, {order.order_id: order for order in sent}
        keys = assets.keys_of(db, dict.fromkeys(order.asset for order in reversed(sent)))
        names = {stored.asset: stored.order.asset for stored in orders.with_ids(db, latest).values()}
        clocks = assets.lock(db, names | {asset: name for name, asset in keys.items()})
        before = orders.with_ids(db, latest)
        changed = [
            StoredOrder(order, keys[order.asset])
            for order_id, order in latest.items()
            if anew or order_id not in before or _corrects(order, keys[order.asset], before[order_id])
        ]
        if not changed:
            return 0
        orders.store(db, changed)
        transaction.books.history_changed()
        replaced = [before[s.order.order_id] for s in changed if s.order.order_id in before]
        clocks = {
            stored.asset: clocks[stored.asset] for stored in changed + replaced if stored.asset in clocks
        }
        looks.forget_abridged(db, {stored.asset for stored in changed + replaced})
        for clock in clocks.values():  # the case that an order is for may be about to arrive
            clock.wake_at = clock.wake_at or transaction.now + self._patience
        assets.store_clocks(db, clocks.values())
        judge, left = self._judge(transaction), defaultdict[str, list[str]](list)
        for stored in replaced:
            left[stored.asset] += filter(None, [stored.case_id])
        moved = watched.as_stored(db, {a: clocks[a] for a in sorted(clocks) if join or left[a]})
        for held in judge.pasts.read(db, moved):
            for waiting in (False, True):  # an asset with a look in the making is joined once that is made
                some = [one for one in held if (one.clock.prompt is not None or not join) == waiting]
                Joiner(transaction, judge).join(
                    some, impatient=not waiting, left=[case for one in some for case in left[one.clock.asset]]
                )
        return len(changed)

    def _await_model(self) -> None:
        """May be slow, so it is never called in a transaction."""
        self._models.await_first()
        recipe = diagnoser.model.looks if (diagnoser := self._models.current) else None
        if recipe and not self._warm:
            summaries.warm_up(recipe)
            self._warm = True

    def _judge(self, transaction: Transaction) -> LookJudge:
        db, names = transaction.db, faults.every(transaction.db)
        diagnoser = self._models.under(names)
        recipe = diagnoser.model.looks if diagnoser else None
        if (digested := self._digested)[0] is not recipe:
            digested = self._digested = recipe, digest_of(recipe)
        pasts = Pasts.of(watched.pace_of(db), names, order_texts.every(db), *digested)
        return LookJudge(self._reviser, diagnoser, pasts)


def _corrects(order: Order, asset: str, stored: StoredOrder) -> bool:
    """The message that an order is open may come again after the one that closed it, and reopens nothing."""
    old = stored.order
    if (
        order.closed is None
        and old.closed is not None
        and not order.withdrawn
        and (order.opened, asset) == (old.opened, stored.asset)
    ):
        return False
    return replace(order, asset=old.asset) != old or asset != stored.asset


def _groups(sizes: Mapping[str, int]) -> Iterator[list[str]]:
    """The assets in order, a few at a time."""
    group: list[str] = []
    size = 0
    for asset in sorted(sizes):
        group.append(asset)
        size += sizes[asset]
        if len(group) >= _ASSETS_AT_ONCE or size >= _BYTES_AT_ONCE:
            yield group
            group, size = [], 0
    if group:
        yield group
