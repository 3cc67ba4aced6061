"""Finding the operating conditions: the readings that explain others, and that faults leave alone."""

import re
from collections.abc import Sequence

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, Ints
from fleetdx.engine.model.usual import NUMBER, OperatingConditions
from fleetdx.engine.readings.reading import Reading
from fleetdx.evaluation.difference import by_chance
from fleetdx.training.tuning import ROUNDING, Healthy, Work

# Of two numbers that only follow each other, the cases hardly tell which leads. Its name may.
_TYPICAL = re.compile(r"load|rpm|speed|duty|throttle|demand|setpoint|ambient|outdoor|outside", re.IGNORECASE)


def find_conditions(
    readings: Sequence[Reading], values: Floats, healthy: Flags, outcomes: Ints, barred: Flags
) -> OperatingConditions:
    """Forward selection by likelihood, in a model where an outcome may shift any number but no condition.

    `values` is cases by readings, without outliers, and `barred` is by reading.
    """
    sources, labels = _columns(readings, values[healthy])
    columns = as_columns(values, sources, labels)
    centres, scales = np.nanmean(columns[healthy], axis=0), np.nanstd(columns[healthy], axis=0)
    levels = (columns - centres) / scales
    rows = np.concatenate([evenly(np.flatnonzero(some), Work.step_cases) for some in (healthy, ~healthy)])
    typical = np.array([bool(_TYPICAL.search(readings[at].name)) for at in sources.tolist()], bool)
    search = _Search(levels[rows], healthy[rows], outcomes[rows], labels == NUMBER, typical)
    candidates = ~barred[sources] & (np.isnan(levels[healthy]).mean(axis=0) < 0.5)
    # A sensor that blends two conditions may explain most alone. The second choice is then a true condition.
    worth, chosen = search.forward(candidates.copy(), [])
    if len(chosen) > 1:
        worth, chosen = max((worth, chosen), search.forward(candidates.copy(), chosen[1:2]))
    seen = levels[healthy][:, chosen]
    spans = np.column_stack([np.nanmin(seen, axis=0), np.nanmax(seen, axis=0)])
    return OperatingConditions(sources[chosen], labels[chosen], centres[chosen], scales[chosen], spans)


class _Search:
    """`levels` is cases by columns, in standard deviations of the healthy cases."""

    def __init__(
        self, levels: Floats, healthy: Flags, outcomes: Ints, is_number: Flags, typical: Flags
    ) -> None:
        self._chance = 2 * by_chance(levels.shape[1])  # as chi squared
        self._head_starts = self._chance * typical
        self.levels, self._healthy, self._is_number = levels, healthy, is_number
        self._members = (outcomes == np.unique(outcomes)[:, None]).astype(np.float64)

    def forward(self, candidates: Flags, first: list[int]) -> tuple[float, list[int]]:
        """The worth of the conditions that it chooses, and those. It tries `first` before any other."""
        total, chosen, left = 0.0, list[int](), self.levels
        for step in range(2 * Healthy.conditions):  # a step may reject its whole shortlist
            listed = first if first and not step else self.shortlist(left, candidates)
            tried = {at: self.residuals([*chosen, at]) for at in listed}
            worths = {at: self.worth(at, left, after, len(chosen)) for at, after in tried.items()}
            if (best := max(worths, key=worths.__getitem__, default=None)) is None:
                break
            candidates[[at for at, worth in worths.items() if worth <= 0 or at == best]] = False
            if worths[best] > 0:
                total, chosen, left = total + worths[best], [*chosen, best], tried[best]
            if worths[best] == 0 or len(chosen) == Healthy.conditions:
                break
        return total, chosen

    def shortlist(self, left: Floats, candidates: Flags) -> list[int]:
        """The candidates whose residuals correlate most with those of the numbers."""
        known, filled = (
            (~np.isnan(left[self._healthy])).astype(np.float64),
            np.nan_to_num(left[self._healthy]),
        )
        squares = (filled**2).T @ known + ROUNDING
        explained = (
            np.minimum((filled.T @ filled) ** 2 / (squares * squares.T), 1 - ROUNDING) * self._is_number
        )
        np.fill_diagonal(explained, 0)
        gains = -np.log1p(-explained * (explained > Healthy.explains / 2)).sum(axis=1) * candidates
        return [int(at) for at in np.argsort(-gains, kind="stable")[: Healthy.shortlist] if gains[at] > 0]

    def residuals(self, chosen: list[int]) -> Floats:
        """What a quadratic fit to the healthy cases leaves. It is unknown where a chosen column is."""
        given = np.column_stack([self.levels[:, chosen], np.ones(len(self.levels))])
        first, second = np.triu_indices(len(chosen) + 1)
        terms = given[:, first] * given[:, second]
        taught = self._healthy & ~np.isnan(given).any(axis=1)
        some, targets = terms[taught], self.levels[taught]
        solver = np.linalg.solve(some.T @ some + ROUNDING * len(terms) * np.eye(len(first)), some.T)
        slopes, blank = solver @ np.nan_to_num(targets), np.isnan(targets)
        for _ in range(
            4 * blank.any()
        ):  # each brings the blank cells nearer to the fit, until they do not count
            slopes = solver @ np.where(blank, some @ slopes, targets)
        left: Floats = self.levels - terms @ slopes
        return left

    def worth(self, at: int, before: Floats, after: Floats, count: int) -> float:
        """The variance that one more condition explains, less how far its mean differs between outcomes.

        It is 0 if it explains nothing. A sensor that a fault moves would spread that fault's shift to the
        numbers that follow it, so a column that makes more shifts than it takes away is worth less than 0.
        """
        known = ~np.isnan(after)
        both = np.where(known, np.array([before, after]), 0)
        cases = known[self._healthy].sum(axis=0)
        variances = (both[:, self._healthy] ** 2).sum(axis=1) / np.maximum(cases, 1) + ROUNDING
        terms = (count + 2) * (count + 3) // 2
        ratios = np.log(variances[0] / variances[1])
        gains = np.maximum(cases - terms, 0) * ratios - 2 * (count + 2)  # Akaike's price of the new terms
        follows = self._is_number & (ratios > Healthy.explains) & (gains > self._chance)
        follows[at] = False
        if not follows.any():
            return 0.0
        # Outcomes by columns: each mean, in standard errors of what was left before.
        shifts = np.abs(self._members @ both) / np.sqrt(np.maximum(self._members @ known, 1) * variances[0])
        growth = (shifts[1] - shifts[0])[:, follows]
        if np.sign(growth[growth**2 > self._chance]).sum() > 0:
            return -1.0
        loss = self._is_number[at] * (shifts[0, :, at] ** 2 - 1).sum()
        return float(gains[follows].sum() - loss + self._head_starts[at])


def evenly(rows: Ints, most: int) -> Ints:
    """At most so many of the rows, spread over them all."""
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(np.int64)]


def as_columns(values: Floats, sources: Ints, labels: Ints) -> Floats:
    """Cases by columns: a number as it is, and a label as 1 or 0."""
    cells = values[:, sources]
    return np.where((labels == NUMBER) | np.isnan(cells), cells, cells == labels)


def _columns(readings: Sequence[Reading], healthy: Floats) -> tuple[Ints, Ints]:
    """Each number that varies, and then each common value of a label or flag: its reading, and its label."""
    numbers, others = [], []
    for at, reading in enumerate(readings):
        cells = healthy[~np.isnan(healthy[:, at]), at]
        if reading.kind == "number":
            numbers += [(at, NUMBER)] if len(cells) and cells.std() > 0 else []
        elif reading.kind != "code":
            seen, counts = np.unique(cells, return_counts=True)
            common = np.minimum(counts, len(cells) - counts) > Healthy.common * len(cells)
            others += [(at, int(label)) for label in seen[common]]
    sources, labels = np.array([*numbers, *others][: Work.columns], np.int64).reshape(-1, 2).T
    return sources, labels
