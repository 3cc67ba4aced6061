"""The why of a hypothesis: its prior, the readings that moved it most, and the rest."""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Records
from fleetdx.engine.lanes import LANES
from fleetdx.engine.methods.beliefs import Weighing
from fleetdx.engine.model.model import Model
from fleetdx.engine.readings.evidence import Answers
from fleetdx.engine.why.attribution import ReadingRoles
from fleetdx.engine.why.feed_lines import FeedLines
from fleetdx.engine.why.leading import pick_leading
from fleetdx.engine.why.lines import Wordings

_CELLS_AT_ONCE = 1 << 16  # cases times readings: keeps the credits in the processor's cache


class Explainer:
    def __init__(self, weighing: Weighing, model: Model) -> None:
        self._weighing = weighing
        self.feed = FeedLines(model, model.looks) if model.looks else None
        self._roles = ReadingRoles.of(model, self.feed.groups if self.feed else np.zeros(0, np.int64))
        names = self.feed.sensors if self.feed else [reading.name for reading in model.readings]
        self.wordings = Wordings(model, names, self._roles.moves)
        self._step = max(_CELLS_AT_ONCE // max(len(model.asked), 1) // LANES, 1) * LANES

    def explain(self, answers: Answers, residuals: Floats, probabilities: Floats, whys: Records) -> Records:
        """Fill in each `WHY` from its case and hypothesis. Those of a hypothesis are worked out together."""
        # Cases that are about as likely take much the same paths, which makes forests quicker.
        order = (whys["hypothesis"] + probabilities[whys["case"], whys["hypothesis"]] / 2).argsort()
        for start in range(0, len(order), self._step):
            entries = order[start : start + self._step]
            cases, hypotheses = whys["case"][entries], whys["hypothesis"][entries]
            credits = self._weighing.credit(answers.take(cases), hypotheses, probabilities.take(cases, 0))
            pick_leading(credits, self._roles, residuals, probabilities, entries, whys)
        return whys
