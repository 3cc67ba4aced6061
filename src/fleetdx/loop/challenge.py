"""Training a challenger on the confirmed cases, and judging it against the champion. Stores nothing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from fleetdx.batch import Floats
from fleetdx.bayes.diagnoser import Diagnoser
from fleetdx.costs import Costs
from fleetdx.errors import InputError
from fleetdx.evaluation.difference import excess_costs
from fleetdx.ledger.rebuilds import Decision, Figures
from fleetdx.loop import gate
from fleetdx.loop.champion import Record
from fleetdx.loop.gate import Contest
from fleetdx.loop.predictability import unpredictable
from fleetdx.loop.training_set import TrainingSet
from fleetdx.names import key
from fleetdx.training.recency import aged, best_half_life
from fleetdx.training.train import Training, train

Progress = Callable[[float, str], None]
_CASES_BEHIND_A_TABLE = 100  # what a table written by hand is taken to be worth


@dataclass(frozen=True)
class Challenge:
    """There is no `challenger` if the rebuild ended before training, or the cases gave no model."""

    decision: Decision
    reason: str
    figures: Figures
    challenger: Training | None = None


def first_challenge(cases: TrainingSet, costs: Costs, progress: Progress | None) -> Challenge:
    """A history that someone imported gives what `train` gives. Outcomes alone must justify a model."""
    try:
        challenger = train(cases.history, costs, stands_for=cases.stands_for, progress=progress)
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


def objection(champion: Diagnoser, record: Record, cases: TrainingSet) -> Challenge | None:
    """Why no challenger should be trained on these cases, if there is a reason."""
    if noise := unpredictable(champion, record, cases):
        return Challenge("held", noise, Figures(len(cases)))
    if record.newer.all() and not _speak_for_the_fleet(champion, record, cases):
        reason = (
            "the champion was not trained on this ledger, whose outcomes are nearly all of hard cases; "
            "import its history, or let audits be answered"
        )
        return Challenge("waiting", reason, Figures(len(cases)))
    return None


def challenge(
    champion: Diagnoser, record: Record, cases: TrainingSet, progress: Progress | None
) -> Challenge:
    """Train with the champion's own settings, and put the result to the gate."""
    costs, settings = champion.costs, champion.model.settings
    half_life = best_half_life(cases.history, cases.ages, cases.stands_for, costs, settings)
    try:
        challenger = train(
            aged(cases.history, cases.ages, half_life, record.newer),
            costs,
            replace(settings, half_life_days=half_life),
            stands_for=cases.stands_for,
            progress=progress,
        )
    except InputError as error:
        return Challenge("waiting", str(error), Figures(len(cases)))
    excess = excess_costs(costs, challenger.held_out, cases.history.faults)
    contest = Contest(record.excess, excess, cases.importance(half_life))
    figures = _figures(challenger, cases, contest, costs)
    known = set(map(key, champion.model.faults))
    new_faults = tuple(fault for fault in challenger.model.faults if key(fault) not in known)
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
    people = Contest(_by_people(cases, costs), excess, contest.weights).where(record.newer)
    return Challenge(*gate.against_champion(older, newer, people), figures, challenger)


def _figures(challenger: Training, cases: TrainingSet, contest: Contest, costs: Costs) -> Figures:
    people = _by_people(cases, costs)
    at_stake = float(people @ contest.weights)
    cost_share = float(contest.challenger @ contest.weights) / at_stake if at_stake else None
    return Figures(len(cases), cost_share, challenger.model.settings.half_life_days)


def _by_people(cases: TrainingSet, costs: Costs) -> Floats:
    return excess_costs(costs, [("escalate", ())] * len(cases), cases.history.faults)


def _speak_for_the_fleet(champion: Diagnoser, record: Record, cases: TrainingSet) -> bool:
    """Any model beats the champion on the cases that it escalated or got wrong, so those prove nothing."""
    ordinary = np.isin(cases.kinds, ("imported", "audit")) | (record.excess == 0)
    behind_it = len(examples.ids) if (examples := champion.model.examples) else _CASES_BEHIND_A_TABLE
    return int(ordinary.sum()) >= gate.FEWEST_CASES or len(cases) >= behind_it
