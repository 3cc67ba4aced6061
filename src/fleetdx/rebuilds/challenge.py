"""Training a challenger on the confirmed cases, and pricing it for the gate. Stores nothing."""

from dataclasses import dataclass
from dataclasses import replace as changed
from math import log

import numpy as np
from msgspec.structs import replace

from fleetdx.domain.batch import Floats
from fleetdx.domain.costs import Costs
from fleetdx.domain.errors import TooFewCasesError
from fleetdx.domain.progress import Progress
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.options import TrainSettings
from fleetdx.evaluation.verdicts import excess_costs
from fleetdx.ledger.rebuilds import Decision, Figures
from fleetdx.rebuilds import gate
from fleetdx.rebuilds.champion import TrackRecord
from fleetdx.rebuilds.contest import Contest
from fleetdx.rebuilds.training_set import TrainingSet
from fleetdx.training.half_life import best_half_life
from fleetdx.training.recency import aged, recency, steadied
from fleetdx.training.train import Training, train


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
    except TooFewCasesError as error:
        return Challenge("waiting", str(error), Figures(len(cases)))
    people = _by_people(cases, costs)
    contest = Contest(
        people, excess_costs(costs, challenger.held_out, cases.history.faults), cases.importance(None)
    )
    figures = replace(_figures(challenger, cases, contest, costs), overall=contest.comparison())
    return Challenge(*gate.against_people(contest, "imported" in cases.kinds), figures, challenger)


def objection(champion: Diagnoser, record: TrackRecord, cases: TrainingSet, fleet: int) -> Challenge | None:
    ruling = gate.before_training(champion, record, cases, fleet)
    return Challenge(*ruling, Figures(len(cases))) if ruling else None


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
    half_life = settings.half_life_days
    if _steps_of_growth(len(cases)) > _steps_of_growth(int(record.older.sum())):
        half_life = best_half_life(cases.history, cases.ages, cases.stands_for, costs, settings)
    stands_for = taught.stands_for
    if half_life:
        stands_for = steadied(stands_for, taught.history.faults, recency(taught.ages, half_life))
    try:
        challenger = train(
            aged(taught.history, taught.ages, half_life),
            costs,
            replace(settings, half_life_days=half_life),
            stands_for=stands_for,
            newer=np.pad(record.newer, (0, len(taught) - len(cases))),
            progress=progress,
        )
    except TooFewCasesError as error:
        return Challenge("waiting", str(error), Figures(len(cases)))
    challenger = changed(challenger, held_out=challenger.held_out[: len(cases)])
    excess = excess_costs(costs, challenger.held_out, cases.history.faults)
    contest = Contest(record.excess, excess, cases.importance(half_life))
    figures = _figures(challenger, cases, contest, costs)
    new_faults = gate.unknown_to(champion.model, challenger.model.faults)
    contest = Contest(record.excess, excess, gate.weights(cases, half_life, new_faults))
    older, newer = contest.where(record.older), contest.where(record.newer)
    figures = replace(
        figures,
        new_faults=new_faults,
        overall=contest.where(record.older | record.newer).comparison(),
        older=older.comparison(),
        newer=newer.comparison(),
    )
    lost = gate.forgotten_faults(champion.model, challenger.model, record, cases)
    people = Contest(_by_people(cases, costs), excess, contest.weights).where(record.newer)
    return Challenge(*gate.against_champion(older, newer, people, lost), figures, challenger)


def _steps_of_growth(cases: int) -> int:
    """Trying half-lives takes as long as training, so it is done once in each 5% by which the cases grow.

    >>> [_steps_of_growth(cases) for cases in (20_100, 20_500, 21_100)]
    [203, 203, 204]
    """
    return int(log(cases + 1, 1.05))


def _figures(challenger: Training, cases: TrainingSet, contest: Contest, costs: Costs) -> Figures:
    people = _by_people(cases, costs)
    at_stake = float(people @ contest.weights)
    cost_share = float(contest.challenger @ contest.weights) / at_stake if at_stake else None
    return Figures(len(cases), cost_share, challenger.model.settings.half_life_days)


def _by_people(cases: TrainingSet, costs: Costs) -> Floats:
    return excess_costs(costs, [("escalate", ())] * len(cases), cases.history.faults)
