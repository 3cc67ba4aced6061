"""Print figures as Markdown tables, a row at a time, and keep them for `--record`."""

from collections.abc import Callable, Iterable, Sequence
from math import isfinite
from numbers import Integral, Real
from statistics import median
from typing import ClassVar

Summary = Callable[[Sequence[float]], float]


class Table:
    """The title names the table in docs/figures.md, so it says what is measured and holds no result."""

    printed: ClassVar[list["Table"]] = []

    def __init__(self, title: str, *headings: str) -> None:
        self.title = title
        self.rows: list[tuple] = []
        self.lines: list[str] = []
        self._widths = [max(len(heading), 14 if at == 0 else 9) for at, heading in enumerate(headings)]
        Table.printed.append(self)
        print(f"\n{title}\n")
        self._print(headings)
        self._print("-" * width for width in self._widths)

    def add(self, *cells: object) -> None:
        self.rows.append(cells)
        self._print(map(spell, cells))

    def close(
        self,
        label: str = "geometric mean",
        last: int = 1,
        mean: Summary | None = None,
        worst: Summary | None = None,
    ) -> None:
        """Sum up each of the `last` columns with its median and its worst case.

        `worst` is `min` where more is better, and `max` where less is. Without it, both ends are given.
        A `mean` adds a row under the `label`. Cells that are not numbers are passed over.
        """
        if len(self.rows) < 2:
            return
        summaries = {label: mean} if mean else {}
        summaries |= {"median": median} | ({"worst": worst} if worst else {"lowest": min, "highest": max})
        first = len(self._widths) - last
        columns = [
            [row[at] for row in self.rows if isinstance(row[at], Real)] for at in range(first, first + last)
        ]
        for name, summary in summaries.items():
            self._print([name, *[""] * (first - 1), *(spell(summary(c)) if c else "" for c in columns)])

    def _print(self, cells: Iterable[str]) -> None:
        padded = (c.replace("|", r"\|").ljust(w) for c, w in zip(cells, self._widths, strict=True))
        self.lines.append(f"| {' | '.join(padded)} |")
        print(self.lines[-1], flush=True)


def spell(cell: object) -> str:
    """A count in full, and any other number to three significant digits."""
    if isinstance(cell, bool) or not isinstance(cell, Real) or not isfinite(cell):
        return str(cell)
    if isinstance(cell, Integral):
        return f"{cell:,}"
    rounded = float(f"{cell:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 or not rounded else f"{rounded:#.3g}"
