"""Training: learn on folds, choose by held-out cost, then learn on everything."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from fleetdx.domain.batch import Floats, History
from fleetdx.domain.costs import DEFAULT_COSTS, Bill, Costs
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import key
from fleetdx.domain.progress import Progress
from fleetdx.engine.compiled import Flags, Ints
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.options import Options, RowKind, TrainSettings
from fleetdx.engine.model.set_priors import set_priors
from fleetdx.engine.tables.parts import Part
from fleetdx.evaluation.verdicts import NamedVerdict, verdicts_of
from fleetdx.training.fit_limits import fit_of_history
from fleetdx.training.folds import folds, spell_folds
from fleetdx.training.learners.kinds import BLEND, LEARNERS, candidates, cap
from fleetdx.training.preparation import prepared
from fleetdx.training.rarity import learnable
from fleetdx.training.samples.events import gains
from fleetdx.training.samples.profiles import profiles
from fleetdx.training.samples.sample import Sample
from fleetdx.training.selection import Choice, Selector, Skill
from fleetdx.training.sketching import sketch_of
from fleetdx.training.trial import Cases, Fold, Trial
from fleetdx.training.tuning import Choosing, Sketching, Work
from fleetdx.training.usual.ranges import usual_of_history


@dataclass(frozen=True)
class Training:
    """A model, and what it cost on cases that it had not seen."""

    model: Model
    held_out: list[NamedVerdict]  # for each confirmed case, in order
    bill: Bill
    skill: Skill
    choices: dict[str, str]
    columns: dict[str, str]  # how each was taken, or why it was set aside
    fold_models: dict[int, Model]  # by fold: the model that did not see its cases


@contextmanager
def _on_one_thread() -> Iterator[None]:
    """The matrices are small, and on a busy host the idle threads of BLAS would spin."""
    with threadpool_limits(1):
        yield


@_on_one_thread()
def train(
    history: History,
    costs: Costs = DEFAULT_COSTS,
    settings: TrainSettings | None = None,
    *,
    stands_for: Floats | None = None,
    fold: Ints | None = None,
    newer: Flags | None = None,
    usual: Literal["conditional", "plain"] | None = "conditional",
    progress: Progress | None = None,
) -> Training:
    """`history.weights` weigh all of the learning. `stands_for`, how many of the fleet's cases each one
    speaks for, weighs only the priors, the calibration and the choices: it would make trees noisy.
    `fold` gives each confirmed case's fold, where the caller knows better than `folds` does.
    `newer` marks confirmed cases that every fold must have its share of.
    `usual` ranges are `plain` where the readings allow for the conditions already; a trial needs none.
    """
    settings, report = settings or TrainSettings(), progress or (lambda share, text: None)
    report(0.0, "finding events")
    every, (history, taught_cases, rare) = history, learnable(history)
    fold, newer = None if fold is None else fold[taught_cases], None if newer is None else newer[taught_cases]
    learner = _Learner(costs, settings, np.random.default_rng(settings.seed))
    ready = prepared(history.confirmed(), settings, learner.rng)
    cut = {"folds": spell_folds(ready.history.batch, Choosing.folds)} if fold is None else {}
    mix = ready.sample.weights
    # Folds are contiguous in time, so the recent cases, which weigh most or are to be judged, would all fall
    # in the last fold, and meet tables that saw none of them. So each era is cut into folds of its own.
    eras = 2 * ((mix > 1) & bool(settings.half_life_days)) + (0 if newer is None else newer)
    fold = folds(ready.history, Choosing.folds, eras) if fold is None else fold
    stands_for = history.stands_for if stands_for is None else stands_for
    if stands_for is not None:
        mix = mix * np.maximum(stands_for[[faults is not None for faults in history.faults]], 1e-6)
    models = _common_models(ready.sample, settings.per_model)
    model, choice, held_out, fold_models = learner.learn(ready.sample, ready.taught, fold, mix, report)
    per_model = {}
    for label, rows in models.items():
        report(0.95, "learning each model of machine")
        sample, taught = ready.sample.take(rows).narrowed(), ready.taught.take(rows).narrowed()
        submodel, chosen, *_ = learner.learn(sample, taught, fold[rows], mix[rows], lambda *_: None)
        if chosen.skill == "shown":
            per_model[label] = submodel
    kept, _ = ready.sample.thinned(Sketching.most_cases, learner.rng)
    ids, some = [ready.history.batch.ids[row] for row in kept], ready.sample.take(kept)
    model = replace(
        model,
        ignored=ready.columns.ignored,
        per_model=per_model,
        usual=usual and usual_of_history(ready, conditional=usual == "conditional"),
        sketch=sketch_of(model, len(ready.sample), ids, some.bins, some.outcomes),
    )
    faults = ready.history.faults
    if not taught_cases.all():
        held_out = _with_untaught(held_out, Diagnoser(model, costs), every.confirmed(), taught_cases)
        faults = every.confirmed().faults
    bill = costs.total((*judged, real or ()) for judged, real in zip(held_out, faults, strict=True))
    fold_models = {at: replace(one, ignored=model.ignored) for at, one in fold_models.items()}
    choices, columns = _spelled(choice, model) | cut, ready.columns.notes | rare
    return Training(model, held_out, bill, choice.skill, choices, columns, fold_models)


def _with_untaught(
    held_out: list[NamedVerdict], diagnoser: Diagnoser, confirmed: History, taught: Flags
) -> list[NamedVerdict]:
    """The cases whose faults were too rare to learn are held out from the final model itself."""
    sources = iter(verdicts_of(diagnoser, confirmed.batch, np.flatnonzero(~taught))), iter(held_out)
    return [next(sources[is_taught]) for is_taught in taught.tolist()]


@dataclass(frozen=True)
class _Learner:
    costs: Costs
    settings: TrainSettings
    rng: np.random.Generator

    def learn(
        self, sample: Sample, taught: Sample, fold: Ints, mix: Floats, report: Progress
    ) -> tuple[Model, Choice, list[NamedVerdict], dict[int, Model]]:
        if len(np.unique(fold)) < 2:  # two or three cases
            fold = np.arange(len(fold)) % Choosing.folds
        importance, priors = _importance(taught), _shares(sample, mix)
        whole, mixes, learned = (
            self._profiled(taught, priors, importance),
            candidates(self.settings.rows, sample),
            {},
        )
        tables = self.settings.tables
        # In a long history half as many tables guide the choices as well, in half the time.
        count = (
            max(tables // 2, min(tables, 2)) if len(sample) > Work.trial_cases // Choosing.folds else tables
        )
        for at in np.unique(fold).tolist():
            report(0.05 + 0.15 * at, f"learning on fold {at + 1} of {Choosing.folds}")
            some = taught.take(np.flatnonzero(fold != at))
            kinds, parts = self._tables(some, dict.fromkeys(kind for rows in mixes for kind in rows), count)
            learned[at] = Fold.of(replace(self._profiled(some, priors, importance), parts=parts), kinds)
        report(0.65, "choosing by held-out cost")
        trial, faults = (
            Trial(learned, self.costs),
            [sample.named.names[at] for at in sample.outcomes.tolist()],
        )
        every = Cases(sample.bins, fold, faults, mix / mix.sum())
        chooser = Selector(trial, self._thinned(every, sample), whole, self.rng)
        choice = chooser.choose(mixes, _shares(sample, sample.weights))
        held_out = trial.run(every, choice.rows, choice.settled).verdicts
        report(0.75, "learning on every case")
        _, parts = self._tables(taught, choice.rows, tables)
        fold_models = {at: choice.settled(one.with_only(choice.rows)) for at, one in learned.items()}
        return choice.settled(replace(whole, parts=parts)), choice, held_out, fold_models

    def _profiled(self, sample: Sample, priors: Floats, importance: Floats) -> Model:
        """A model as yet without tables."""
        relations, sample = sample.readings[sample.related.first :], sample.unrelated()
        settings, (symptoms, means) = self.settings, profiles(sample)
        return Model(
            readings=list(sample.readings),
            outcomes=list(sample.named.names),
            outcome_priors=priors,
            parts=[],
            means=means,
            symptoms=symptoms,
            set_priors=set_priors(sample.named, priors),
            fit=fit_of_history(sample, symptoms, importance),
            options=Options(
                "exclusive", cap(settings.rows), settings.boundary, settings.independent_boundary
            ),
            settings=settings,
            relations=list(relations),
        )

    def _tables(
        self, sample: Sample, kinds: Iterable[RowKind], count: int
    ) -> tuple[list[RowKind], list[Part]]:
        learned = [(kind, part) for kind in kinds for part in LEARNERS[kind](sample, count, self.rng)]
        return [kind for kind, _ in learned], [part for _, part in learned]

    def _thinned(self, cases: Cases, sample: Sample) -> Cases:
        most = min(Work.cases, Work.cells // len(BLEND) // 2 // len(sample.named))
        return cases.take(*sample.thinned(most, self.rng))


def _importance(sample: Sample) -> Floats:
    """By reading: what it says alone, or its part of what a relation says."""
    says, related = gains(sample) + 1e-9, sample.related
    parts = says[related.first :] / np.count_nonzero(related.factors, axis=1)
    np.maximum.at(says, related.sources, parts[:, None])
    importance: Floats = says[: related.first] / says[: related.first].sum()
    return importance


def _shares(sample: Sample, weights: Floats) -> Floats:
    totals = np.bincount(sample.outcomes, weights / weights.mean(), len(sample.named)) + 0.01
    shares: Floats = totals / totals.sum()
    return shares


def _common_models(sample: Sample, name: str | None) -> dict[int, Ints]:
    """The cases of each model of machine that has enough of them, by its label."""
    if name is None:
        return {}
    names = [key(reading.name) for reading in sample.readings]
    if key(name) not in names:
        raise InputError(f"per-model tables were asked for, but the history has no usable reading `{name}`")
    at = names.index(key(name))
    cases = [np.flatnonzero(sample.bins[:, at] == label) for label in range(len(sample.readings[at].labels))]
    common = sorted(enumerate(cases), key=lambda labelled: -len(labelled[1]))[: Choosing.most_models]
    return {
        label: rows
        for label, rows in common
        if len(rows) >= Choosing.per_model_cases and np.ptp(sample.outcomes[rows])
    }


def _spelled(choice: Choice, model: Model) -> dict[str, str]:
    choices = {
        "rows": f"{', '.join(choice.rows)} ({model.table_count} tables)",
        "method": choice.method,
        "calibration": "each kind of table weighed by held-out log loss, with and without unknown readings",
    }
    if choice.method == "sets":
        choices["calibration"] = f"symptoms count {choice.trust:.0%}"
        choices["rows"] = choices["rows"] if choice.rows else "one table of each fault's symptoms"
    if choice.skill == "none":
        choices = {
            "rows": "one table of the priors",
            "method": choice.method,
            "verdicts": "no skill: on held-out cases the readings told no more than the priors, "
            "so every verdict follows the priors and the prices",
        }
    if choice.skill == "untested":
        choices["verdicts"] = "every case is escalated: too few cases could be held out to test the model"
    if model.settings.per_model:
        choices["per model"] = f"{len(model.per_model)} models of machine have tables of their own"
    return choices
