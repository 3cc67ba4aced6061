"""How training took each column."""

from collections.abc import Mapping, Sequence

from rich.console import RenderableType

from fleetdx.cli.display.terminal import grid

KEEP_HINT = "--keep NAME learns from a column that is set aside, and --ignore NAME sets another aside."
_NAMES_LISTED = 8


def columns_table(columns: Mapping[str, str]) -> RenderableType:
    """Every column that is not learned from is named. Of the others, a few of each kind are."""
    by_note: dict[str, list[str]] = {}
    for name, note in columns.items():
        by_note.setdefault(note, []).append(name)
    rows = [(note, ", ".join(names) if is_unusual(note) else some(names)) for note, names in by_note.items()]
    rows.sort(key=lambda row: is_unusual(row[0]))
    hint = KEEP_HINT if any(map(is_unusual, by_note)) else None
    return grid(["read as", "columns"], rows, title="Columns", caption=hint)


def is_unusual(note: str) -> bool:
    """Whether training decided for itself not to learn from a column that has values."""
    decided = "set aside" in note or "taken as" in note
    return decided and not note.endswith(("as asked", "always blank"))


def some(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_LISTED
    return ", ".join(names[:_NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")
