"""The logistic learners and the boosted one, each against a plain calculation."""

import numpy as np
import pytest

from fleetdx.domain.messages import Case, Confidence
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.options import TrainSettings
from fleetdx.engine.readings.evidence import Answers
from fleetdx.engine.readings.reading import UNKNOWN
from fleetdx.engine.tables.parts import weigher
from fleetdx.training.learners import logistic
from fleetdx.training.preparation import prepared
from tests.engine import formula
from tests.training.histories import diagnose, history, mixed_history, trained


@pytest.mark.parametrize(("outcomes", "curved"), [([0, 1, 2, 3], False), ([0, 0, 1, 2, 2, 2, 3], True)])
def test_the_gradient_is_that_of_the_log_loss_which_the_engine_gives(outcomes, curved):
    rng = np.random.default_rng(0)
    sample = prepared(history(mixed_history(100)), TrainSettings(), rng).sample
    shape = logistic.TableShape(sample, list(range(len(sample.readings))), np.array(outcomes), curved)
    start = rng.normal(0, 0.3, (shape.size, len(outcomes)))

    def log_loss(parameters):
        shares = weigher(shape.table(parameters, 1), sample.readings, 1e-15).shares(Answers(sample.bins))
        return -np.log(shares[np.arange(len(sample)), sample.outcomes]).mean()

    assert (sample.bins == UNKNOWN).any()
    for parameter, slopes in enumerate(shape.gradient(start, shape.inputs(sample), sample.outcomes)):
        nudge = np.zeros_like(start)
        nudge[parameter] = rng.normal(0, 0.01, len(outcomes))
        change = (log_loss(start + nudge) - log_loss(start - nudge)) / 2
        assert change == pytest.approx(slopes @ nudge[parameter], abs=2e-6)


@pytest.mark.parametrize(
    "unsure", [{}, {"oil": None, "model": None}, {"oil": Confidence(0.7, 230.0)}], ids=str
)
def test_boosted_tables_multiply_what_the_plain_formula_gives_each(unsure):
    cases = [(readings, faults[:1]) for readings, faults in mixed_history(200)]
    model, readings = trained(cases, rows="boosted", method="exclusive", tables=12), cases[0][0] | unsure
    each = [formula.probabilities(table, readings, model.options.cap) for table in model.tables()]
    product = np.prod([[plain[(*outcome, "ok")[0]] for outcome in model.outcomes] for plain in each], axis=0)
    reader = Diagnoser(model).reader
    answers = reader.answers(reader.evidence_of([Case("c", readings)]))
    shares = weigher(model.parts[0], model.asked, model.options.cap).shares(answers)
    assert shares[0] == pytest.approx(product / product.sum(), abs=1e-6)


def test_boosted_tables_learn_a_sharp_rule_among_flags_and_credit_its_readings():
    drawn = np.random.default_rng(0).random((600, 10)) < 0.5
    cases = [
        ({f"f{at}": bool(flag) for at, flag in enumerate(row)}, ("jam",) * bool(row[0] and row[1] != row[2]))
        for row in drawn
    ]
    model = trained(cases[:500], rows="boosted", method="exclusive", tables=64)
    for readings, faults in cases[500:]:
        diagnosis = diagnose(model, readings)
        assert tuple(diagnosis.faults) == faults
        assert not faults or diagnosis.why["jam"].changes[0].reading in ("f0", "f1", "f2")
