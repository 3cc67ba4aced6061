"""Minimised rows: randomised decision trees, which keep only the events that tell a case from the others."""

import math

import numpy as np

from fleetdx.bayes.compiled import Array, compiled
from fleetdx.bayes.forest import NODE, Forest
from fleetdx.bayes.readings import UNKNOWN
from fleetdx.training.sample import Sample

_TRIED = 0.2  # of the readings, at each split
_MOST_CASES = 40_000  # a larger history gives each tree a sample of its own
_BLANK = 255  # the unknown bin, in a byte


def minimised(
    sample: Sample, trees: int, rng: np.random.Generator, tried_share=_TRIED, cuts=0, least=1, blanks=0.5
) -> Forest:
    columns = np.ascontiguousarray(np.minimum(sample.bins, _BLANK).astype(np.uint8).T)
    varied = np.flatnonzero(columns.min(axis=1) < columns.max(axis=1))
    labelled = np.array([1 if r.kind == "label" else 2 * r.is_yes_no for r in sample.readings])
    tried = max(math.ceil(tried_share * len(varied)), math.ceil(math.sqrt(len(varied))))
    forests = []
    for tree in range(trees):
        cases, weights = _cases(sample, rng)
        size = 2 * len(cases)
        nodes, spans = np.zeros(size, NODE), np.empty((size, 2), np.int64)
        data = columns, sample.outcomes, weights, labelled, sample.telling_blanks & (tree < blanks * trees)
        size = _grow(
            *data,
            len(sample.named),
            varied.copy(),
            tried,
            cuts,
            least,
            rng.integers(2**31),
            cases,
            nodes,
            spans,
        )
        forests.append(_tree(nodes[:size], spans[:size], sample.outcomes[cases], weights[cases]))
    return Forest.join(forests)


def _cases(sample: Sample, rng: np.random.Generator) -> tuple[Array, Array]:
    """Every case, or in a large history a sample that thins the common outcomes first."""
    counts = np.bincount(sample.outcomes)
    most = np.arange(counts.max(), 0, -max(counts.max() // 1000, 1))
    fitting = np.minimum(counts, most[:, None]).sum(axis=1) <= _MOST_CASES
    kept = np.minimum(most[fitting.argmax() if fitting.any() else -1] / np.maximum(counts, 1), 1)[
        sample.outcomes
    ]
    return np.flatnonzero(rng.random(len(kept)) < kept), sample.weights / kept


def _tree(nodes: Array, spans: Array, outcomes: Array, weights: Array) -> Forest:
    """A row for each outcome in each leaf. `spans` gives each node's cases."""
    leaves = np.flatnonzero(nodes["child"] == 0)
    leaves = leaves[np.argsort(spans[leaves, 0])]
    width = int(outcomes.max()) + 1
    cells, rows = np.unique(
        np.repeat(leaves, np.diff(spans[leaves])[:, 0]) * width + outcomes, return_inverse=True
    )
    first_row = np.searchsorted(cells // width, np.arange(len(nodes) + 1))
    return Forest(
        np.zeros(1, np.uint32), nodes, first_row, np.bincount(rows, weights), (cells % width).astype("i4")
    )


@compiled
def _xlogx(x: float) -> float:
    return float(x * np.log(x)) if x > 1e-9 else 0.0


@compiled
def _best_split(
    counts: Array,
    totals: Array,
    used: Array,
    kinds: int,
    is_label: bool,
    cuts: int,
    least: float,
    rest: Array,
) -> tuple[float, int, int]:
    """The gain in entropy and the bins of one reading's best event. `counts` is bins by the node's outcomes."""
    whole, before = 0.0, 0.0
    for kind in range(kinds):
        known = 0.0
        for actual in used:
            known += counts[actual, kind]
        rest[0, kind], rest[1, kind] = known, 0.0
        whole, before = whole + known, before - _xlogx(known)
    before += _xlogx(whole)
    best, low, high = 0.0, 0, 0
    weight = 0.0
    choices = len(used) if is_label else len(used) - 1
    picked = np.random.randint(choices) if cuts else 0
    for at in range(choices):
        if is_label:
            weight = 0.0
        weight += totals[used[at]]
        for kind in range(kinds):
            rest[1, kind] = counts[used[at], kind] + (0.0 if is_label else rest[1, kind])
        if weight < least or whole - weight < least:
            continue
        if cuts and at != picked and np.random.random() * choices >= cuts - 1:
            continue
        after = _xlogx(weight) + _xlogx(whole - weight)
        for kind in range(kinds):
            after -= _xlogx(rest[1, kind]) + _xlogx(rest[0, kind] - rest[1, kind])
        if before - after > best or best == 0:
            best = max(before - after, 1e-12)
            low, high = (used[at], used[at]) if is_label else (0, (used[at] + used[at + 1] - 1) // 2)
    return best, low, high


@compiled
def _grow(
    columns: Array,
    outcomes: Array,
    weights: Array,
    labelled: Array,
    telling_blanks: Array,
    outcome_count: int,
    readings: Array,
    tried: int,
    cuts: int,
    least: float,
    seed: int,
    cases: Array,
    nodes: Array,
    spans: Array,
) -> int:
    """Split until each leaf is of one outcome, or its cases cannot be told apart. Returns the node count."""
    np.random.seed(seed)
    counts, totals = np.zeros((_BLANK + 1, outcome_count)), np.zeros(_BLANK + 1)
    local, rest = np.empty(outcome_count, np.int64), np.empty((2, outcome_count))
    kinds_of, own_weights = np.empty(len(cases), np.int64), np.empty(len(cases))
    used = np.empty(_BLANK + 1, np.int64)
    least = least * 1e-6 if least <= 1 else least - 0.5
    spans[0, 0], spans[0, 1] = 0, len(cases)
    node, size = -1, 1
    while (node := node + 1) < size:
        first, end, kinds = spans[node, 0], spans[node, 1], 0
        local[:] = -1
        for at in range(first, end):
            if local[outcomes[cases[at]]] < 0:
                local[outcomes[cases[at]]] = kinds
                kinds += 1
            kinds_of[at], own_weights[at] = local[outcomes[cases[at]]], weights[cases[at]]
        if kinds < 2:
            continue
        best, chosen, low, high, useful = 0.0, -1, 0, 0, 0
        for turn in range(len(readings)):
            if useful >= tried:
                break
            other = np.random.randint(turn, len(readings))
            readings[turn], readings[other] = readings[other], readings[turn]
            reading = readings[turn]
            column, lowest, highest = columns[reading], _BLANK, 0
            for at in range(first, end):
                actual = column[cases[at]]
                counts[actual, kinds_of[at]] += own_weights[at]
                totals[actual] += own_weights[at]
                lowest, highest = min(lowest, actual), max(highest, actual)
            count = 0
            for actual in range(lowest, min(highest + 1, _BLANK)):
                used[count] = actual
                count += totals[actual] > 0
            useful += count > 1 or best > 0
            if count > 1:
                gain, a, b = _best_split(
                    counts, totals, used[:count], kinds, labelled[reading] == 1, cuts, least, rest
                )
                if gain > best:
                    best, chosen, low, high = gain, reading, a, b
                    if labelled[reading] == 2:
                        low, high = 1, 1
            if telling_blanks[reading] and count and totals[_BLANK] > 0:
                for at in range(1, count):
                    totals[used[0]] += totals[used[at]]
                    for kind in range(kinds):
                        counts[used[0], kind] += counts[used[at], kind]
                used[count], used[count - 1], used[0] = _BLANK, used[0], used[count - 1]
                gain, _, _ = _best_split(
                    counts, totals, used[count - 1 : count + 1], kinds, False, 0, least, rest
                )
                if gain > best:
                    best, chosen, low, high = gain, reading, _BLANK, _BLANK
            used[count] = _BLANK
            for actual in used[: count + 1]:
                totals[actual] = 0.0
                for kind in range(kinds):
                    counts[actual, kind] = 0.0
        if chosen < 0:
            continue
        column, yes, known = columns[chosen], 0, 0
        for at in range(first, end):
            known += column[cases[at]] != _BLANK or low == _BLANK
            yes += low <= column[cases[at]] <= high
        middle = first
        for at in range(first, end):  # a case that does not know the reading goes either way, by chance
            actual = column[cases[at]]
            if np.random.random() * known < yes if actual == _BLANK != low else low <= actual <= high:
                cases[middle], cases[at] = cases[at], cases[middle]
                middle += 1
        nodes[node]["child"], nodes[node]["reading"] = size, chosen
        nodes[node]["low"], nodes[node]["high"] = (UNKNOWN, UNKNOWN) if low == _BLANK else (low, high)
        spans[size, 0], spans[size, 1], spans[size + 1, 0], spans[size + 1, 1] = first, middle, middle, end
        size += 2
    return size
