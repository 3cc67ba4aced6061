"""Assets: their names, their clocks, their states, and the signals that wait for a look."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import starmap

from msgspec import Struct
from msgspec.structs import astuple
from sqlalchemy import Connection, delete, func, select, update

from fleetdx.domain.names import folded
from fleetdx.ledger.schema.feeds import (
    abridged_pasts,
    asset_aliases,
    asset_states,
    assets,
    feed_pace,
    looks,
    orders,
    troubles,
    waiting_signals,
)
from fleetdx.ledger.sql import arrays, bulk
from fleetdx.ledger.sql.bulk import among

_WANTED = bulk.texts("assets")
_ALIASES = select(asset_aliases).where(among(asset_aliases.c.alias, _WANTED))
_CLOCKS = select(assets).where(among(assets.c.asset, _WANTED))
_LOCKING = _CLOCKS.order_by(assets.c.asset).with_for_update()
_STATES = select(asset_states).where(among(asset_states.c.asset, _WANTED))
_TAKING = (
    delete(waiting_signals)
    .where(among(waiting_signals.c.asset, _WANTED))
    .returning(*waiting_signals.c["asset", "signals"])
)


class AssetClock(Struct, gc=False):
    """A row of `assets`."""

    asset: str
    name: str
    last_look: float | None = None
    prompt: float | None = None
    latest: float | None = None
    runner_up: float | None = None
    wake_at: float | None = None
    judged_at: float | None = None
    chances: bytes | None = None


def stored_pace(db: Connection) -> tuple[float, float] | None:
    """The horizon and the lateness, once somebody has set them."""
    row = db.execute(select(feed_pace)).first()
    return row and (row.horizon, row.lateness)


def set_pace(db: Connection, horizon: float, lateness: float) -> None:
    """Also makes a new edition."""
    bulk.upsert(db, feed_pace, [(1, horizon, lateness, edition(db) + 1)])


def edition(db: Connection) -> int:
    """Changes with the pace and the assets' names, so that a process knows to forget what it knew."""
    return db.scalar(select(feed_pace.c.edition)) or 0


def keys_of(db: Connection, names: Iterable[str]) -> dict[str, str]:
    """For each of these names or aliases, the key of the asset that it means."""
    keys = {name: folded(name) for name in names}
    aliased: dict[str, str] = dict(arrays.fetch(db, _ALIASES, keys.values()))
    return {name: aliased.get(spelled, spelled) for name, spelled in keys.items()} if aliased else keys


def spellings(db: Connection, name: str) -> set[str]:
    """What the cases of the asset with this name or alias may call it."""
    return {name, *(clock.name for clock in clocks(db, keys_of(db, [name]).values()).values())}


def add_aliases(db: Connection, aliases: Mapping[str, str]) -> None:
    """By alias, the asset's key. What came under an alias moves to its asset, if that has no looks yet."""
    bulk.upsert(db, asset_aliases, sorted(aliases.items()))
    strays = clocks(db, aliases)
    mains = clocks(db, [aliases[alias] for alias in strays])
    for alias, stray in strays.items():
        main = mains[asset := aliases[alias]]
        if main.last_look is None:
            db.execute(delete(asset_states).where(asset_states.c.asset == asset))
            for table in (asset_states, waiting_signals, looks, troubles):
                db.execute(update(table).where(table.c.asset == alias).values(asset=asset))
            mains[asset] = AssetClock(asset, main.name, *astuple(stray)[2:])
            store_clocks(db, [mains[asset]])
            db.execute(delete(assets).where(assets.c.asset == alias))
        db.execute(delete(abridged_pasts).where(abridged_pasts.c.asset.in_([alias, asset])))
        db.execute(update(orders).where(orders.c.asset == alias).values(asset=asset))


def clocks(db: Connection, wanted: Collection[str]) -> dict[str, AssetClock]:
    return {c.asset: c for c in starmap(AssetClock, arrays.fetch(db, _CLOCKS, wanted))}


def lock(db: Connection, names: Mapping[str, str]) -> dict[str, AssetClock]:
    """The clocks of these keys. A new asset is made, with its name."""
    found = lock_known(db, names)
    return found | add(db, {asset: name for asset, name in names.items() if asset not in found})


def lock_known(db: Connection, wanted: Collection[str]) -> dict[str, AssetClock]:
    return {c.asset: c for c in starmap(AssetClock, arrays.fetch(db, _LOCKING, wanted))}


def add(db: Connection, names: Mapping[str, str]) -> dict[str, AssetClock]:
    """`RaceError` if another process adds one of them too."""
    new = {asset: AssetClock(asset, names[asset]) for asset in sorted(names)}
    bulk.insert(db, assets, list(map(astuple, new.values())))
    return new


def count(db: Connection) -> int:
    return db.scalar(select(func.count()).select_from(assets)) or 0


def store_clocks(db: Connection, changed: Iterable[AssetClock]) -> None:
    arrays.upsert(db, assets, list(map(astuple, changed)))


def to_wake(db: Connection, now: float, after: str, limit: int) -> dict[str, str]:
    """The names of the next assets, by key, that have waited long enough for more signals."""
    query = select(*assets.c["asset", "name"]).where(assets.c.wake_at.is_not(None), assets.c.wake_at <= now)
    rows = db.execute(query.where(assets.c.asset > after).order_by(assets.c.asset).limit(limit))
    return dict(rows.all())


def looked_at(db: Connection) -> dict[str, str]:
    """The name of every asset that has had a look, by its key."""
    query = select(*assets.c["asset", "name"]).where(assets.c.last_look.is_not(None))
    return dict(db.execute(query.order_by(assets.c.asset)).all())


def has_looks(db: Connection) -> bool:
    return db.scalar(select(looks.c.asset).limit(1)) is not None


def last_look(db: Connection) -> float | None:
    """The time that half of the assets have reached, which no wrong clock can move."""
    known = assets.c.last_look.is_not(None)
    half = (db.scalar(select(func.count()).where(known)) or 0) // 2
    time: float | None = db.scalar(
        select(assets.c.last_look).where(known).order_by(assets.c.last_look).offset(half).limit(1)
    )
    return time


def states(db: Connection, wanted: Collection[str]) -> dict[str, bytes]:
    return dict(arrays.fetch(db, _STATES, wanted))


def store_states(db: Connection, changed: Mapping[str, bytes]) -> None:
    arrays.upsert(db, asset_states, list(changed.items()))


def keep_waiting(db: Connection, rows: Sequence[tuple[str, bytes | bytearray]]) -> None:
    """Each row has an asset, and some of its signals."""
    bulk.insert(db, waiting_signals, rows)


def take_waiting(db: Connection, wanted: Collection[str]) -> Sequence[tuple[str, bytes]]:
    """Remove and return the rows of locked assets."""
    return arrays.fetch(db, _TAKING, wanted)
