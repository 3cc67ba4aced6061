"""Fill numba's cache by training and diagnosing in every way, so that a container compiles nothing."""

from dataclasses import replace
from typing import get_args

import numpy as np

from fleetdx.advice.next_check import next_checks
from fleetdx.advice.similar import similar_cases
from fleetdx.demo.fleet import Fleet
from fleetdx.domain.messages import Case
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.looks import Conditions, LookRecipe, SummaryKind
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.options import Method, TrainSettings
from fleetdx.engine.model.order_texts import LearnedTexts
from fleetdx.feeds.looks import cutting, summaries
from fleetdx.formats.model_file import dump_model, load_model
from fleetdx.formats.tabular.split_columns import SplitColumns
from fleetdx.training.train import train

if __name__ == "__main__":
    cutting.warm_up()
    list(SplitColumns.of(b"c1,2.5\n", ",", 2) or ())
    conditions = Conditions([0], np.zeros(2), np.ones(2), np.zeros((2, 2)), np.ones(2), 1.0)
    kinds = list(get_args(SummaryKind))
    summaries.warm_up(
        LookRecipe(1.0, ["load", "oil"], conditions, ["P0087"], ["pump"], LearnedTexts(), kinds, 0.0)
    )
    trained = train(history := Fleet().history(500)).model
    boosted = train(history, settings=TrainSettings("boosted", "exclusive", tables=4)).model
    cases = [Case("nothing is known"), *(case for case, _ in Fleet(seed=1).cases(20))]
    for order in "CF":  # messages come row by row, and files column by column
        Diagnoser(trained).evidence(
            replace(history.batch, numbers=np.array(history.batch.numbers, order=order))
        )
    for model in (trained, boosted, Model.of_table(trained.profiles())):
        for method in get_args(Method):
            diagnoser = Diagnoser(load_model(dump_model(model.with_options(method=method)), "the sample"))
            diagnoser.warm_up()
            diagnoses = diagnoser.diagnose(cases)
            list(diagnoses)
            similar_cases(diagnoser, diagnoses.evidence)
            next_checks(diagnoser, diagnoses.evidence)
