"""Training: learn tables on folds, calibrate and choose by held-out cost, then learn them on everything."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fleetdx.batch import Floats, History
from fleetdx.bayes.calibration import Calibration
from fleetdx.bayes.evidence import Answers, Evidence
from fleetdx.bayes.exclusive import Part, missing, weigher
from fleetdx.bayes.fit import Fit, only_flags
from fleetdx.bayes.judging import Judge
from fleetdx.bayes.model import Examples, Model
from fleetdx.bayes.options import Options, TrainSettings
from fleetdx.bayes.readings import UNKNOWN
from fleetdx.bayes.sets import set_priors
from fleetdx.costs import DEFAULT_COSTS, Bill, Costs
from fleetdx.messages import Verdict
from fleetdx.names import Faults
from fleetdx.training.calibrating import slopes
from fleetdx.training.events import gains as reading_gains
from fleetdx.training.fitted import fitted
from fleetdx.training.minimised import minimised
from fleetdx.training.preparing import prepared
from fleetdx.training.profiles import profiles
from fleetdx.training.sample import Sample, folds

CAP = 1e-15


@dataclass(frozen=True)
class Training:
    """A model, and what it did on cases that it had not seen."""

    model: Model
    held_out: list[tuple[Verdict, Faults]]
    bill: Bill
    choices: dict[str, str]
    columns: dict[str, str]


def train(
    history: History,
    costs: Costs = DEFAULT_COSTS,
    settings: TrainSettings = TrainSettings(),  # noqa: B008
    *,
    stands_for: Floats | None = None,
    progress: Callable[[float, str], None] | None = None,
) -> Training:
    if stands_for is not None:
        stands_for = stands_for[[faults is not None for faults in history.faults]]
    history, columns, reader, sample = prepared(history.confirmed(), settings)
    rng, fold, count = np.random.default_rng(settings.seed), folds(history, 4), len(sample.named)
    mix = sample.weights * (1 if stands_for is None else stands_for)
    mix = mix / mix.mean()

    def learn(some: Sample) -> list[Part]:
        return [minimised(some, settings.tables, rng), fitted(some, rng)]

    held = np.zeros((2, len(sample), count))
    for at in range(4):
        if progress:
            progress(at / 5, f"fold {at + 1} of 4")
        if 0 < (fold == at).sum() < len(fold):
            for kind, part in enumerate(learn(sample.take(fold != at))):
                held[kind, fold == at] = weigher(part, sample.readings, count, CAP).shares(
                    Answers(sample.bins[fold == at])
                )
    gains = reading_gains(sample) + 1e-9
    usual = gains * (sample.bins != UNKNOWN).mean(axis=0) / gains.sum()
    priors = (np.bincount(sample.outcomes, mix, count) + 0.01) / (len(mix) + 0.01 * count)
    log_priors = np.log((sample.totals + 0.01) / (len(mix) + 0.01 * count))
    offsets, lacking = np.log(priors) - log_priors, missing(sample.bins, usual)
    fitting = slopes(list(held), lacking, log_priors, offsets, sample.outcomes, mix)
    calibration = Calibration(fitting, offsets, log_priors, usual)
    symptoms, means = profiles(sample)
    fit = Fit(
        gains / gains.sum(),
        (0.25, 0.125),
        np.zeros(len(symptoms.events)),
        0.0,
        (1.0, 1.0),
        np.zeros(len(sample.named.faults), bool),
        only_flags(sample.readings) and not sample.named.may_be_ok,
    )
    rows = np.sort(rng.permutation(len(sample))[:2048])
    values = reader.evidence(history.batch.take(rows)).values
    model = Model(
        list(sample.readings),
        list(sample.named.names),
        priors,
        learn(sample),
        means,
        symptoms,
        set_priors(sample.named, priors),
        fit,
        Options(settings.method or "exclusive", CAP, settings.boundary, settings.independent_boundary),
        calibration,
        settings,
        columns.ignored,
        Examples([history.batch.ids[r] for r in rows], sample.outcomes[rows], values),
    )
    beliefs = sample.named.beliefs(calibration.apply(list(held), lacking))
    judged = Judge(model, costs).verdicts(Evidence(values[:0]), Answers(sample.bins), beliefs)
    held_out = list(zip(judged.verdicts, judged.faults, strict=True))
    bill = costs.total((*own, real or ()) for own, real in zip(held_out, history.faults, strict=True))
    return Training(
        model, held_out, bill, {"rows": "minimised and fitted", "method": model.options.method}, columns.notes
    )
