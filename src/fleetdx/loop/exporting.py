"""The confirmed cases as a history, for a file."""

from fleetdx.batch import Batch, History
from fleetdx.ledger import Ledger
from fleetdx.loop.confirmed import confirmed_cases
from fleetdx.loop.training_set import TrainingSet


def confirmed_history(ledger: Ledger) -> History:
    """What a rebuild would train on: each case as it stood at its verdict."""
    found = TrainingSet.of(confirmed_cases(ledger))
    return found.history if found else History(Batch.of([]), [])
