"""Training: learn on folds, choose by held-out cost, then learn on everything."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from fleetdx.batch import Floats, History
from fleetdx.bayes.calibration import Calibration
from fleetdx.bayes.model import Examples, Model
from fleetdx.bayes.options import TrainSettings
from fleetdx.bayes.readings import UNKNOWN
from fleetdx.costs import DEFAULT_COSTS, Bill, Costs
from fleetdx.messages import Verdict
from fleetdx.names import Faults
from fleetdx.training import rows
from fleetdx.training.choosing import Choice, Chooser
from fleetdx.training.learning import profiled, tables
from fleetdx.training.preparing import Prepared, prepared
from fleetdx.training.sample import Sample, folds
from fleetdx.training.trial import Cases, Fold, Trial

FOLDS = 4
_MOST_CHOOSING = (16_000, 400_000)  # held-out cases that choices are made on; and cases times outcomes
_MOST_EXAMPLES = 2048
Progress = Callable[[float, str], None]


@dataclass(frozen=True)
class Training:
    """A model, and what it cost on cases that it had not seen."""

    model: Model
    held_out: list[tuple[Verdict, Faults]]  # for each confirmed case, in order
    bill: Bill
    choices: dict[str, str]
    columns: dict[str, str]  # how each was taken, or why it was set aside


def train(
    history: History,
    costs: Costs = DEFAULT_COSTS,
    settings: TrainSettings | None = None,
    *,
    stands_for: Floats | None = None,
    progress: Progress | None = None,
) -> Training:
    """`history.weights` weigh all of the learning. `stands_for`, how many of the fleet's cases each one
    speaks for, weighs only the priors, the calibration and the choices: it would make trees noisy.
    """
    settings, report = settings or TrainSettings(), progress or (lambda share, text: None)
    report(0.0, "finding events")
    rng = np.random.default_rng(settings.seed)
    ready = prepared(history.confirmed(), settings, rng)
    sample, fold = ready.sample, folds(ready.history, FOLDS)
    mix = sample.weights
    if stands_for is not None and stands_for.any():
        mix = mix * np.maximum(stands_for[[faults is not None for faults in history.faults]], 1e-6)
    whole = profiled(ready.taught, _shares(sample, mix), settings)
    mixes, learned = rows.candidates(settings.rows, len(sample)), {}
    for at in np.unique(fold).tolist():
        report(0.05 + 0.15 * at, f"learning on fold {at + 1} of {FOLDS}")
        some = ready.taught.take(np.flatnonzero(fold != at))
        kinds, parts = zip(
            *tables(some, mixes[0], max(settings.tables // 2, min(settings.tables, 2)), rng), strict=True
        )
        learned[at] = Fold.of(
            replace(profiled(some, whole.outcome_priors, settings, whole), parts=list(parts)), list(kinds)
        )
    report(0.65, "choosing by held-out cost")
    trial = Trial(learned, costs)
    every = Cases(sample.bins, fold, [faults or () for faults in ready.history.faults], mix / mix.sum())
    choice = Chooser(trial, _thinned(every, sample, rng), whole, rng).choose(
        mixes, _uncalibrated(sample, whole)
    )
    held_out = trial.run(every, choice.rows, choice.settled).verdicts
    report(0.75, "learning on every case")
    final = [part for _, part in tables(ready.taught, choice.rows, settings.tables, rng)]
    model = replace(
        choice.settled(whole), parts=final, ignored=ready.columns.ignored, examples=_examples(ready, rng)
    )
    bill = costs.total((*own, real) for own, real in zip(held_out, every.faults, strict=True))
    return Training(model, held_out, bill, _spelled(choice, model), ready.columns.notes)


def _shares(sample: Sample, weights: Floats) -> Floats:
    totals = np.bincount(sample.outcomes, weights / weights.mean(), len(sample.named)) + 0.01
    shares: Floats = totals / totals.sum()
    return shares


def _uncalibrated(sample: Sample, whole: Model) -> Calibration:
    """The tables learn the history's mix of outcomes; the offsets move them to the fleet's."""
    log_priors = np.log(_shares(sample, sample.weights))
    usual = whole.fit.importance * (sample.bins != UNKNOWN).mean(axis=0)
    return Calibration(np.zeros((0, 2)), np.log(whole.outcome_priors) - log_priors, log_priors, usual)


def _thinned(cases: Cases, sample: Sample, rng: np.random.Generator) -> Cases:
    most = min(_MOST_CHOOSING[0], max(_MOST_CHOOSING[1] // len(sample.named), 4 * len(sample.named)))
    kept, stands_for = sample.thinned(most, rng)
    weights = cases.weights[kept] * stands_for
    return Cases(
        cases.bins[kept], cases.folds[kept], [cases.faults[at] for at in kept], weights / weights.sum()
    )


def _examples(ready: Prepared, rng: np.random.Generator) -> Examples:
    kept, _ = ready.sample.thinned(_MOST_EXAMPLES, rng)
    some = ready.history.batch.take(kept)
    return Examples(list(some.ids), ready.sample.outcomes[kept], ready.reader.evidence(some).values)


def _spelled(choice: Choice, model: Model) -> dict[str, str]:
    calibration = "each kind of table weighed by held-out log loss, with and without unknown readings"
    choices = {
        "rows": f"{' and '.join(choice.rows)} ({model.table_count} tables)",
        "method": choice.method,
        "calibration": f"symptoms count {choice.trust:.0%}" if choice.method == "sets" else calibration,
    }
    if not choice.beats_people:
        choices["verdicts"] = (
            "every case is escalated: on held-out cases nothing cost clearly less than people"
        )
    return choices
