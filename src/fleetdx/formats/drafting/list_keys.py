"""The keys of a list of assets."""

from fleetdx.formats.drafting import vocabulary as words
from fleetdx.formats.drafting.asset_columns import could_name_assets, is_known
from fleetdx.formats.drafting.draft import some_of
from fleetdx.formats.drafting.roles import RoleGuesses
from fleetdx.formats.drafting.samples import SampledColumn
from fleetdx.formats.drafting.signal_keys import is_no_reading

_NEARLY_ALL = 0.95
_STATUS = frozenset({"status", "active", "current", "last", "latest", "odometer", "mileage", "hours"})


def list_keys(
    roles: RoleGuesses, likeliest: SampledColumn | None, known: set[str], in_orders: set[str]
) -> set[str]:
    """Returns all the names in it. The main one is the workshop's, since people read it."""
    unique = roles.where(lambda c: c.variety > _NEARLY_ALL and could_name_assets(c))
    names = [c for c in unique if c is likeliest or _is_stamped(c) or is_known(c, known)]
    main = max(
        names + [c for c in unique if c.says_only(words.ASSET)],
        key=lambda c: (c.filled > _NEARLY_ALL, not _is_stamped(c), is_known(c, in_orders)),
        default=likeliest,
    )
    main = roles.give("asset", main) or roles.ask_for("asset", "Which column names the asset?", roles.free)
    if aliases := [column for column in names if column is not main]:
        used = [column.name for column in aliases if column.ids & known]
        reason = f"other files name the assets by {some_of(used)}" if used else "other names of an asset"
        roles.draft.set("aliases", [column.name for column in aliases], reason)
    if ignored := roles.where(lambda c: c not in aliases and (is_no_reading(c) or c.says(_STATUS))):
        reason = "ids, dates, people and what holds only today are not readings"
        roles.draft.set("ignore", [column.name for column in ignored], reason)
    return {name for column in [main, *aliases] if column for name in column.ids}


def _is_stamped(column: SampledColumn) -> bool:
    return column.has_vins or column.says_only(words.VIN)
