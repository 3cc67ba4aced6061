"""Whether a table is a list of assets, telemetry, codes or work orders."""

from fleetdx.formats.drafting import vocabulary as words
from fleetdx.formats.drafting.roles import RoleGuesses
from fleetdx.formats.drafting.samples import SampledColumn
from fleetdx.formats.drafting.signal_keys import FMI, SPN, is_no_reading, long_columns

KINDS = ("assets", "telemetry", "codes", "orders")
_OF_ORDERS = words.WORKSHOP | words.BREAKDOWN - {"un", "non", "not", "road", "cm"} | words.UPKEEP
_IN_ORDERS = _OF_ORDERS | words.COST | words.FAULT - {"fault"}
_OF_ASSETS = frozenset({"make", "model", "year", "manufactur*", "purchas*", "built", "commission*"})


def kind_of(roles: RoleGuesses, asset: SampledColumn | None) -> tuple[str, str] | None:
    """The kind and the reason for it, or None if the signs are even. `asset` is no longer free."""
    table = roles.table
    if not any(column.has_times for column in table.columns):
        once = asset and asset.variety > 0.8
        return ("assets", "it has a row for each asset, and no times") if once else None
    if all(roles.where(lambda c: c.says(part) and c.has_numbers) for part in (SPN, FMI)):  # noqa: B023
        return "codes", "it has an SPN and an FMI"
    if long_columns(roles):
        return "telemetry", "each row has a reading's name and value"
    columns = roles.where(lambda c: not is_no_reading(c))
    labels = [column for column in columns if column.has_labels]
    not_measured = words.COST | words.ORDER | words.CODE | words.NUMBER | words.WORKSHOP
    measured = [c for c in columns if c.has_numbers and not c.says_only(not_measured)]
    signs = {
        "assets": 2 * bool(asset and asset.variety == 1)
        * (table.names_say(words.ASSET) + len(roles.where(lambda c: c.says(_OF_ASSETS)))),
        "telemetry": 2 * len(measured) * (len(measured) > len(labels)) / max(len(columns), 1)
        + min(len(measured) - len(labels), 8) / 2,
        "codes": 3 * any(c.has_codes and c.filled > 0.8 and not c.has_prose for c in labels)
        + 2 * table.names_say(words.SURELY_CODES)
        + 2 * bool(roles.where(lambda c: c.says_only(words.CODE) and c.says(words.CODE - {"fault"}))),
        "orders": 2 * table.names_say(_OF_ORDERS)
        + len(roles.where(lambda c: c.says(_IN_ORDERS) and (c not in measured or c.says(words.COST))))
        + 0.5 * any(column.has_prose for column in table.columns),
    }  # fmt: skip
    (second, _), (best, kind) = sorted((score, kind) for kind, score in signs.items())[-2:]
    return (kind, _REASONS[kind]) if best >= 1 and best - second >= 0.5 else None


_REASONS = {
    "assets": "it has a row for each asset",
    "telemetry": "its rows are times with measurements",
    "codes": "its rows are times with a code",
    "orders": "its name or its columns speak of workshop jobs",
}
