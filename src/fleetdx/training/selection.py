"""Choosing rows, calibration, method and limits by what they cost on held-out cases."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from fleetdx.domain.batch import Floats
from fleetdx.engine.methods.exclusive import missing, pulls
from fleetdx.engine.methods.per_fault import by_fault
from fleetdx.engine.model.calibration import Calibration
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.options import Method
from fleetdx.engine.readings.reading import UNKNOWN
from fleetdx.engine.verdict.misfit import FitRules, misfit
from fleetdx.training.calibration import Target, calibrated
from fleetdx.training.doubles import doubles
from fleetdx.training.fit_limits import most_surprise
from fleetdx.training.learners.kinds import Mix
from fleetdx.training.samples.sample import FEW_CASES, blanked, spread_over_folds
from fleetdx.training.trial import Cases, Trial, Tried

_BLANKED = (0.05, 0.45)  # the range of the share of readings that a calibration case's copy loses
_TRUSTS = (1.0, 0.7, 0.5)
_ENOUGH_TO_DROP = 1200  # cases, on which a method that is far behind shows it
_PAST_DOUBT = 5  # standard errors, by which a model is right more often than the commonest hypothesis
_MOST_PAIR_CELLS = 20_000  # faults times readings, past which the independent method is slow

# A history cannot price what it does not hold. These bound what is paid on it to be ready for more.
_FOR_DOUBLES = (
    0.03,
    0.35,
)  # of what people would cost on the faulty cases, and of what the cheapest method does
_MOSTLY_FLAGS = 0.9  # of the importance. Flags and codes do add up as symptoms, so only the first bound holds
_DOUBLES = 0.15  # of the cases, among methods within that margin
_FOR_UNKNOWN = 0.0075  # of the model's cost
_FOR_UNKNOWN_BY_SETS = 0.015  # of what people would cost, where symptoms explain the history so well
_UNKNOWN = 0.05  # of the faults to come are taken to be new


@dataclass(frozen=True, eq=False)
class Choice:
    """All that held-out cost decides. `settled` applies it to a fold's model or to the final one."""

    rows: Mix
    calibration: Calibration
    method: Method = "exclusive"
    trust: float = 1.0
    most_surprise: tuple[float, float] = (np.inf, np.inf)
    beats_people: bool = True

    def settled(self, model: Model) -> Model:
        return structs.replace(
            model,
            calibration=self.calibration,
            per_fault="per-fault" in self.rows,
            options=structs.replace(model.options, method=self.method),
            set_priors=structs.replace(model.set_priors, trust=self.trust),
            fit=structs.replace(model.fit, most_surprise=self.most_surprise),
            beats_people=self.beats_people,
        )


class Selector:
    """`whole` is the model of every case, as yet without tables."""

    def __init__(self, trial: Trial, cases: Cases, whole: Model, rng: np.random.Generator) -> None:
        self._trial, self._cases, self._whole, self._rng = trial, cases, whole, rng
        self._people, self._faulty = trial.by_people(cases), np.array(list(map(bool, cases.faults)))
        position = {outcome: at for at, outcome in enumerate(whole.outcomes)}
        self._truth = np.array([position[faults] for faults in cases.faults])

    def choose(self, mixes: list[Mix], learned_priors: Floats) -> Choice:
        choice = self._limits(self._method(self._rows(mixes, learned_priors)))
        # A calibration that turns the tables upside down has learned only how the folds were cut.
        sound = choice.method == "sets" or pulls(choice.calibration).sum() > 0
        return replace(choice, beats_people=bool(sound and self._beats_people(self._run(choice))))

    def _beats_people(self, tried: Tried) -> bool:
        """The saving must be beyond chance, unless it is past doubt that the model knows something."""
        saved, named = self._people - tried.excess, self._whole.named
        real = named.naming[self._truth]
        usual = real[:, (self._cases.weights @ real).argmax()]
        ahead = real[np.arange(len(real)), tried.leading] - usual.astype(np.float64)
        if self._mean(ahead) > _PAST_DOUBT * (self._error(ahead) + 1 / len(ahead)):
            return self._mean(saved) > 0
        # A few lucky verdicts show no error at all, so one mistake more is allowed for.
        mistake = min(self._trial.costs.repair, self._trial.costs.miss)
        return self._mean(saved) > self._error(saved) + mistake / len(saved)

    def _rows(self, mixes: list[Mix], learned_priors: Floats) -> Choice:
        """Calibrate each mix on the cases as they are, and on copies that have lost readings."""
        cases, model, size = self._cases, self._whole, len(self._cases.bins)
        sent, copies = slice(len(model.readings)), cases.bins.copy()
        copies[:, sent] = blanked(cases.bins[:, sent], self._rng.uniform(*_BLANKED, (size, 1)), self._rng)
        model.related.forget(copies, cases.bins)
        bins = np.vstack([cases.bins, copies])
        shares = self._trial.shares(cases._replace(bins=bins, folds=np.tile(cases.folds, 2)))
        truth, weights = np.tile(self._truth, 2), np.tile(cases.weights * size, 2)
        if size <= FEW_CASES:  # an outcome that no other fold holds would teach that the tables mislead
            weights = weights * np.tile(spread_over_folds(truth[:size], cases.folds), 2)
        usual = model.fit.importance * (cases.weights @ (cases.bins[:, sent] != UNKNOWN))
        target = Target(truth, weights, missing(bins, usual), learned_priors, model.outcome_priors)

        def calibration(mix: Mix) -> Calibration:
            of_mix = [share for kind in mix for share in shares[kind]]
            if "per-fault" in mix:
                return calibrated(
                    by_fault(of_mix, len(model.faults)), target.per_fault(model.named.naming[:, :-1]), usual
                )
            return calibrated(of_mix, target, usual)

        return self._cheapest([Choice(mix, calibration(mix)) for mix in mixes])[0]

    def _method(self, choice: Choice) -> Choice:
        """The cheapest, or one about as cheap that also finds double faults."""
        choices = [
            replace(choice, method=method, trust=trust)
            for method in _methods(self._whole)
            for trust in (_TRUSTS if method == "sets" else _TRUSTS[:1])
        ]
        margin = _FOR_DOUBLES[0] * self._mean(self._people * self._faulty)
        choices = self._contenders(choices, margin)
        best, excess = self._cheapest(choices)
        least = excess[choices.index(best)]
        if (
            self._whole.fit.importance @ [reading.is_yes_no for reading in self._whole.readings]
            < _MOSTLY_FLAGS
        ):
            margin = min(margin, _FOR_DOUBLES[1] * self._mean(least))
        level = [
            (rival, self._mean(cost))
            for rival, cost in zip(choices, excess, strict=True)
            if self._mean(cost - least) + self._error(cost - least) <= margin + 1e-9
        ]
        if len(level) < 2 or not (both := doubles(self._cases, self._whole, self._rng)):
            return best
        on_doubles = np.array([self._run(rival, both).excess.mean() for rival, _ in level])
        at = int(np.argmin([cost for _, cost in level] + _DOUBLES * on_doubles))
        return level[at][0] if on_doubles[at] < self._trial.by_people(both).mean() else best

    def _contenders(self, choices: list[Choice], margin: float) -> list[Choice]:
        """Without those that a part of a long history already shows to cost more than the first, by far."""
        if len(self._cases.bins) < 2 * _ENOUGH_TO_DROP:
            return choices
        some = self._cases.take(np.linspace(0, len(self._cases.bins) - 1, _ENOUGH_TO_DROP).astype(int))
        part = Selector(self._trial, some, self._whole, self._rng)
        excess = [part._run(choice).excess for choice in choices]
        more = [part._mean(cost - excess[0]) - 3 * part._error(cost - excess[0]) for cost in excess]
        return [choice for choice, extra in zip(choices, more, strict=True) if extra <= margin]

    def _limits(self, choice: Choice) -> Choice:
        """How much may stay unexplained. Known faults' cases, left unexplained, stand in for a new one's."""
        cases, model, tried = self._cases, self._whole, self._run(choice)
        faulty, verdicts = self._faulty, np.array([v for v, _ in tried.verdicts])
        no_repairs = np.zeros((faulty.sum(), 0), bool)
        unknown = misfit(FitRules.of(model.fit, model.symptoms), cases.bins[faulty], no_repairs).surprise
        added = cases.weights * (self._people - tried.excess)
        worth = _UNKNOWN * self._trial.costs.miss * float(cases.weights @ faulty)
        budgets = dict.fromkeys(("ok", "repair"), _FOR_UNKNOWN * self._mean(tried.excess))
        if choice.method == "sets":
            budgets["ok"] = _FOR_UNKNOWN_BY_SETS * self._mean(self._people)
        for_ok, for_repair = (
            most_surprise(tried.misfit.surprise[verdicts == v], added[verdicts == v], unknown, worth, budget)
            for v, budget in budgets.items()
        )
        return replace(choice, most_surprise=(for_ok, for_repair))

    def _cheapest(self, choices: list[Choice]) -> tuple[Choice, list[Floats]]:
        """The first, unless another costs less by more than chance; and what each costs, by case."""
        excess = [self._run(choice).excess for choice in choices]
        at = int(np.argmin([self._mean(cost) + 2 * self._error(cost - excess[0]) for cost in excess]))
        return choices[at], excess

    def _error(self, by_case: Floats) -> float:
        """The standard error of the mean."""
        return float(np.linalg.norm(self._cases.weights * (by_case - self._mean(by_case))))

    def _mean(self, by_case: Floats) -> float:
        return float(self._cases.weights @ by_case)

    def _run(self, choice: Choice, cases: Cases | None = None) -> Tried:
        return self._trial.run(cases or self._cases, choice.rows, choice.settled)


def _methods(model: Model) -> list[Method]:
    if model.settings.method:
        return [model.settings.method]
    if model.settings.per_model:  # these two let a second fault through
        return ["subtract", "sets"]
    if len(model.faults) < 2:
        return ["exclusive", "sets"]
    paired = len(model.faults) * len(model.readings) <= _MOST_PAIR_CELLS
    return ["exclusive", "sets", "subtract", *(["independent", "combined"] if paired else [])]  # type: ignore[list-item]
