"""A model that answers under other names for its faults, without being trained again."""

from collections.abc import Iterable, Mapping

import numpy as np
from msgspec.structs import replace

from fleetdx.domain.batch import Floats
from fleetdx.domain.names import Faults, key, means_not_known
from fleetdx.engine.compiled import Flags
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.set_priors import set_priors
from fleetdx.engine.model.usual import HIGH, LOW, UsualRanges


def renamed(model: Model, meanings: Mapping[str, Faults]) -> Model:
    """`meanings` gives the faults that a name now stands for: mostly one, and none where it means `ok`.

    Faults that are given one name become one hypothesis, with their probabilities added.
    """

    def meant(faults: Iterable[str]) -> Faults:  # not sorted, so that a rename moves no fault's position
        return tuple(dict.fromkeys(new for old in faults for new in meanings.get(old, (old,))))

    relevance: dict[str, list[str]] = {}
    spelled = {key(fault): fault for fault in model.faults}
    for old, readings in model.settings.relevance.items():
        for new in meant([spelled.get(key(old), old)]):
            relevance[new] = list(dict.fromkeys([*relevance.get(new, ()), *readings]))
    looks = model.looks and replace(model.looks, renewed_by={p: meant([p]) for p in model.looks.parts})
    named = replace(
        model,
        outcomes=list(map(meant, model.outcomes)),
        settings=replace(model.settings, relevance=relevance),
        per_model={label: renamed(submodel, meanings) for label, submodel in model.per_model.items()},
        looks=looks,
    )
    becomes = np.array([[new in meant([old]) for new in named.faults] for old in model.faults], np.float64)
    if not model.faults or np.array_equal(becomes, np.eye(len(model.faults))):
        return named
    return _regrouped(model, named, becomes)


def without_placeholders(model: Model) -> Model:
    """Where a model has learned a word such as "pending" as a fault, such a case goes to a person."""
    placeholders = [means_not_known(fault) for fault in model.faults]
    if not (model.is_trained and any(placeholders)):
        return model
    never_met = np.where(placeholders, 1.0, model.fit.least_support)
    return replace(model, fit=replace(model.fit, least_support=never_met))


def _regrouped(model: Model, named: Model, becomes: Floats) -> Model:
    """`named` with all that it holds by fault pooled. `becomes` is the old faults by the new ones."""
    strengths, least_support = model.symptoms.strengths, model.fit.least_support[:, None]
    shares = becomes * (np.array([model.priors[fault] for fault in model.faults]) + 1e-12)[:, None]
    shares /= shares.sum(axis=0)
    # A case of one of the old faults shows only that one's part of the pooled symptoms.
    parts = shares * (strengths.sum(axis=1, keepdims=True) + 1e-12)
    needed = np.where(least_support > 0, least_support * parts / parts.sum(axis=0), least_support)
    return replace(
        named,
        symptoms=replace(model.symptoms, strengths=shares.T @ strengths),
        fit=replace(model.fit, least_support=needed.min(axis=0, where=becomes > 0, initial=np.inf)),
        set_priors=replace(set_priors(named.named, model.outcome_priors), trust=model.set_priors.trust),
        pooling=becomes if model.per_fault else None,
        usual=model.usual and _pooled_ranges(model.usual, becomes > 0),
    )


def _pooled_ranges(usual: UsualRanges, becomes: Flags) -> UsualRanges:
    """A hypothesis reads as any that it was made of. `ok`, the last, takes in the faults that mean it."""
    made_of = [*(np.append(old, False) for old in becomes.T), np.append(~becomes.any(axis=1), True)]
    limits = [(usual.limits[old, LOW].min(axis=0), usual.limits[old, HIGH].max(axis=0)) for old in made_of]
    return replace(usual, limits=np.array(limits), moves=np.tensordot(becomes.T, usual.moves, 1))
