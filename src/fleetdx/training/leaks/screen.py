"""Which of a history's columns a model may learn from, and why not the others."""

from fleetdx.domain.batch import Batch, History
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import key
from fleetdx.engine.model.options import TrainSettings
from fleetdx.training.columns import Found, find_readings
from fleetdx.training.leaks.answers import gives_the_answer
from fleetdx.training.leaks.asset_and_time import with_asset_and_time
from fleetdx.training.leaks.identifiers import identifies
from fleetdx.training.leaks.values import Answers, columns_of

_NAMED_IN_AN_ERROR = 5


def screened(history: History, settings: TrainSettings) -> tuple[Batch, Found]:
    """The batch with any assets and times that its columns hold, and the readings to learn from.

    Every case must be confirmed, and there must be two outcomes or more.
    """
    catalogue = settings.catalogue
    models = [name for name in (settings.per_model, catalogue and catalogue.reading) if name]
    features = [name for names in catalogue.features.values() for name in names] if catalogue else []
    kept = [*settings.keep, *models, *features]
    batch, notes = with_asset_and_time(history.batch, kept)
    decided, answers = set(map(key, [*kept, *settings.ignore, *notes])), Answers(history.faults)
    for column in columns_of(batch):
        if key(column.name) in decided:
            continue
        if why := gives_the_answer(column, answers, batch):
            notes[column.name] = f"set aside as giving the answer away: {why}"
        elif why := identifies(column, answers):
            notes[column.name] = f"set aside: {why}"
    ignored = set(map(key, settings.ignore))
    found = find_readings(batch, [*settings.ignore, *(n for n in notes if key(n) not in ignored)], models)
    found.notes.update(notes)
    if not found.readings:
        aside = [f"; `{name}` is {note}" for name, note in found.notes.items()][:_NAMED_IN_AN_ERROR]
        raise InputError(f"the history has no reading to learn from{''.join(aside)}")
    return batch, found
