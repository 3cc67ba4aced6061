"""Fitted and linear rows: logistic regression, written as a flat table.

Trees look at a few readings each and cut them sharply. These look at every telling reading and vary
smoothly with it, so the two make different mistakes, and their blend makes fewer. Linear rows are a ridge
regression. Fitted rows are a mixture of several for each outcome, and bend with each number.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins, Float32s, Ints
from fleetdx.engine.readings.reading import EVENT, UNKNOWN, Reading
from fleetdx.engine.tables.flat import FlatTable
from fleetdx.training.samples.events import gains, most_telling
from fleetdx.training.samples.sample import Sample
from fleetdx.training.tuning import Expecting, Logistic, Work


def fitted_rows(sample: Sample, rng: np.random.Generator) -> FlatTable:
    cases = np.bincount(sample.outcomes, minlength=len(sample.named))
    return _learned(sample, np.clip(cases // Logistic.cases_per_row, cases > 0, Logistic.rows), True, rng)


def linear_rows(sample: Sample, rng: np.random.Generator) -> FlatTable:
    """A relation is a weighted sum of readings, so it would add nothing."""
    return _learned(sample.unrelated(), (sample.totals > 0).astype(np.int64), False, rng)


class _Column(NamedTuple):
    """One reading's events, and the parameters that their cells follow."""

    lows: Ints  # by event: its first bin
    highs: Ints  # and its last
    rates: Floats  # how often it holds
    curves: Floats  # events by parameters: what each adds to the event's log odds

    @classmethod
    def of(cls, reading: Reading, counts: Floats, curved: bool) -> "_Column":
        """A number's parameters weigh its value and, if `curved`, its square and its rank."""
        shares, bins = (counts + 1e-6) / (counts + 1e-6).sum(), np.arange(len(counts))
        if reading.kind == "label" or len(bins) == 2:
            asked = bins[1:] if reading.is_yes_no else bins[:-1]
            return cls(asked, asked, shares[asked], np.eye(len(asked)))
        values, ranks = _standardised(np.array(reading.cuts), shares), shares.cumsum()
        along = (ranks + (values - values[0]) / (values[-1] - values[0] + 1e-9)) / 2
        highs = np.unique(along[:-2].searchsorted(np.linspace(0, 1, Logistic.cuts + 2)[1:-1]))
        terms = np.column_stack([values, values**2 / 4, 2 * ranks - shares] if curved else [values])
        firsts = np.append(0, highs + 1)
        means = np.add.reduceat(terms * shares[:, None], firsts) / np.add.reduceat(shares, firsts)[:, None]
        return cls(0 * highs, highs, ranks[highs], -np.diff(means, axis=0))

    def inputs(self, bins: Bins, size: int) -> Float32s:
        """Cases by parameters: the sum of the curves of the events that hold."""
        every = np.arange(size + 1)[:, None]
        by_bin: Float32s = (((every >= self.lows) & (every <= self.highs)) @ self.curves).astype(np.float32)
        return by_bin[np.minimum(bins, size)]


def _standardised(cuts: Floats, shares: Floats) -> Floats:
    """The middle of each bin in standard deviations, with far outliers drawn in."""
    edges = np.pad(cuts / np.abs(cuts).max(), 1, "reflect", reflect_type="odd")
    values: Floats = (edges[1:] + edges[:-1]) / 2
    for _ in range(2):  # the outliers swell the first deviation
        values = values - shares @ values
        values = np.clip(values / np.sqrt(shares @ values**2 + 1e-300), -Logistic.farthest, Logistic.farthest)
    return values


class TableShape:
    """A flat table's events and rows, and the table that each setting of its parameters stands for.

    Parameters are an array with a column for each row. Their last line holds the rows' log weights.
    """

    def __init__(self, sample: Sample, asked: list[int], outcomes: Ints, curved: bool) -> None:
        self._asked, self._outcomes, self._width = asked, outcomes, len(sample.named)
        self._columns = [
            _Column.of(sample.readings[at], sample.counts(at)[:-1].sum(axis=1), curved) for at in asked
        ]
        says = gains(sample)[asked] ** Logistic.favour  # so a telling reading is held back less
        self._columns = [
            column._replace(curves=column.curves * say)
            for column, say in zip(self._columns, says / np.sqrt(np.mean(says**2)), strict=True)
        ]
        self._curves = sparse.block_diag([column.curves for column in self._columns], "csr", np.float32)
        self._transposed = self._curves.T.tocsr()
        each, (events, parameters) = (
            np.arange(len(asked)),
            np.array([c.curves.shape for c in self._columns]).T,
        )
        self._column_of, self._starts = np.repeat(each, events), events.cumsum() - events
        self._labels = np.array([[sample.readings[at].kind == "label"] for at in asked])
        rates = np.clip(np.concatenate([column.rates for column in self._columns]), 1e-3, 1 - 1e-3)[:, None]
        self._centres = np.log(rates / np.where(self._labels[self._column_of], 1, 1 - rates)).astype(
            np.float32
        )
        self.size = int(parameters.sum()) + 1
        self.column_of_input = np.concatenate([np.repeat(each, parameters), each])

    def inputs(self, sample: Sample) -> Float32s:
        """Cases by the parameters' inputs, and then by whether each reading is known."""
        pairs = zip(self._asked, self._columns, strict=True)
        inputs = [column.inputs(sample.bins[:, at], sample.readings[at].size) for at, column in pairs]
        return np.hstack([*inputs, sample.bins[:, self._asked] != UNKNOWN], dtype=np.float32)

    def gradient(self, parameters: Float32s, inputs: Float32s, truth: Ints) -> Float32s:
        """Of the table's mean log loss on these cases."""
        confidence, logs_if_not = self._cells(parameters)
        logs = inputs @ np.vstack([parameters[:-1], logs_if_not]) + parameters[-1]
        weights = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -30))
        right = weights * (self._outcomes == truth[:, None])
        errors = weights / weights.sum(axis=1, keepdims=True) - right / right.sum(axis=1, keepdims=True)
        direct, of_known = np.split(inputs.T @ errors, [self.size - 1])
        through_cells = self._transposed @ (confidence * of_known.take(self._column_of, axis=0))
        gradient: Float32s = np.vstack([direct - through_cells, errors.sum(axis=0)]) / len(truth)
        return gradient

    def table(self, parameters: Float32s, total: float) -> FlatTable:
        pairs = zip(self._asked, self._columns, strict=True)
        events = [(at, *bins) for at, column in pairs for bins in zip(column.lows, column.highs, strict=True)]
        confidence = np.asarray(self._cells(parameters.astype(np.float64))[0], np.float64)
        weights = np.exp(parameters[-1].astype(np.float64))
        cells, named = (confidence, np.ones_like(confidence)), self._outcomes.astype(np.int32)
        return FlatTable(
            np.array(events, EVENT), *cells, weights * total / weights.sum(), named, self._width, False
        )

    def _cells(self, parameters: Float32s) -> tuple[Float32s, Float32s]:
        """The confidences, events by rows; and readings by rows, the log factor were no event to hold."""
        odds = np.exp(np.clip(self._centres + self._curves @ parameters[:-1], -30, 30))
        of_labels = np.add.reduceat(
            odds, self._starts
        )  # one of a reading's labels holds, so they share a total
        totals = np.where(self._labels[self._column_of], of_labels[self._column_of], 1 + odds)
        logs = np.where(self._labels, np.log(of_labels), np.add.reduceat(np.log(totals), self._starts))
        return odds / totals, -logs


def _learned(sample: Sample, rows_each: Ints, curved: bool, rng: np.random.Generator) -> FlatTable:
    """Adam, with fresh batches at each step.

    Linear rows have fewer parameters, and take half as many steps.
    """
    if not (asked := most_telling(sample)[: Work.readings]):
        return FlatTable.of_priors(sample.totals)
    outcomes, steps = np.repeat(np.arange(len(rows_each)), rows_each), Logistic.steps // (2 - curved)
    shape = TableShape(sample, asked, outcomes, curved)
    # A row's parameters are its own plus those of each of its faults, which all their cases teach.
    sharing = np.vstack([np.eye(len(outcomes)), sample.named.naming[outcomes].T], dtype=np.float32)
    decay = np.zeros((shape.size, len(sharing)), np.float32)
    decay[:-1, : len(outcomes)] = Logistic.decay
    state: Float32s = (decay * rng.standard_normal(decay.shape) / 2).astype(np.float32)
    state[-1, : len(outcomes)] = np.log(np.sqrt(sample.totals[outcomes]) / rows_each[outcomes])
    mean, square = 0 * state, 0 * state
    for step, (inputs, truth) in enumerate(islice(_batches(sample, asked, shape, rng), steps), 1):
        slope = shape.gradient(state @ sharing, inputs, truth) @ sharing.T
        smooth_sign = np.tanh(4 * state[:-1])
        slope[:-1] += (Logistic.lasso * smooth_sign if curved else Logistic.ridge * state[:-1]) / len(sample)
        mean += 0.1 * (slope - mean)
        square += 0.01 * (slope**2 - square)
        stride = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-4)
        state -= Logistic.rate * min(1, 2 * (1 - step / steps)) * (stride + decay * state)
    return shape.table(state @ sharing, sample.totals.sum())


def _batches(
    sample: Sample, asked: list[int], shape: TableShape, rng: np.random.Generator
) -> Iterator[tuple[Float32s, Ints]]:
    """Inputs and outcomes. Half of the cases lose readings at random, so that the table expects gaps."""
    cases, stands_for = sample.thinned(min(Work.cases, Work.cells // shape.size), rng)
    inputs, truth = shape.inputs(sample.take(cases)), sample.outcomes[cases]
    # Rare outcomes are drawn more often than they occur. The blend puts their priors right again.
    chances = sample.weights[cases] * stands_for / np.sqrt(sample.totals[truth])
    needs = np.array([1 + len(sample.readings[at].terms) for at in asked], np.float32)
    for drawn in rng.choice(len(cases), (Logistic.steps, Logistic.batch), p=chances / chances.sum()):
        lost = rng.uniform(-Expecting.gaps, Expecting.gaps, (len(drawn), 1)).astype(np.float32)
        kept = rng.random((len(drawn), len(asked)), np.float32) >= lost * needs
        yield inputs[drawn] * kept.take(shape.column_of_input, axis=1), truth[drawn]
