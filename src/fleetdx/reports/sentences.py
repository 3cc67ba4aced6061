"""Each fault's main rows, as sentences that a mechanic can read."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from fleetdx.domain.names import spell_number
from fleetdx.engine.readings.event import Event, spell_terms
from fleetdx.engine.tables.table import Cell, Table

_HEAVIEST = 5  # of a fault's rows in each table are tried
_NAMED = 3  # of the flags that must be off
_CLEAR = 0.35  # how far a cell must be from an even chance, at full relevance, to be worth saying
_RowCells = tuple[tuple[int, Cell], ...]


class Rule(NamedTuple):
    """A row in words, with its `share` of the fault's weight and its `purity` among equal rows."""

    signs: dict[str, str]  # by reading
    absent: list[str]
    share: float
    purity: float
    exact: bool  # no cell is fuzzy, so the words say all that the row does

    @property
    def merit(self) -> float:
        """Heavy, right and short."""
        return (
            self.share
            * self.purity**4
            / (2 + sum(1 + sign.count("*") for sign in self.signs) + len(self.absent) / 10)
        )

    def __str__(self) -> str:
        conditions = [f"{reading} is {state}" for reading, state in self.signs.items() if state != "present"]
        if present := [reading for reading, state in self.signs.items() if state == "present"]:
            conditions.insert(0, f"{_listed(present, 'and')} {'are' if present[1:] else 'is'} present")
        if self.absent:
            named, more = self.absent[:_NAMED], len(self.absent) - _NAMED
            conditions.append(f"there is no {_listed([*named, f'{more} more'] if more > 0 else named, 'or')}")
        right = "" if self.purity > 0.995 else f"; right for {self.purity:.0%} of such cases"
        opening = "When" if self.exact else "Typically"
        return f"{opening} {_listed(conditions, 'and')} ({self.share:.0%} of its cases{right})."


def sentences(tables: Iterable[Table], least_weight: float = 0, most: int = 3) -> dict[str, list[str]]:
    """For each fault, its best rows among all the tables.

    Learned tables give a `least_weight`, up to which a row is chance. Their fuzzy rows only make sense
    together, so those are used only where there are no others.

    >>> from fleetdx.engine.tables.table import Row
    >>> events = [Event("oil_kpa", "<=", 140.0), Event("oil_kpa", "<=", 90.0), Event("smoke")]
    >>> row = Row(("oil_pump",), 9, {0: Cell(1), 1: Cell(0), 2: Cell(0)})
    >>> sentences([Table(events, [row])])["oil_pump"]
    ['When oil_kpa is between 90 and 140, and there is no smoke (100% of its cases).']
    """
    rules: dict[str, list[Rule]] = defaultdict(list)
    for table in tables:
        for fault, rule in _rules(table, least_weight):
            rules[fault].append(rule)
    exact = {
        fault: found
        for fault, of_fault in rules.items()
        if (found := [rule for rule in of_fault if rule.exact])
    }
    return {
        fault: _unlike(of_fault, most)
        for fault, of_fault in (exact if least_weight and exact else rules).items()
    }


def _rules(table: Table, least_weight: float) -> Iterator[tuple[str, Rule]]:
    by_fault: dict[str, Counter[_RowCells]] = defaultdict(Counter)
    alike: dict[_RowCells, float] = defaultdict(float)
    for row in table.rows:
        alike[cells := tuple(row.cells.items())] += row.weight
        for fault in row.faults:
            by_fault[fault][cells] += row.weight  # type: ignore[assignment]
    for fault, weights in by_fault.items():
        for cells, weight in weights.most_common(_HEAVIEST):
            signs, absent = _conditions(table.events, cells)
            if weight > least_weight and (signs or absent):
                exact = all(cell in (Cell(0), Cell(1)) for _, cell in cells)
                yield fault, Rule(signs, absent, weight / weights.total(), weight / alike[cells], exact)


def _unlike(rules: list[Rule], most: int) -> list[str]:
    """The best rules, without one that asks about every reading that a better one does."""
    kept: list[Rule] = []
    for rule in sorted(rules, key=lambda rule: -rule.merit):
        if len(kept) < most and not any(
            {*(k.signs or k.absent)} <= {*(rule.signs or rule.absent)} for k in kept
        ):
            kept.append(rule)
    return list(map(str, kept))


def _conditions(events: Sequence[Event], cells: _RowCells) -> tuple[dict[str, str], list[str]]:
    by_reading: dict[str, dict[Event, bool]] = defaultdict(dict)
    for at, (confidence, relevance) in cells:
        if abs(confidence - 0.5) * relevance >= _CLEAR:
            less = spell_terms(tuple((-factor, name) for factor, name in events[at].terms))
            by_reading[events[at].reading + less][events[at]] = confidence > 0.5
    absent = [reading for reading, answers in by_reading.items() if answers.get(Event(reading)) is False]
    return {
        reading: _state(answers) for reading, answers in by_reading.items() if reading not in absent
    }, absent


def _state(answers: dict[Event, bool]) -> str:
    """What one reading's answers say together."""

    def values(test: str, holds: bool) -> list[Any]:
        return [event.value for event, answer in answers.items() if event.test == test and answer == holds]

    if values("blank", True):
        return "blank"
    if values("plain", True):
        return "present"
    if labels := values("=", True):
        return _listed(labels, "or")
    if labels := values("=", False):
        return f"not {_listed(labels, 'or')}"
    over, up_to = sorted(values("<=", False))[-1:], sorted(values("<=", True))[:1]
    word = "between" if over and up_to else "over" if over else "at most" if up_to else "not blank"
    return f"{word} {' and '.join(map(spell_number, over + up_to))}".strip()


def _listed(items: Sequence[str], joiner: str) -> str:
    """
    >>> _listed(["a", "b"], "or"), _listed(["a", "b", "c"], "or")
    ('a or b', 'a, b, or c')
    """
    comma = "," * (len(items) > 2 or any(" and " in item for item in items))
    return f"{', '.join(items[:-1])}{comma} {joiner} {items[-1]}" if len(items) > 1 else "".join(items)
