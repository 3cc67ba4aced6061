"""A small, easy fleet on which rebuilds are quick and their decisions are plain."""

from datetime import UTC, datetime, timedelta
from random import Random

import msgspec

from fleetdx.domain.batch import Batch, History
from fleetdx.domain.messages import Case, Diagnosis, Outcome, encode
from fleetdx.engine.model.model import Model
from fleetdx.formats.table_text import parse_table
from fleetdx.pipeline.imports import import_history
from fleetdx.rebuilds.rebuild import rebuild
from fleetdx.rebuilds.releases import Releases

START = datetime(2026, 1, 1, tzinfo=UTC)
SIGNS = {"pump": "oil", "turbo": "boost", "cooler": "heat", "doser": "nox"}
KNOWN = ("pump", "turbo", "cooler", None)


def labelled(prefix, count, faults=KNOWN, signs=SIGNS, days=None):
    """Each fault raises one reading far above its scatter. `days` is the span of the cases' times."""
    random, cases = Random(prefix), []
    for number in range(count):
        fault = faults[number % len(faults)]
        readings = {
            name: round(random.gauss(12 * (signs.get(fault) == name), 1), 2) for name in SIGNS.values()
        }
        time = days and START + timedelta(days[0] + (days[1] - days[0]) * number / count)
        cases.append((Case(f"{prefix}-{number}", readings, time=time), (fault,) if fault else ()))
    return cases


def history_of(cases):
    return History(Batch.of([case for case, _ in cases]), [faults for _, faults in cases])


def shuffled(cases):
    faults = [faults for _, faults in cases]
    Random(0).shuffle(faults)
    return [(case, wrong) for (case, _), wrong in zip(cases, faults, strict=True)]


def table_model(fault):
    return Model.of_table(parse_table(f"!,,smoke\n{fault},1,1\nok,1,0\n", "a table"))


class Loop:
    """A service, with the verbs of the people round it."""

    def __init__(self, service):
        self.service = service
        self.releases = Releases(service.ledger, service.costs, service.settings.redis_url)

    def load(self, cases):
        import_history(self.service.recorder, history_of(cases))
        return self

    def diagnose(self, cases):
        self.service.models.refresh()
        results = self.service.pipeline.cases([encode(case) for case, _ in cases])
        return [msgspec.json.decode(result.json, type=Diagnosis) for result in results]

    def confirm(self, cases):
        self.service.pipeline.outcomes([encode(Outcome(case.case_id, faults)) for case, faults in cases])
        return self

    def live(self, cases):
        self.diagnose(cases)
        return self.confirm(cases)

    def share_right(self, cases):
        pairs = zip(self.diagnose(cases), cases, strict=True)
        return sum(d.verdict != "escalate" and tuple(d.faults) == real for d, (_, real) in pairs) / len(cases)

    def rebuild(self, **options):
        return rebuild(self.releases, **options)
