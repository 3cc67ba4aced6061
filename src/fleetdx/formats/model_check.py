"""The kernels do not check their indices, so the arrays of a model file are checked against each other."""

from collections.abc import Iterable, Iterator

import numpy as np

from fleetdx.engine.compiled import Array
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.set_priors import MOST_TOGETHER
from fleetdx.engine.model.sketch import LEVELS, Sketch
from fleetdx.engine.tables.flat import FlatTable
from fleetdx.engine.tables.forest import Forest
from fleetdx.engine.verdict.new_fault import NO_NEW_FAULT


def misfits(model: Model) -> Iterator[str]:
    """The parts of the model that do not fit the rest."""
    readings, faults, events = len(model.readings), len(model.faults), model.symptoms.events
    width = 2 if model.per_fault else len(model.outcomes)
    asked = len(model.asked)
    if model.related.first != readings or not all(relation.terms for relation in model.relations):
        yield "relations"
    if not all(_table_fits(part, asked, width) for part in model.parts):
        yield "tables"
    if not _table_fits(model.means, asked, len(model.outcomes)):
        yield "profiles"
    symptomatic = readings if model.is_trained else asked
    if not _index(events["reading"], symptomatic):
        yield "symptoms"
    if (examples := model.examples) and not (
        _index(examples.outcomes, len(model.outcomes))
        and examples.outcomes.shape == examples.values.shape[:1] == (len(examples.ids),)
    ):
        yield "examples"
    if model.usual and not model.usual.fits(readings, faults):
        yield "usual ranges"
    if model.sketch and not _sketch_fits(model.sketch, model):
        yield "summaries of the history"
    symptoms, fit, priors = model.symptoms, model.fit, model.set_priors
    shapes: list[tuple[str, Iterable[Array], tuple[int, ...]]] = [
        ("symptoms", [symptoms.normal], (symptomatic,)),
        ("symptoms", [symptoms.leaks, fit.surprises], events.shape),
        ("symptoms", [symptoms.strengths], (faults, len(events))),
        ("limits", [fit.importance], (readings,)),
        ("limits", [fit.least_support], (faults,)),
        ("limits", [] if fit.new_fault is None else [fit.new_fault], NO_NEW_FAULT.shape),
        ("priors", [priors.by_fault], (faults,)),
        ("priors", [priors.by_size], (MOST_TOGETHER + 1,)),
        ("shares", [model.calibration.usual] if model.calibration else [], (readings,)),
        ("examples", model.examples.values[:1] if model.examples else [], (readings,)),
    ]
    yield from (what for what, arrays, shape in shapes if any(array.shape != shape for array in arrays))
    for submodel in model.per_model.values():
        yield from misfits(submodel) if submodel.asked == model.asked else ["readings"]


def _sketch_fits(sketch: Sketch, model: Model) -> bool:
    numbers = sum(reading.kind == "number" for reading in model.readings)
    return (
        _index(sketch.outcomes, len(model.outcomes))
        and sketch.outcomes.shape == sketch.fingerprints.shape != (0,)
        and sketch.quantiles.shape == (len(model.outcomes), numbers, len(LEVELS))
        and sketch.factors.shape[1:] == (numbers,)
    )


def _table_fits(table: FlatTable | Forest, readings: int, width: int) -> bool:
    rows = len(table.weights)
    if not (table.width == width and table.outcomes.shape == (rows,) and _index(table.outcomes, width)):
        return False
    if isinstance(table, Forest):
        return _trees_fit(table, readings)
    cells = len(table.events), rows
    return table.confidence.shape == table.relevance.shape == cells and _index(
        table.events["reading"], readings
    )


def _trees_fit(forest: Forest, readings: int) -> bool:
    """Children follow their parent, and each node is reached once, so that every walk ends."""
    nodes = forest.nodes
    inner = np.flatnonzero(nodes["child"])
    children = nodes["child"][inner].astype(np.int64)
    reached = np.concatenate([forest.roots, children, children + 1])
    return (
        _index(reached, len(nodes))
        and bool((children > inner).all() and np.bincount(reached).max() == 1)
        and _index(nodes["reading"], max(readings, 1))
        and forest.first_row.shape == (len(nodes) + 1,)
        and _index(forest.first_row, len(forest.weights) + 1)
        and (not forest.boosted or _leaves_are_full(forest))
    )


def _leaves_are_full(forest: Forest) -> bool:
    rows = np.append(0, np.cumsum(forest.nodes["child"] == 0) * forest.width)
    return np.array_equal(forest.first_row, rows) and rows[-1] == len(forest.weights)


def _index(positions: Array, size: int) -> bool:
    return positions.dtype.kind in "iu" and bool(((positions >= 0) & (positions < size)).all())
