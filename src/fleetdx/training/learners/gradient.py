"""Fitted and linear rows: small flat tables whose cells are moved by gradient to tell the outcomes apart.

Trees look at a few readings each and cut them sharply. These look at every telling reading and vary
smoothly with it, so the two make different mistakes, and their blend makes fewer. Linear rows are a ridge
logistic regression. Fitted rows are a mixture of several for each outcome, and bend with each number.
"""

from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, Float32s, Int32s, Ints, UInt16s, compiled
from fleetdx.engine.readings.reading import EVENT, UNKNOWN, Reading
from fleetdx.engine.tables.flat import FlatTable
from fleetdx.training.samples.events import best_cuts, most_telling
from fleetdx.training.samples.sample import Sample, blanked
from fleetdx.training.tuning import Gradient

_CURVES = 3  # a number's cells follow its value, its square and its rank


class _Column(NamedTuple):
    """One reading's events. A bin's segment is the first event that holds in it, or one past the last."""

    highs: Ints  # by event: its last bin
    segments: Ints  # by bin
    rates: Floats  # how often each event holds
    curves: Floats  # events by parameters: how each event's log odds follow the parameters that it shares
    shared: bool


class _EventLayout(NamedTuple):
    starts: Ints  # by column: its first event
    enumerated: Flags  # by column: whether its reading is a label
    needs: Ints  # by column: how many readings must be known for it
    centres: Float32s  # by event: the log odds from which its cells start
    curves: Float32s  # events by `_CURVES`
    parameters: Ints  # events by two: its first parameter, and one past its last


class _Penalties(NamedTuple):
    decay: float
    lasso: float
    ridge: float


class _Plan(NamedTuple):
    """What sets fitted and linear rows apart."""

    rows_each: Ints  # by outcome
    readings: int
    curves: int
    steps: int
    rate: float
    penalties: _Penalties


class _Descent(NamedTuple):
    """What Adam keeps from step to step. Its arrays are parameters by rows and then hypotheses."""

    state: Float32s
    mean: Float32s  # of the recent gradients
    square: Float32s  # the mean of their squares
    rows: int
    penalties: _Penalties


def fitted_rows(sample: Sample, rng: np.random.Generator) -> FlatTable:
    counts = np.bincount(sample.outcomes, minlength=len(sample.named))
    most = np.minimum(counts // Gradient.cases_per_row, Gradient.most_rows // np.count_nonzero(counts))
    plan = _Plan(
        rows_each=np.clip(most, counts > 0, Gradient.rows_per_outcome),
        readings=int(np.clip(3 * len(sample.named.faults), *Gradient.readings)),
        curves=_CURVES,
        steps=Gradient.steps,
        rate=float(np.clip(2 / np.sqrt(len(sample)), *Gradient.rates)),
        penalties=_Penalties(Gradient.decay, Gradient.lasso / len(sample), ridge=0.0),
    )
    return _table(sample, plan, rng)


def linear_rows(sample: Sample, rng: np.random.Generator) -> FlatTable:
    """A relation is a weighted sum of readings, so it would add nothing."""
    plan = _Plan(
        rows_each=(sample.totals > 0).astype(np.int64),
        readings=Gradient.readings[1],
        curves=1,
        steps=Gradient.steps // 3,
        rate=Gradient.rates[1],
        penalties=_Penalties(decay=0.0, lasso=0.0, ridge=Gradient.ridge / len(sample)),
    )
    return _table(sample.unrelated(), plan, rng)


def _table(sample: Sample, plan: _Plan, rng: np.random.Generator) -> FlatTable:
    rows_each, telling, first = plan.rows_each, most_telling(sample), sample.related.first
    outcomes = np.repeat(np.arange(len(rows_each), dtype=np.int32), rows_each)
    asked = [at for at in telling if at < first][: plan.readings] + [at for at in telling if at >= first]
    columns = [_column(sample.readings[at], sample.counts(at)[:-1], plan.curves) for at in asked]
    weights = sample.totals[outcomes] / rows_each[outcomes]
    events = [
        (at, 0 if sample.readings[at].kind == "number" else high, high)
        for at, column in zip(asked, columns, strict=True)
        for high in column.highs
    ]
    confidence = np.zeros((0, len(outcomes)))
    if columns:
        segments = np.empty((len(sample), len(asked)), np.uint16)
        for at, (bins, column) in enumerate(zip(sample.bins.T[asked], columns, strict=True)):
            segments[:, at] = np.append(column.segments, UNKNOWN)[np.minimum(bins, len(column.segments))]
        layout = _layout(columns, [sample.readings[at] for at in asked])
        confidence, weights = _descend(layout, segments, sample, outcomes, weights, plan, rng)
    weights *= sample.totals.sum() / weights.sum()
    return FlatTable(
        np.array(events, EVENT),
        confidence,
        np.ones_like(confidence),
        weights,
        outcomes,
        len(rows_each),
        in_order=False,
    )


def _column(reading: Reading, counts: Floats, most_curves: int) -> _Column:
    shares = counts.sum(axis=1) + 1e-6
    shares /= shares.sum()
    bins = np.arange(len(shares))
    if reading.kind == "label":
        return _Column(bins[:-1], bins, shares[:-1], np.ones((len(bins) - 1, 1)), shared=False)
    if len(bins) == 2:
        holding = int(reading.is_yes_no)
        return _Column(bins[[holding]], bins ^ holding, shares[[holding]], np.ones((1, 1)), shared=False)
    values, ranks = _standardised(np.array(reading.cuts), shares), shares.cumsum()
    along = (ranks + (values - values[0]) / (values[-1] - values[0] + 1e-9)) / 2
    by_gain, evenly = Gradient.cuts
    even = np.searchsorted(along, np.arange(1, evenly + 1) / (evenly + 1))
    highs = np.union1d(best_cuts(counts, by_gain), np.minimum(even, len(bins) - 2)).astype(np.int64)
    curves = np.column_stack([values, values**2 / 2, (ranks - shares / 2) * np.sqrt(12)])[:, :most_curves]
    firsts = np.append(0, highs + 1)
    means = np.add.reduceat(curves * shares[:, None], firsts) / np.add.reduceat(shares, firsts)[:, None]
    return _Column(highs, np.searchsorted(highs, bins), ranks[highs], -np.diff(means, axis=0), shared=True)


def _standardised(cuts: Floats, shares: Floats) -> Floats:
    """The middle of each bin in standard deviations, with far outliers drawn in."""
    cuts = cuts / np.abs(cuts).max()
    edges = np.concatenate([[2 * cuts[0] - cuts[1]], cuts, [2 * cuts[-1] - cuts[-2]]])
    values: Floats = (edges[1:] + edges[:-1]) / 2
    for limit in (4, np.inf):
        values = values - shares @ values
        values = np.clip(values / np.sqrt(shares @ values**2 + 1e-300), -limit, limit)
    return values


def _layout(columns: list[_Column], readings: list[Reading]) -> _EventLayout:
    curves, parameters, used = [], [], 0
    for column in columns:
        count, width = column.curves.shape
        firsts = used + np.arange(count) * (not column.shared)
        parameters.append(np.column_stack([firsts, firsts + width]))
        curves.append(np.pad(column.curves, ((0, 0), (0, _CURVES - width))))
        used = firsts[-1] + width
    rates = np.clip(np.concatenate([column.rates for column in columns]), 1e-3, 1 - 1e-3)
    return _EventLayout(
        starts=np.cumsum([0, *(len(column.highs) for column in columns)]),
        enumerated=np.array([reading.kind == "label" for reading in readings]),
        needs=np.array([1 + len(reading.terms) for reading in readings]),
        centres=np.log(rates / (1 - rates)).astype(np.float32),
        curves=np.concatenate(curves).astype(np.float32),
        parameters=np.concatenate(parameters),
    )


def _descend(
    layout: _EventLayout,
    segments: UInt16s,
    sample: Sample,
    outcomes: Int32s,
    weights: Floats,
    plan: _Plan,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Adam on the log loss. Returns the cells' confidences and the rows' weights."""
    rows = len(outcomes)
    # A row's parameters are its own plus those of each of its faults, which all their cases teach.
    sharing = np.vstack([np.eye(rows), sample.named.naming[outcomes].T]).astype(np.float32)
    state = 0.1 * rng.standard_normal((layout.parameters[-1, 1] + 1, len(sharing)), np.float32)
    state[:, rows:], state[-1, :rows] = 0, np.log(weights)
    mean, square = np.zeros((2, *state.shape), np.float32)
    descent = _Descent(state=state, mean=mean, square=square, rows=rows, penalties=plan.penalties)
    # Rare outcomes are drawn more often than they occur. Calibration puts their priors right again.
    chances = sample.weights / np.sqrt(sample.totals[sample.outcomes])
    chances /= chances.sum()
    powers = np.arange(layout.needs.max() + 1, dtype=np.float32)
    for step, cases in enumerate(rng.choice(len(sample), (plan.steps, Gradient.batch), p=chances)):
        lost = np.maximum(rng.uniform(-1, 1, (len(cases), 1)), 0).astype(np.float32) * Gradient.most_blanked
        drawn = blanked(segments[cases], (1 - (1 - lost) ** powers).take(layout.needs, axis=1), rng)
        gradient = _log_loss_gradient(layout, state @ sharing, outcomes, drawn, sample.outcomes[cases])
        _adam(descent, gradient @ sharing.T, step, plan.rate * min(1, 2 * (1 - step / plan.steps)))
    return _cells(layout, state @ sharing)


def _cells(layout: _EventLayout, by_row: Float32s) -> tuple[Floats, Floats]:
    """The confidences and the rows' weights that these parameters stand for."""
    odds = _log_odds(layout, by_row).astype(np.float64)
    return 1 / (1 + np.exp(-odds)), np.exp(by_row[-1].astype(np.float64))


def _log_loss_gradient(
    layout: _EventLayout, by_row: Float32s, outcomes: Int32s, segments: UInt16s, truth: Ints
) -> Float32s:
    """Of the mean over these cases. It and `by_row` are parameters by rows; `outcomes` is by row."""
    odds, gradient = _log_odds(layout, by_row), np.empty_like(by_row)
    lines = np.empty((np.diff(layout.starts).max() + 1, len(outcomes)), np.float32)
    inverse = 1 + np.exp(odds)  # 1 / (1 - TC)
    logs = np.tile(by_row[-1], (len(truth), 1))
    _weigh(layout, segments, odds, -np.log(inverse), lines, logs)
    errors = np.exp(logs)
    _errors(errors, outcomes, truth)
    _gradient(layout, segments, errors, 1 - 1 / inverse, lines, gradient)
    gradient[-1] = errors.sum(axis=0)
    return gradient


@compiled
def _adam(descent: _Descent, gradient: Float32s, step: int, rate: float) -> None:
    """One step. All but the last parameter, which is the rows' log weights, are drawn toward 0."""
    state, mean, square = descent.state, descent.mean, descent.square
    rows, penalties, small = descent.rows, descent.penalties, np.float32
    unbias, unbias_square = small(1 / (1 - 0.9 ** (step + 1))), small(1 / (1 - 0.99 ** (step + 1)))
    for parameter in range(len(state)):
        drawn = parameter < len(state) - 1
        cut, kept = small(penalties.lasso * drawn), small(1 - rate * penalties.decay * drawn)
        ridge = small(penalties.ridge * drawn)
        for at in range(state.shape[1]):
            slope = gradient[parameter, at] + ridge * state[parameter, at]
            mean[parameter, at] += small(0.1) * (slope - mean[parameter, at])
            square[parameter, at] += small(0.01) * (slope * slope + small(1e-30) - square[parameter, at])
            stride = small(rate) / (np.sqrt(square[parameter, at] * unbias_square) + small(1e-4))
            moved = state[parameter, at] - stride * unbias * mean[parameter, at]
            moved *= kept if at < rows else small(1)
            state[parameter, at] = moved - min(max(moved, -stride * cut), stride * cut)


@compiled
def _log_odds(layout: _EventLayout, state: Float32s) -> Float32s:
    odds = np.empty((len(layout.centres), state.shape[1]), np.float32)
    for event in range(len(odds)):
        first, end = layout.parameters[event]
        for row in range(odds.shape[1]):
            odds[event, row] = layout.centres[event]
        for parameter in range(first, end):
            curve = layout.curves[event, parameter - first]
            for row in range(odds.shape[1]):
                odds[event, row] += curve * state[parameter, row]
        for row in range(odds.shape[1]):
            odds[event, row] = min(max(odds[event, row], np.float32(-14)), np.float32(14))
    return odds


@compiled
def _weigh(
    layout: _EventLayout, segments: UInt16s, odds: Float32s, if_not: Float32s, lines: Float32s, logs: Float32s
) -> None:
    """Add each case's log factors: `if_not` for an event that fails, and `odds` more for one that holds.

    The logs are left as how far each row is behind the top one.
    """
    rows = logs.shape[1]
    for column in range(segments.shape[1]):
        first, count = layout.starts[column], layout.starts[column + 1] - layout.starts[column]
        if layout.enumerated[column]:
            for event in range(count):
                for row in range(rows):
                    lines[event, row] = if_not[first + event, row] + odds[first + event, row]
        else:
            lines[count] = 0
            for event in range(count):
                for row in range(rows):
                    lines[count, row] += if_not[first + event, row]
            for event in range(count - 1, -1, -1):
                above, below = lines[event + 1], lines[event]
                for row in range(rows):
                    below[row] = above[row] + odds[first + event, row]
        for case in range(len(segments)):
            segment = np.int64(segments[case, column])
            if segment != UNKNOWN:
                for row in range(rows):
                    logs[case, row] += lines[segment, row]
    for case in range(len(logs)):
        top = logs[case, 0]
        for row in range(rows):
            top = max(top, logs[case, row])
        for row in range(rows):
            logs[case, row] = max(logs[case, row] - top, np.float32(-30))


@compiled
def _errors(weights: Float32s, outcomes: Int32s, truth: Ints) -> None:
    """Replace each row's weight with the slope of the mean log loss in its logarithm."""
    for case in range(len(weights)):
        total, right = np.float32(0), np.float32(0)
        for row in range(len(outcomes)):
            total += weights[case, row]
            right += weights[case, row] * np.float32(outcomes[row] == truth[case])
        wrong, less = np.float32(1 / (total * len(weights))), np.float32(1 / (right * len(weights)))
        for row in range(len(outcomes)):
            weights[case, row] *= wrong - less * np.float32(outcomes[row] == truth[case])


@compiled
def _gradient(
    layout: _EventLayout,
    segments: UInt16s,
    errors: Float32s,
    confidence: Float32s,
    lines: Float32s,
    gradient: Float32s,
) -> None:
    rows = errors.shape[1]
    gradient[:] = 0
    for column in range(segments.shape[1]):
        first, count = layout.starts[column], layout.starts[column + 1] - layout.starts[column]
        lines[: count + 1] = 0
        for case in range(len(segments)):
            segment = np.int64(segments[case, column])
            if segment != UNKNOWN:
                for row in range(rows):
                    lines[segment, row] += errors[case, row]
        for event in range(0 if layout.enumerated[column] else count):
            below, above = lines[event], lines[event + 1]
            for row in range(rows):
                above[row] += below[row]
        for event in range(count):
            applied = event if layout.enumerated[column] else count
            start, end = layout.parameters[first + event]
            for parameter in range(start, end):
                curve = layout.curves[first + event, parameter - start]
                for row in range(rows):
                    gradient[parameter, row] += curve * (
                        lines[event, row] - confidence[first + event, row] * lines[applied, row]
                    )
