"""Every decision of a rebuild: whether to train a challenger, and whether it has earned its place."""

from collections.abc import Iterable

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.names import Faults, key
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.model import Model
from fleetdx.evaluation.difference import FEWEST_CASES, STANDARD_ERRORS
from fleetdx.ledger.rebuilds import Decision
from fleetdx.rebuilds.champion import TrackRecord
from fleetdx.rebuilds.contest import Contest
from fleetdx.rebuilds.predictability import unpredictable
from fleetdx.rebuilds.training_set import TrainingSet

_CASES_BEHIND_A_TABLE = 100  # what a table written by hand is taken to be worth
_CASES_OF_NEW_FAULTS = 10


def before_training(
    champion: Diagnoser, record: TrackRecord, cases: TrainingSet, fleet: int
) -> tuple[Decision, str] | None:
    """Why no challenger should be trained on these cases, if there is a reason. `fleet` counts all cases."""
    if noise := unpredictable(champion, record, cases):
        return "held", noise
    if record.newer.all() and not _speak_for_the_fleet(champion.model, record, cases, fleet):
        return "waiting", (
            "the champion was not trained on this ledger, whose outcomes are few or mostly of hard cases; "
            "import its history, or let audits be answered"
        )
    return None


def against_people(contest: Contest, imported: bool = False) -> tuple[Decision, str]:
    """With no model, the champion is a person for every case. An imported history needs no such proof."""
    if imported:
        return "promoted", "the first model, from imported history"
    if len(contest.weights) >= FEWEST_CASES and contest.saving.beyond_noise:
        return "promoted", "the first model costs less than escalating every case"
    return "waiting", "the outcomes so far give no model that clearly costs less than escalating every case"


def against_champion(
    older: Contest, newer: Contest, people: Contest, lost: Faults = ()
) -> tuple[Decision, str]:
    """`older` are the outcomes that the champion was trained on. `people` meet the challenger on `newer`.

    On the newer ones the whole champion meets tables that saw only part of the challenger's cases, so there
    the challenger is allowed one standard error. With no older ones to show what wrong outcomes made it
    forget, it must earn its place as a first model does. `lost` are the faults that `forgotten_faults` finds.
    """
    if lost and not newer.saving.beyond_noise:
        return "refused", (
            f"the challenger saves nothing clear, and would forget {lost[0]!r}, as no case confirms it"
        )
    forgotten = -older.saving.total if (-older.saving).beyond_noise else 0.0
    no_worse = older.saving.total + newer.saving.total >= -newer.saving.noise / STANDARD_ERRORS
    baffled = (-people.saving).beyond_noise
    unproven = len(newer.weights) > 0 and len(older.weights) == 0 and not people.saving.beyond_noise
    if no_worse and not (forgotten or baffled or unproven):
        return "promoted", "the challenger is no worse overall, and within noise on older outcomes"
    if newer.learning.total > forgotten + newer.learning.noise:
        return "promoted", "the challenger gets right newer outcomes that the champion does not"
    if baffled:
        return "refused", "on the newer outcomes the challenger costs more than people, so they may be wrong"
    if forgotten:
        return "refused", "the challenger costs more on older outcomes, beyond noise"
    if no_worse:
        return "refused", "the challenger does not clearly cost less than escalating every case"
    return "refused", "the challenger costs more overall"


def weights(cases: TrainingSet, half_life_days: float | None, new_faults: Faults) -> Floats:
    """At their full weight, the luck of two or three audits could keep a new fault out for months."""
    return cases.importance(half_life_days) / (np.sqrt(cases.stands_for) if new_faults else 1.0)


def forgotten_faults(champion: Model, challenger: Model, record: TrackRecord, cases: TrainingSet) -> Faults:
    """Those of an installed champion that the challenger lacks, unless an imported history left them out."""
    installed = record.newer.all() and "imported" not in cases.kinds
    return unknown_to(challenger, champion.faults) if installed else ()


def bring_a_new_fault(cases: TrainingSet, champion: Model) -> bool:
    named = (fault for faults in cases.history.faults for fault in faults or ())
    return len(unknown_to(champion, named)) >= _CASES_OF_NEW_FAULTS


def unknown_to(model: Model, faults: Iterable[str]) -> Faults:
    known = set(map(key, model.faults))
    return tuple(fault for fault in faults if key(fault) not in known)


def _speak_for_the_fleet(champion: Model, record: TrackRecord, cases: TrainingSet, fleet: int) -> bool:
    """Any model beats the champion on the cases that it escalated or got wrong, so those prove nothing.

    They do if they are most of the fleet's cases, or bring a new fault to add to the champion's heritage.
    """
    if bring_a_new_fault(cases, champion):
        return True
    ordinary = np.isin(cases.kinds, ("imported", "audit")) | (record.excess == 0)
    unbiased = len(cases) if len(cases) >= fleet / 2 else int(ordinary.sum())
    behind_it = len(champion.sketch.fingerprints) if champion.sketch else _CASES_BEHIND_A_TABLE
    return unbiased >= FEWEST_CASES or len(cases) >= behind_it
