"""Which column names the asset, by its header and by the ids that it shares with the other files."""

from collections.abc import Sequence

from fleetdx.domain.units import is_unit
from fleetdx.formats.drafting import vocabulary as words
from fleetdx.formats.drafting.samples import SampledColumn, SampledTable

_OTHER_ROLES = words.FAULT | words.KIND | words.COST | words.STATE | words.PLACE_OR_PERSON | words.ORDER
_OTHER_ROLES |= words.SURELY_CODES | {"spn", "fmi", "model", "make", "year", "age", "sensor", "signal", "pid"}
ENOUGH = 1.0  # the least score of an asset's column


def could_name_assets(column: SampledColumn) -> bool:
    if not column.name or not column.counts or column.has_times or column.has_clock_times:
        return False
    if column.says_only(words.ASSET):
        return not (column.has_labels and column.mostly(is_unit, 0.5) and column.says(frozenset({"unit"})))
    if column.says(_OTHER_ROLES) or column.has_codes or column.has_prose or column.has_flags:
        return False
    return column.has_labels or column.has_whole_numbers


def shared(ids: set[str], others: set[str]) -> float:
    """From 0 to 1. One set within another counts, but not of small numbers, which any count would match."""
    common = ids & others
    small_numbers = all(len(name) < 4 and name.isdigit() for name in common)
    return len(common) / max((max if small_numbers else min)(len(ids), len(others)), 1)


def is_known(column: SampledColumn, ids: set[str]) -> bool:
    """Whether it shares more of these ids than chance would."""
    return shared(column.ids, ids) > 0.3


def asset_scores(tables: Sequence[SampledTable]) -> dict[SampledColumn, float]:
    """A header that names an asset is worth 2, and a full match in every other file as much."""
    candidates = {table: list(filter(could_name_assets, table.columns)) for table in tables}
    scores = {}
    for table, columns in candidates.items():
        for column in columns:
            matches = [
                max((_match(column, other) for other in others), default=0)
                for other_table, others in candidates.items()
                if other_table is not table
            ]
            match = max(matches) + sum(matches) / len(matches) if matches else 0
            scores[column] = (_worded(column) + match) * column.filled
    return scores


def _worded(column: SampledColumn) -> float:
    if column.says_only(words.ASSET) or column.has_vins:
        return 2
    return 1 if column.says(words.ASSET) and column.says(words.NUMBER) else 0


def _match(column: SampledColumn, other: SampledColumn) -> float:
    """Two measurements in whole numbers also share values, so numbers need a header that suggests ids."""
    named = any(one.says_only(words.ASSET | words.NUMBER) for one in (column, other))
    return shared(column.ids, other.ids) if named or column.has_labels or column.mostly(_is_long) else 0


def _is_long(cell: str) -> bool:
    return len(cell) > 5


def name_each_other(column: SampledColumn, other: SampledColumn) -> bool:
    """Whether each value of one always goes with the same value of the other."""
    pairs = {pair for pair in zip(column.cells, other.cells, strict=True) if all(pair)}
    return len(pairs) == len({one for one, _ in pairs}) == len({two for _, two in pairs}) > 1
