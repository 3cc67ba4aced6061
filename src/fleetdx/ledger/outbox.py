"""Messages that are stored with the change that raised them, and stay until they are delivered."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Literal, NamedTuple

import msgspec
from sqlalchemy import Connection, bindparam, delete, exists, func, insert, or_, select, update

from fleetdx.ledger import escalations, faults, jobs
from fleetdx.ledger.schema.operation import channels, outbox
from fleetdx.ledger.sql import bulk
from fleetdx.ledger.sql.database import Ledger

Channel = Literal["escalations", "diagnoses", "resolutions", "webhook"]
Message = tuple[str, bytes]  # a case's id, and JSON
Announcement = tuple[Channel, list[str]]  # the task of telling a channel of these cases' escalations

TOPICS: tuple[Channel, ...] = ("escalations", "diagnoses", "resolutions")  # the channels of Kafka
BRIEFED: tuple[Channel, ...] = ("escalations", "webhook")  # the channels that tell of escalations
LEASE_SECONDS = 15  # after which another process may deliver what this one holds
_RENEW_SECONDS = 3600
_ABSENT_SECONDS = 3 * _RENEW_SECONDS
_DISCARDED_AT_ONCE = 200
_CHANNELS = select(channels.c.name)
_DUE = outbox.c.due_at <= bindparam("now")
_TAKABLE = (
    select(outbox)
    .where(outbox.c.channel == bindparam("channel"), or_(outbox.c.holder == bindparam("holder"), _DUE))
    .order_by(outbox.c.due_at)
    .limit(bindparam("limit"))
)


class Parcel(NamedTuple):
    id: int
    attempts: int
    messages: list[Message]
    failure: str | None = None  # of the last attempt


class Backlog(NamedTuple):
    """The parcels of a channel whose deliveries are failing, and why one of the latest attempts did."""

    parcels: int
    failure: str


class Outbox:
    """One process's use of the outbox. Delivery is at least once; one thread delivers each channel.

    A channel opens when a process first delivers it, and is then told of the escalations in the queue.
    From then on its messages are kept, whichever entrance raises them, until they are delivered.
    """

    def __init__(self, ledger: Ledger, clock: Callable[[], float]) -> None:
        self._ledger = ledger
        self._clock = clock
        self._holder = secrets.token_hex(8)
        self._subscribed: dict[Channel, float] = {}

    def subscribe(self, channel: Channel) -> None:
        """Say that this process delivers `channel`."""
        now = self._clock()
        if channel not in self._subscribed or now - self._subscribed[channel] > _RENEW_SECONDS:
            self._ledger.transact(partial(_keep_open, channel=channel, now=now))
            self._subscribed[channel] = now

    def channels(self, db: Connection) -> set[Channel]:
        """The channels for which messages are wanted."""
        return set(db.scalars(_CHANNELS))

    def post(self, db: Connection, channel: Channel, parcels: Sequence[Sequence[Message]]) -> None:
        """A parcel is delivered, or tried again, as a whole."""
        now = self._clock()
        held = (self._holder, now + LEASE_SECONDS) if channel in self._subscribed else (None, now)
        bulk.insert(db, outbox, [(channel, *held, 0, _packed(p), None) for p in parcels if p])

    @contextmanager
    def pending(self, channel: Channel, parcels: int = 64) -> Iterator[list[Message]]:
        """Messages to deliver now. They leave the outbox if the block ends without an exception."""
        taken = self.take(channel, parcels)
        yield [message for parcel in taken for message in parcel.messages]
        self.delivered(taken)

    def take(self, channel: Channel, limit: int) -> list[Parcel]:
        """The parcels that this process holds, and those that are due, which it then holds."""
        self.subscribe(channel)
        wanted = {"channel": channel, "holder": self._holder, "now": self._clock(), "limit": limit}
        with self._ledger.read() as db:
            rows = db.execute(_TAKABLE, wanted).all()
        if others := [row.id for row in rows if row.holder != self._holder]:
            claim = update(outbox).where(outbox.c.id.in_(others), _DUE).returning(outbox.c.id)
            claim = claim.values(holder=self._holder, due_at=self._clock() + LEASE_SECONDS)
            won = self._ledger.transact(lambda db: set(db.scalars(claim, {"now": wanted["now"]})))
            rows = [row for row in rows if row.holder == self._holder or row.id in won]
        return [Parcel(row.id, row.attempts, _unpacked(row.messages), row.failure) for row in rows]

    def delivered(self, parcels: Sequence[Parcel]) -> None:
        if parcels:
            done = delete(outbox).where(outbox.c.id.in_([parcel.id for parcel in parcels]))
            self._ledger.transact(lambda db: db.execute(done))

    def postpone(self, delays: Sequence[tuple[Parcel, float, str]]) -> None:
        """Let any process try each parcel again after its delay. The text says why it failed."""

        def postpone(db: Connection) -> None:
            for parcel, seconds, failure in delays:
                later = {"holder": None, "due_at": self._clock() + seconds, "attempts": parcel.attempts + 1}
                db.execute(update(outbox).where(outbox.c.id == parcel.id).values(**later, failure=failure))

        if delays:
            self._ledger.transact(postpone)

    def failing(self, channel: Channel) -> Backlog | None:
        """None unless a parcel that is still undelivered has failed."""
        of_channel = outbox.c.channel == channel
        failed = select(outbox.c.failure).where(of_channel, outbox.c.failure.is_not(None))
        with self._ledger.read() as db:
            if failure := db.scalar(failed.order_by(outbox.c.due_at.desc()).limit(1)):
                return Backlog(db.execute(select(func.count()).where(of_channel)).scalar_one(), failure)
        return None

    def waiting(self) -> dict[Channel, int]:
        """How many parcels each channel has. Each webhook call is a parcel."""
        query = select(outbox.c.channel, func.count().label("parcels")).group_by(outbox.c.channel)
        with self._ledger.read() as db:
            return {row.channel: row.parcels for row in db.execute(query)}

    def stuck(self) -> set[Channel]:
        """The channels with a parcel that has failed, or with parcels and no process to deliver them."""
        parcels = exists().where(outbox.c.channel == channels.c.name)
        unattended = parcels & (channels.c.seen_at < self._clock() - _ABSENT_SECONDS)
        with self._ledger.read() as db:
            return set(db.scalars(_CHANNELS.where(unattended | parcels.where(outbox.c.failure.is_not(None)))))

    def discard(self, channel: Channel) -> int:
        """Close a channel, until a process next delivers it. Returns the number of parcels given up."""

        def close(db: Connection) -> None:
            faults.take(db)
            db.execute(delete(channels).where(channels.c.name == channel))

        self._ledger.transact(close)
        some = select(outbox.c.id).where(outbox.c.channel == channel).limit(_DISCARDED_AT_ONCE)
        deleting = delete(outbox).where(outbox.c.id.in_(some))
        return sum(iter(lambda: self._ledger.transact(lambda db: db.execute(deleting).rowcount), 0))


def _keep_open(db: Connection, channel: Channel, now: float) -> None:
    if db.execute(update(channels).where(channels.c.name == channel).values(seen_at=now)).rowcount:
        return
    faults.take(db)  # so each escalation is either in the queue already, or raised in sight of the channel
    db.execute(insert(channels).values(name=channel, seen_at=now))
    if channel in BRIEFED and (queued := escalations.in_the_queue(db)):
        jobs.submit(db, "announcement", (msgspec.json.encode((channel, p)) for p in jobs.pages_of(queued)))


def _packed(messages: Sequence[Message]) -> str:
    """As text, which PostgreSQL sends as it is, while it spells bytes in hexadecimal."""
    case_ids, bodies = zip(*messages, strict=True)
    return b"\n".join([msgspec.json.encode(case_ids), *bodies]).decode()


def _unpacked(parcel: str) -> list[Message]:
    case_ids, *bodies = parcel.encode().split(b"\n")
    return list(zip(msgspec.json.decode(case_ids), bodies, strict=True))
