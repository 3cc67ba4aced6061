"""Several models and methods on one history: as they are, or trained afresh on its parts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from fleetdx.domain.batch import History
from fleetdx.domain.costs import Costs
from fleetdx.domain.errors import InputError
from fleetdx.domain.progress import Progress
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.options import TrainSettings
from fleetdx.evaluation.evaluate import Evaluation, Histories, Tally, evaluate, parts_of
from fleetdx.formats.history import Columns
from fleetdx.formats.models import read_model
from fleetdx.library.arguments import as_options

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Trials:
    """Every one of `models` under every one of `methods`, or under its own."""

    models: Sequence[Path]
    methods: Sequence[str]
    options: Mapping[str, Any]
    costs: Costs
    misdiagnoses: int
    progress: Progress

    def as_they_are(self, history: Histories) -> list[Evaluation]:
        """The history is read once for them all."""
        tallies = [
            Tally(self._diagnoser(read_model(path), path, method), self.misdiagnoses)
            for path, method in product(self.models, _or_none(self.methods))
        ]
        for part in parts_of(history):
            for tally in tallies:
                tally.add(part)
        return [tally.evaluation() for tally in tallies]

    def retrained(
        self, history: History, split: str, columns: Columns, choices: Mapping[str, bool]
    ) -> list[tuple[Evaluation, dict[str, str]]]:
        """Each run, and how its training took each column. `choices` keep or ignore columns."""
        from fleetdx.library.training import column_notes, learn, ready_to_learn
        from fleetdx.training.leaks.choices import with_choices
        from fleetdx.training.splits import SPLITS

        history = ready_to_learn(history, columns, with_choices(TrainSettings(), choices))
        training, testing = SPLITS[split](history.confirmed())
        trainings = list(product(_or_none(self.models), _or_none(self.methods), training))
        runs = []
        for at, (path, method, trained_on) in enumerate(trainings):
            settings, progress = with_choices(_settings(path), choices), self._part(at, len(trainings))
            settings = replace(settings, **as_options({"method": method}))
            learned = learn(training[trained_on], self.costs, settings, progress)
            diagnoser, taken = (
                self._diagnoser(learned.model, path, method),
                column_notes(history, learned.columns),
            )
            for tested_on, part in testing.items():
                run = evaluate(diagnoser, part, misdiagnoses=self.misdiagnoses)
                runs.append((replace(run, trained_on=trained_on, tested_on=tested_on), taken))
        return runs

    def _diagnoser(self, model: Model, path: Path | None, method: str | None) -> Diagnoser:
        name = " ".join(filter(None, (self._name(path) if path else None, method))) or None
        changed = model.with_options(**as_options({**self.options, "method": method}))
        return Diagnoser(changed, self.costs, name)

    def _name(self, path: Path) -> str:
        return path.name if len({model.name for model in self.models}) == len(self.models) else str(path)

    def _part(self, at: int, parts: int) -> Progress:
        return lambda done, doing: self.progress((at + done) / parts, doing)


def _or_none(items: Sequence[_Item]) -> Sequence[_Item | None]:
    return items if items else [None]


def _settings(path: Path | None) -> TrainSettings:
    if path is None:
        return TrainSettings()
    model = read_model(path)
    if not model.is_trained:
        raise InputError.at(path, None, "a table text has no training settings; evaluate it without --split")
    return model.settings
