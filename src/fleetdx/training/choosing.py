"""Choosing rows, calibration, method and limits by what they cost on held-out cases."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from fleetdx.batch import Floats
from fleetdx.bayes.calibration import Calibration
from fleetdx.bayes.exclusive import missing
from fleetdx.bayes.model import Model
from fleetdx.bayes.options import Method, Rows
from fleetdx.training.calibrating import slopes
from fleetdx.training.doubles import doubles
from fleetdx.training.sample import blanked
from fleetdx.training.trial import Cases, Trial, Tried

_BLANKED = (0.05, 0.45)  # the range of the share of readings that a calibration case's copy loses
_SEVERAL_MARGIN = (
    0.015,
    0.25,
)  # the most to pay on the history for finding double faults: of people, of the best
_DOUBLES = 0.15  # of the cases, once methods are level on the history
_MOST_PAIR_CELLS = 20_000  # faults times readings, past which the independent method is slow


@dataclass(frozen=True, eq=False)
class Choice:
    """All that held-out cost decides. `settled` applies it to a fold's model or to the final one."""

    rows: tuple[Rows, ...]
    calibration: Calibration
    method: Method = "exclusive"
    trust: float = 1.0
    most_surprise: tuple[float, float] = (np.inf, np.inf)
    farthest: float = np.inf
    beats_people: bool = True

    def settled(self, model: Model) -> Model:
        return structs.replace(
            model,
            calibration=self.calibration,
            options=structs.replace(model.options, method=self.method),
            set_priors=structs.replace(model.set_priors, trust=self.trust),
            fit=structs.replace(model.fit, most_surprise=self.most_surprise),
            beats_people=self.beats_people,
        )


class Chooser:
    def __init__(self, trial: Trial, cases: Cases, whole: Model, rng: np.random.Generator) -> None:
        self._trial, self._cases, self._whole, self._rng = trial, cases, whole, rng
        self._people = trial.by_people(cases)

    def choose(self, mixes: list[tuple[Rows, ...]], blank: Calibration) -> Choice:
        choice = self._method(self._rows(mixes, blank))
        return replace(
            choice, beats_people=self._clearly_less(self._run(choice).excess, self._people, errors=1)
        )

    def _rows(self, mixes: list[tuple[Rows, ...]], blank: Calibration) -> Choice:
        """Calibrate each mix on the cases as they are, and on copies that have lost readings."""
        cases, size = self._cases, len(self._cases.bins)
        bins = np.vstack([cases.bins, blanked(cases.bins, self._rng.uniform(*_BLANKED, size), self._rng)])
        shares = self._trial.shares(cases._replace(bins=bins, folds=np.tile(cases.folds, 2)))
        position = {outcome: at for at, outcome in enumerate(self._whole.outcomes)}
        truth, weights = np.tile([position[f] for f in cases.faults], 2), np.tile(cases.weights * size, 2)
        fitting = missing(bins, blank.usual), blank.log_priors, blank.offsets, truth, weights
        choices = [
            Choice(
                mix,
                structs.replace(blank, slopes=slopes([s for kind in mix for s in shares[kind]], *fitting)),
            )
            for mix in mixes
        ]
        return self._cheapest(choices)[0]

    def _method(self, choice: Choice) -> Choice:
        model = self._whole
        methods: list[Method] = [model.settings.method] if model.settings.method else ["exclusive", "sets"]
        if not model.settings.method and len(model.faults) > 1:
            methods.append("subtract")
            if len(model.faults) * len(model.readings) <= _MOST_PAIR_CELLS:
                methods += ["independent", "combined"]
        if model.settings.per_model and not model.settings.method:
            methods.remove("exclusive")  # it would hide a second fault
        choices = [
            replace(choice, method=m, trust=t)
            for m in methods
            for t in (1, 0.7, 0.5)[: 3 if m == "sets" else 1]
        ]
        best, costs = self._cheapest(choices)
        least = costs[choices.index(best)]
        margin = min(_SEVERAL_MARGIN[0] * self._mean(self._people), _SEVERAL_MARGIN[1] * least + 1e-9)
        level = [(own, cost) for own, cost in zip(choices, costs, strict=True) if cost <= least + margin]
        if len(level) < 2 or not (both := doubles(self._cases, model, self._rng)):
            return best
        on_doubles = [float(self._run(own, both).excess.mean()) for own, _ in level]
        at = int(
            np.argmin([cost + _DOUBLES * double for (_, cost), double in zip(level, on_doubles, strict=True)])
        )
        return level[at][0] if on_doubles[at] < self._trial.by_people(both).mean() else best

    def _cheapest(self, choices: list[Choice]) -> tuple[Choice, list[float]]:
        """The first, unless another costs less by more than chance."""
        excess = [self._run(choice).excess for choice in choices]
        costs = [self._mean(own) for own in excess]
        at = int(np.argmin(costs))
        return choices[at if self._clearly_less(excess[at], excess[0], errors=2) else 0], costs

    def _clearly_less(self, these: Floats, those: Floats, errors: float) -> bool:
        saved = self._mean(those - these)
        return bool(saved > errors * np.linalg.norm(self._cases.weights * (those - these - saved)))

    def _mean(self, by_case: Floats) -> float:
        return float(self._cases.weights @ by_case)

    def _run(self, choice: Choice, cases: Cases | None = None) -> Tried:
        return self._trial.run(cases or self._cases, choice.rows, choice.settled)
