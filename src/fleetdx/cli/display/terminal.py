"""What every command's display shares. Users' text stays text: no markup, and no control character."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from fleetdx.domain.wording import money, prices_note

__all__ = ["console", "grid", "money", "plain", "prices_note", "show"]


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def show(parts: Iterable[RenderableType]) -> None:
    console().print(Group(*parts))


def plain(text: object, style: str = "") -> Text:
    r"""
    >>> print(plain("[red]a\x1b[2J\nb"))
    [red]a\x1b[2J\nb
    """
    return Text("".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text)), style)


def grid(
    headings: Sequence[str],
    rows: Iterable[Sequence[str | Text]],
    *,
    title: str | None = None,
    caption: str | None = None,
) -> RenderableType:
    """A table of cells. A heading that starts with `>` heads a column of figures, aligned to the right."""
    table = Table(
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
        show_edge=False,
    )
    for heading in headings:
        figures = heading.startswith(">")
        table.add_column(
            plain(heading.removeprefix(">")), justify="right" if figures else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    above, below = [plain(title, "bold")] if title else [], [plain(caption, "dim")] if caption else []
    return Group(*above, table, *below, "")
