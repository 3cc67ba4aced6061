"""Print figures as Markdown tables, a row at a time."""

from collections.abc import Iterable
from statistics import geometric_mean


class Table:
    def __init__(self, title: str, *headings: str) -> None:
        self._widths = [max(len(heading), 14 if at == 0 else 9) for at, heading in enumerate(headings)]
        self.rows: list[tuple] = []
        print(f"\n{title}\n")
        self._print(headings)
        self._print("-" * width for width in self._widths)

    def add(self, *cells: object) -> None:
        self.rows.append(cells)
        self._print(map(_spell, cells))

    def close(self, label: str = "geometric mean", last: int = 1, mean=geometric_mean) -> None:
        """A last row with the mean of each of the `last` columns."""
        if len(self.rows) > 1:
            columns = list(zip(*self.rows, strict=True))[len(self._widths) - last :]
            self.add(label, *[""] * (len(self._widths) - last - 1), *(float(mean(c)) for c in columns))

    def _print(self, cells: Iterable[str]) -> None:
        print("|", " | ".join(c.ljust(w) for c, w in zip(cells, self._widths, strict=True)), "|", flush=True)


def _spell(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if cell >= 100 else f"{cell:.1f}" if cell >= 10 else f"{cell:.3f}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)
