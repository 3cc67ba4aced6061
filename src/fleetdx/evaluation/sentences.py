"""Each fault's main rows, as sentences that a mechanic can read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from heapq import nlargest
from typing import Any, NamedTuple

from fleetdx.bayes.table import Cell, Event, Row, Table
from fleetdx.names import Faults, spell_faults, spell_number

_HEAVIEST = 5  # of an outcome's rows in each table are tried
_NAMED = 3  # of the flags that must be off
_CLEAR = 0.35  # how far a cell must be from an even chance, at full relevance, to be worth saying


class Rule(NamedTuple):
    """A row in words, with its `share` of the outcome's weight and its `purity` among equal rows."""

    signs: list[str]
    absent: list[str]
    share: float
    purity: float

    @property
    def merit(self) -> float:
        """Heavy, right and short."""
        return self.share * self.purity**4 / (2 + len(self.signs) + len(self.absent) / 10)

    def __str__(self) -> str:
        named, more = self.absent[:_NAMED], len(self.absent) - _NAMED
        off = _listed([*named, f"{more} more"] if more > 0 else named, "or")
        conditions = _listed([*self.signs, *[f"there is no {off}"] * bool(off)], "and")
        right = "" if self.purity > 0.995 else f"; right in {self.purity:.0%} of such cases"
        return f"When {conditions} ({self.share:.0%} of its cases{right})."


def sentences(tables: Iterable[Table], most: int = 3) -> dict[str, list[str]]:
    """For each outcome but `ok`, its best rows among all the tables.

    >>> events = [Event("oil_kpa", "<=", 140.0), Event("oil_kpa", "<=", 90.0), Event("smoke")]
    >>> row = Row(("oil_pump",), 9, {0: Cell(1), 1: Cell(0), 2: Cell(0)})
    >>> sentences([Table(events, [row])])["oil_pump"]
    ['When oil_kpa is over 90 and at most 140 and there is no smoke (100% of its cases).']
    """
    rules: dict[Faults, list[Rule]] = defaultdict(list)
    for table in tables:
        for outcome, rule in _rules(table):
            rules[outcome].append(rule)
    return {spell_faults(outcome): _unlike(rules[outcome], most) for outcome in sorted(rules)}


def _rules(table: Table) -> Iterator[tuple[Faults, Rule]]:
    by_outcome: dict[Faults, list[Row]] = defaultdict(list)
    alike: dict[object, float] = defaultdict(float)
    for row in table.rows:
        by_outcome[row.faults].append(row)
        alike[tuple(row.cells.items())] += row.weight
    for outcome, rows in by_outcome.items():
        total = sum(row.weight for row in rows)
        for row in nlargest(_HEAVIEST, rows, key=lambda row: row.weight):
            signs, absent = _conditions(table.events, row.cells)
            if outcome and row.weight and (signs or absent):
                yield (
                    outcome,
                    Rule(signs, absent, row.weight / total, row.weight / alike[tuple(row.cells.items())]),
                )


def _unlike(rules: list[Rule], most: int) -> list[str]:
    """The best rules, without one that only adds to the signs of a better one."""
    kept: list[Rule] = []
    for rule in sorted(rules, key=lambda rule: -rule.merit):
        if len(kept) < most and not any({*better.signs} <= {*rule.signs} for better in kept):
            kept.append(rule)
    return list(map(str, kept))


def _conditions(events: Sequence[Event], cells: dict[int, Cell]) -> tuple[list[str], list[str]]:
    by_reading: dict[str, dict[Event, bool]] = defaultdict(dict)
    for at, (confidence, relevance) in cells.items():
        if abs(confidence - 0.5) * relevance >= _CLEAR:
            by_reading[events[at].reading][events[at]] = confidence > 0.5
    signs, absent = [], []
    for reading, answers in by_reading.items():
        if answers.get(Event(reading)) is False:
            absent.append(reading)
        else:
            signs.append(f"{reading} is {_state(answers)}")
    return signs, absent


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
    bounds = (("over", max, values("<=", False)), ("at most", min, values("<=", True)))
    return (
        " and ".join(f"{word} {spell_number(pick(cuts))}" for word, pick, cuts in bounds if cuts)
        or "not blank"
    )


def _listed(items: Sequence[str], joiner: str) -> str:
    return f"{', '.join(items[:-1])} {joiner} {items[-1]}" if len(items) > 1 else "".join(items)
