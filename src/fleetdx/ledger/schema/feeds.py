"""The ledger's tables for raw feeds. `asset` is the key of an asset's main name, and times are the data's."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, Table, Text

from fleetdx.ledger.schema.base import Name, metadata, partial_index

# At most one row: the horizon and the lateness, in seconds.
feed_pace = Table(
    "feed_pace",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("horizon", Double, nullable=False),
    Column("lateness", Double, nullable=False),
    Column("edition", Integer, nullable=False),  # counts the changes to these and to the assets' names
)

# Each asset's clock. Every change to an asset locks this row first.
assets = Table(
    "assets",
    metadata,
    Column("asset", Name, primary_key=True),
    Column("name", Text, nullable=False),
    Column("last_look", Double),
    Column("prompt", Double),  # of the first waiting signal that calls for a look
    Column("latest", Double),  # the latest two times among the signals from then on
    Column("runner_up", Double),
    Column("wake_at", Double),  # by the wall clock: when to stop waiting for more signals
    Column("judged_at", Double),  # the last look that a model judged
    Column("chances", LargeBinary),  # MessagePack: the faults that were at all likely then
    partial_index("assets_by_waking", "wake_at", where="wake_at IS NOT NULL"),
    sqlite_with_rowid=False,
)

asset_states = Table(
    "asset_states",
    metadata,
    Column("asset", Name, primary_key=True),
    Column("state", LargeBinary, nullable=False),
)

# An asset's other names, such as its VIN.
asset_aliases = Table(
    "asset_aliases",
    metadata,
    Column("alias", Name, primary_key=True),
    Column("asset", Name, nullable=False),
    sqlite_with_rowid=False,
)

# The signals that wait for their asset's next look, which deletes them.
waiting_signals = Table(
    "waiting_signals",
    metadata,
    Column("asset", Name, nullable=False),
    Column("signals", LargeBinary, nullable=False),
    Index("waiting_signals_by_asset", "asset"),
)

# An asset's looks, a page of them a row.
looks = Table(
    "looks",
    metadata,
    Column("asset", Name, primary_key=True),
    Column("page", Integer, primary_key=True, autoincrement=False),
    Column("last_time", Double, nullable=False),
    Column("log", LargeBinary, nullable=False),
    Index("looks_by_time", "asset", "last_time"),
)

# What an asset's next few looks need of its looks and its orders. Any row may be deleted.
abridged_pasts = Table(
    "abridged_pasts",
    metadata,
    Column("asset", Name, primary_key=True),
    Column("page", Integer, nullable=False),  # of the looks that come after it
    Column("past", LargeBinary, nullable=False),
)

# What a feed's case stands for: a run of looks with something to show.
troubles = Table(
    "troubles",
    metadata,
    Column("case_id", Name, primary_key=True),
    Column("asset", Name, nullable=False),
    Column("started", Double, nullable=False),
    Column("last_sign", Double, nullable=False),
    Column("escalated_at", Double),
    Column("critical", Boolean, nullable=False),
    Column("named", LargeBinary, nullable=False),  # JSON: when each fault's repair was ordered
    Index("troubles_by_asset", "asset", "last_sign"),
)

# What people have said that an order's text, or a pattern of them, means.
order_texts = Table(
    "order_texts",
    metadata,
    Column("digest", BigInteger, primary_key=True, autoincrement=False),
    Column("text", Text, nullable=False),
    Column("faults", Text),  # empty is nothing found, and null is routine work
)

# The numbers behind a vendor's ids for codes: Geotab's Diagnostic and FailureMode records.
vendor_definitions = Table(
    "vendor_definitions",
    metadata,
    Column("id", Name, primary_key=True),
    Column("record", LargeBinary, nullable=False),  # JSON
)

UNFORESEEN = "joining = 'unforeseen'"

orders = Table(
    "orders",
    metadata,
    Column("order_id", Name, primary_key=True),
    Column("asset", Name, nullable=False),
    Column("opened", Double, nullable=False),
    Column("content", LargeBinary, nullable=False),  # JSON
    Column("joining", Text, nullable=False),  # how far it is joined to a case
    Column("case_id", Name),
    Column("revision", Integer),  # the one that it judges
    Column("faults", Text),  # what it was taken to confirm
    Column("after_code", Boolean, nullable=False),  # a new code came in the horizon before it
    Column("final", Boolean, nullable=False),  # its asset's looks have reached its opening
    Index("orders_by_asset", "asset", "opened"),
    Index("orders_by_opening", "opened"),
    partial_index("unforeseen_orders", "opened", "order_id", where=UNFORESEEN),
)
