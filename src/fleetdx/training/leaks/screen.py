"""Which of a history's columns a model may learn from, and why not the others."""

import numpy as np

from fleetdx.domain.batch import Batch, History
from fleetdx.domain.errors import TooFewCasesError
from fleetdx.domain.names import key
from fleetdx.engine.model.options import TrainSettings
from fleetdx.training.columns import Found, find_readings
from fleetdx.training.leaks.answers import gives_the_answer
from fleetdx.training.leaks.asset_and_time import with_asset_and_time
from fleetdx.training.leaks.identifiers import identifies
from fleetdx.training.leaks.values import NEARLY_ALL, ColumnValues, KnownFaults, columns_of

_NAMED_IN_AN_ERROR = 5


def screened(history: History, settings: TrainSettings) -> tuple[Batch, Found]:
    """As `sort_columns`, for a history that must leave something to learn from."""
    batch, found = sort_columns(history, settings)
    if not found.readings:
        aside = [f"; `{name}` is {note}" for name, note in found.notes.items()][:_NAMED_IN_AN_ERROR]
        raise TooFewCasesError(f"the history has no reading to learn from{''.join(aside)}")
    return batch, found


def sort_columns(history: History, settings: TrainSettings) -> tuple[Batch, Found]:
    """The confirmed cases with any assets and times that their columns hold, and the readings among those."""
    catalogue = settings.catalogue
    models = [name for name in (settings.per_model, catalogue and catalogue.reading) if name]
    features = [name for names in catalogue.features.values() for name in names] if catalogue else []
    kept = [*settings.keep, *models, *features]
    batch, notes = with_asset_and_time(history.batch, kept)
    decided, known = set(map(key, [*kept, *settings.ignore, *notes])), KnownFaults.of(history)
    alone = len(batch.names) + bool(batch.codes) == 1
    for column in columns_of(batch):
        if key(column.name) not in decided and (note := _objection(column, known, alone)):
            notes[column.name] = note
    ignored = set(map(key, settings.ignore))
    found = find_readings(batch, [*settings.ignore, *(n for n in notes if key(n) not in ignored)], models)
    found.notes.update(notes)
    return batch, found


def _objection(column: ColumnValues, known: KnownFaults, alone: bool) -> str | None:
    """A column that only a stretch of the cases has, as one import among many, is judged on those too."""
    filled, views = np.flatnonzero(column.filled), [(column, known)]
    if filled[-1] + 1 - filled[0] < NEARLY_ALL * len(column.filled):
        stretch = slice(filled[0], filled[-1] + 1)
        views.append((column.take(stretch), known.take(stretch)))
    for values, found in views:
        if len(found.outcomes) < 2:
            continue
        if why := gives_the_answer(values, found, alone=alone):
            return f"set aside as giving the answer away: {why}"
        if why := identifies(values, found):
            return f"set aside: {why}"
    return None
