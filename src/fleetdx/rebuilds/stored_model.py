"""A model from the ledger, under the fault names of today."""

from collections import Counter

from fleetdx.domain.costs import Costs
from fleetdx.domain.names import Faults, key
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.renaming import renamed, without_placeholders
from fleetdx.ledger.faults import FaultNames


class StoredModel:
    """Threads may share it."""

    def __init__(self, model: Model, version: int) -> None:
        self._model, self._version = model, version
        self._last: tuple[dict[str, Faults], Diagnoser] | None = None

    def diagnoser(self, costs: Costs, names: FaultNames) -> Diagnoser:
        """The same one as last time, unless its faults' names or prices have changed."""
        meanings, costs, last = _meanings(self._model, names), names.priced(costs), self._last
        if not last or (last[0], last[1].costs) != (meanings, costs):
            model = renamed(self._model, meanings) if meanings else self._model
            last = self._last = meanings, Diagnoser(without_placeholders(model), costs, str(self._version))
        return last[1]


def _meanings(model: Model, names: FaultNames) -> dict[str, Faults]:
    """Of the names that have changed. A model keeps its one spelling of a fault that nobody has renamed."""
    known = [*model.faults, *(model.looks.parts if model.looks else ())]
    names, spellings = names.including(known), Counter(map(key, set(known)))
    spelled = {key(f): f for f in known if spellings[key(f)] == 1 and key(f) not in names.precedence}
    meanings = {old: tuple(spelled.get(key(new), new) for new in names.of([old])) for old in known}
    return {old: new for old, new in meanings.items() if new != (old,)}
