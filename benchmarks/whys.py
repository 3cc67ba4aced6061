"""Checks that what a model says of itself is true: its whys, and its exported tables.

`python -m benchmarks whys` checks the whys on simulated machines.
"""

import argparse
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from benchmarks.machines import MACHINES, Machine
from benchmarks.tables import Table
from fleetdx.domain.batch import Batch
from fleetdx.domain.messages import Case, Change, Why
from fleetdx.domain.names import as_number, key
from fleetdx.domain.values import as_flag
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.readings.event import Event
from fleetdx.engine.readings.evidence import Evidence
from fleetdx.engine.tables.table import Cell, Row
from fleetdx.engine.tables.table import Table as RowTable
from fleetdx.formats.table_text import parse_table, write_table
from fleetdx.training.train import train

MOST_CASES = 3000
EXPORTED_CASES = 20
FAR = 12  # times a sensor's noise
_SHOWN = "top line is moved", "and out of range", "ok rests on a sign", "far is named", "false novelty"
ONE_BOUND = re.compile(r"\w+ (<=|>) -?[\d.]+(e[+-]\d+)?|\w+ = \w+|\w+ is (not )?blank")


def on_machine(machine: Machine, diagnoser: Diagnoser, count: int, seed: int) -> dict[str, float]:
    """Shares of new cases. A sensor is pushed far on a side to which no fault moves it."""
    cases, faults = zip(*machine.cases(count, seed), strict=True)
    moved = {name for shifts in machine.faults.values() for name in shifts}
    marks = defaultdict(list)
    for found, real in zip(diagnoser.diagnose(cases), faults, strict=True):
        for change in (change for why in found.why.values() for change in why.changes):
            marks["event has one bound"].append(bool(ONE_BOUND.fullmatch(change.event)))
        for fault in set(found.faults) & set(real):
            top = _top(found.why[fault])
            shift = machine.faults[fault].get(top.reading, 0)
            marks["top line is moved"].append(bool(shift) and top.change > 0)
            out = (
                shift
                and top.usual
                and top.value is not None
                and (top.value - top.usual[shift > 0]) * shift > 0
            )
            marks["and out of range"].append(bool(out))
        if found.verdict == "ok":
            marks["ok rests on a sign"].append(_top(found.why["ok"]).reading in moved)
        if not real:
            marks["false novelty"].append(found.reason == "poor_fit" and bool(found.unexplained))
    healthy = [case for case, real in zip(cases, faults, strict=True) if not real][:100]
    for name, noise in machine.noises.items():
        side = -1 if any(shifts.get(name, 0) > 0 for shifts in machine.faults.values()) else 1
        if all(shifts.get(name, 0) * side <= 0 for shifts in machine.faults.values()):
            known = [case.readings for case in healthy if name in case.readings]
            for found in diagnoser.diagnose(
                [Case("c", r | {name: r[name] + side * FAR * noise}) for r in known]
            ):
                named = name in [entry.reading for entry in found.unexplained]
                marks["far is named"].append(found.verdict == "escalate" and named)
    return {name: float(np.mean(marks[name])) for name in sorted(marks)}


def _top(why: Why) -> Change:
    """A why without changes counts as a miss."""
    return why.changes[0] if why.changes else Change("", "", None, 0.0)


def faithful(diagnoser: Diagnoser, batch: Batch) -> list[bool]:
    """For each repair: does hiding its top supporting reading lower the probability more than hiding another?

    The other is drawn at random from the case's known readings that any of the model's tables asks about.
    """
    model, rng = diagnoser.model, np.random.default_rng(0)
    batch = batch.take(np.sort(rng.permutation(len(batch))[:MOST_CASES]))
    columns = {reading.name: at for at, reading in enumerate(model.readings)}
    used = np.zeros(len(columns), bool)
    used[[columns[n] for table in model.tables() for event in table.events for n in event.readings]] = True
    values, trials, unsupported = diagnoser.evidence(batch).values, [], 0
    for row, diagnosis in enumerate(diagnoser.diagnose(batch)):
        for fault in diagnosis.faults:
            top = next((columns[c.reading] for c in diagnosis.why[fault].changes if c.change > 0), None)
            others = [at for at in np.flatnonzero(used & ~np.isnan(values[row])).tolist() if at != top]
            if top is None:
                unsupported += 1
            elif others:
                trials.append((row, model.faults.index(fault), top, rng.choice(others)))
    rows, faults, tops, others = np.array(trials, int).reshape(-1, 4).T

    def without(readings: np.ndarray) -> np.ndarray:
        hidden, each = values[rows], np.arange(len(rows))
        hidden[each, readings] = np.nan
        return diagnoser.judge(Evidence.of_values(hidden)).probabilities[each, faults]

    return (without(tops) < without(others)).tolist() + [False] * unsupported


def export_error(diagnoser: Diagnoser, batch: Batch) -> float:
    """The largest gap between the engine and the plain formula, on three of the tables as text."""
    model, worst = diagnoser.model, 0.0
    batch = batch.take(np.random.default_rng(0).permutation(len(batch))[:EXPORTED_CASES])
    strangers = set().union(*diagnoser.evidence(batch).strangers.values())  # a trained model skips new labels
    for at in {0, model.table_count // 2, model.table_count - 1}:
        table = parse_table(write_table(model.table(at)), "the export")
        by_table = diagnoser.table_probabilities(diagnoser.evidence(batch), at)
        for case, figures in zip(batch.cases(), by_table, strict=True):
            learned = {name: v for name, v in case.readings.items() if f"{name} = {v}" not in strangers}
            plain = _formula(table, learned, model.options.cap)
            worst = max(worst, np.abs(figures - [plain.get(h, 0) for h in (*model.faults, "ok")]).max())
    return worst


def _formula(table: RowTable, readings: dict, cap: float) -> Counter:
    """Each hypothesis's probability, with nothing of the engine. Every reading is certain or unknown."""
    holds = [_holds(event, readings) for event in table.events]
    logs = []
    for row in table.rows:
        cells = _applied(table.events, row, holds)
        factors = [(1 - r) + r * (tc * (1 - cap) + (1 - tc) * cap) for tc, r in cells]
        logs.append(np.log([row.weight, *factors]).sum())
    weights, found = np.exp(logs - np.max(logs)), Counter()
    for row, share in zip(table.rows, weights / weights.sum(), strict=True):
        found.update(dict.fromkeys(row.faults or ["ok"], share))
    return found


def _applied(events: list[Event], row: Row, holds: list[bool | None]) -> Iterator[Cell]:
    """For each known event, the row's confidence in the case's answer. One reading's labels are one event."""
    labels = defaultdict(list)
    for at, (tc, r) in row.cells.items():
        if holds[at] is not None and events[at].test == "=":
            labels[events[at].reading].append((holds[at], tc, r))
        elif holds[at] is not None:
            yield Cell(tc if holds[at] else 1 - tc, r)
    for cells in labels.values():
        others = Cell(max(0, 1 - sum(tc for _, tc, _ in cells)), max(r for _, _, r in cells))
        yield next((Cell(tc, r) for matches, tc, r in cells if matches), others)


def _holds(event: Event, readings: dict) -> bool | None:
    value = readings.get(event.reading)
    if event.test == "blank":
        return value is None
    if None in map(readings.get, event.readings):
        return None
    for factor, name in event.terms:
        value -= factor * readings[name]
    if event.test == "=":
        return key(value) == key(event.value) if isinstance(value, str) else value == as_number(event.value)
    if event.test == "<=":
        return value <= event.value
    return (as_flag(value) if isinstance(value, str) else value) > 0.5


def main() -> None:
    parser = argparse.ArgumentParser(description=on_machine.__doc__)
    parser.add_argument("--cases", type=int, default=3000, help="to train on, and as many to check")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    table = Table("Shares of new cases of simulated machines", "machine", *_SHOWN)
    for name, machine in MACHINES.items():
        diagnoser = Diagnoser(train(machine.history(options.cases, options.seed)).model)
        shares = on_machine(machine, diagnoser, options.cases, options.seed + 1000)
        table.add(name, *(f"{shares[what]:.1%}" for what in _SHOWN))


if __name__ == "__main__":
    main()
