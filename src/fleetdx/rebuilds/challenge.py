"""Training a challenger on the confirmed cases, and judging it against the champion. Stores nothing."""

from collections.abc import Iterable
from dataclasses import dataclass
from dataclasses import replace as changed

import numpy as np
from msgspec.structs import replace

from fleetdx.domain.batch import Floats
from fleetdx.domain.costs import Costs
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import Faults, key
from fleetdx.domain.progress import Progress
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.options import TrainSettings
from fleetdx.evaluation.difference import excess_costs
from fleetdx.ledger.rebuilds import Decision, Figures
from fleetdx.rebuilds import gate
from fleetdx.rebuilds.champion import TrackRecord
from fleetdx.rebuilds.gate import Contest
from fleetdx.rebuilds.predictability import unpredictable
from fleetdx.rebuilds.training_set import TrainingSet
from fleetdx.training.recency import aged, best_half_life, recency, steadied
from fleetdx.training.train import Training, train

_CASES_BEHIND_A_TABLE = 100  # what a table written by hand is taken to be worth
_CASES_OF_NEW_FAULTS = 10


@dataclass(frozen=True)
class Challenge:
    """There is no `challenger` if the rebuild ended before training, or the cases gave no model."""

    decision: Decision
    reason: str
    figures: Figures
    challenger: Training | None = None


def first_challenge(
    cases: TrainingSet, costs: Costs, progress: Progress | None, settings: TrainSettings | None = None
) -> Challenge:
    """A history that someone imported gives what `train` gives. Outcomes alone must justify a model."""
    try:
        challenger = train(cases.history, costs, settings, stands_for=cases.stands_for, progress=progress)
    except InputError as error:
        return Challenge("waiting", str(error), Figures(len(cases)))
    people = _by_people(cases, costs)
    contest = Contest(
        people, excess_costs(costs, challenger.held_out, cases.history.faults), cases.importance(None)
    )
    figures = replace(_figures(challenger, cases, contest, costs), overall=contest.comparison())
    if "imported" in cases.kinds:
        return Challenge("promoted", "the first model, from imported history", figures, challenger)
    return Challenge(*gate.against_people(contest), figures, challenger)


def objection(champion: Diagnoser, record: TrackRecord, cases: TrainingSet, fleet: int) -> Challenge | None:
    """Why no challenger should be trained on these cases, if there is a reason. `fleet` counts all cases."""
    if noise := unpredictable(champion, record, cases):
        return Challenge("held", noise, Figures(len(cases)))
    if record.newer.all() and not _speak_for_the_fleet(champion, record, cases, fleet):
        reason = (
            "the champion was not trained on this ledger, whose outcomes are few or mostly of hard cases; "
            "import its history, or let audits be answered"
        )
        return Challenge("waiting", reason, Figures(len(cases)))
    return None


def challenge(
    champion: Diagnoser,
    record: TrackRecord,
    cases: TrainingSet,
    taught: TrainingSet,
    progress: Progress | None,
    settings: TrainSettings | None = None,
) -> Challenge:
    """Train on `taught`, which starts with `cases`, by default as the champion was; judge on `cases`."""
    costs, settings = champion.costs, settings or champion.model.settings
    half_life = best_half_life(cases.history, cases.ages, cases.stands_for, costs, settings)
    stands_for = taught.stands_for
    if half_life:
        stands_for = steadied(stands_for, taught.history.faults, recency(taught.ages, half_life))
    try:
        challenger = train(
            aged(taught.history, taught.ages, half_life, np.pad(record.newer, (0, len(taught) - len(cases)))),
            costs,
            replace(settings, half_life_days=half_life),
            stands_for=stands_for,
            progress=progress,
        )
    except InputError as error:
        return Challenge("waiting", str(error), Figures(len(cases)))
    challenger = changed(challenger, held_out=challenger.held_out[: len(cases)])
    excess = excess_costs(costs, challenger.held_out, cases.history.faults)
    contest = Contest(record.excess, excess, cases.importance(half_life))
    figures = _figures(challenger, cases, contest, costs)
    new_faults = _unknown_to(champion.model, challenger.model.faults)
    if new_faults:  # at their full weight, the luck of two or three audits can keep one out for months
        contest = Contest(record.excess, excess, contest.weights / np.sqrt(cases.stands_for))
    older, newer = contest.where(record.older), contest.where(record.newer)
    figures = replace(
        figures,
        new_faults=new_faults,
        overall=contest.where(record.older | record.newer).comparison(),
        older=older.comparison(),
        newer=newer.comparison(),
    )
    lost = _unknown_to(challenger.model, champion.model.faults)
    if lost and record.newer.all() and "imported" not in cases.kinds and not newer.saving.beyond_noise:
        reason = f"the challenger saves nothing clear, and would forget {lost[0]!r}, as no case confirms it"
        return Challenge("refused", reason, figures, challenger)
    people = Contest(_by_people(cases, costs), excess, contest.weights).where(record.newer)
    return Challenge(*gate.against_champion(older, newer, people), figures, challenger)


def bring_a_new_fault(cases: TrainingSet, champion: Model) -> bool:
    named = (fault for faults in cases.history.faults for fault in faults or ())
    return len(_unknown_to(champion, named)) >= _CASES_OF_NEW_FAULTS


def _figures(challenger: Training, cases: TrainingSet, contest: Contest, costs: Costs) -> Figures:
    people = _by_people(cases, costs)
    at_stake = float(people @ contest.weights)
    cost_share = float(contest.challenger @ contest.weights) / at_stake if at_stake else None
    return Figures(len(cases), cost_share, challenger.model.settings.half_life_days)


def _by_people(cases: TrainingSet, costs: Costs) -> Floats:
    return excess_costs(costs, [("escalate", ())] * len(cases), cases.history.faults)


def _unknown_to(model: Model, faults: Iterable[str]) -> Faults:
    known = set(map(key, model.faults))
    return tuple(fault for fault in faults if key(fault) not in known)


def _speak_for_the_fleet(champion: Diagnoser, record: TrackRecord, cases: TrainingSet, fleet: int) -> bool:
    """Any model beats the champion on the cases that it escalated or got wrong, so those prove nothing.

    They do if they are most of the fleet's cases, or bring a new fault to add to the champion's heritage.
    """
    model = champion.model
    if bring_a_new_fault(cases, model):
        return True
    ordinary = np.isin(cases.kinds, ("imported", "audit")) | (record.excess == 0)
    unbiased = len(cases) if len(cases) >= fleet / 2 else int(ordinary.sum())
    behind_it = len(model.examples.ids) if model.examples else _CASES_BEHIND_A_TABLE
    return unbiased >= gate.FEWEST_CASES or len(cases) >= behind_it
