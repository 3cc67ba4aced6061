"""How near a small fleet's estimated cost comes to the truth, by month and for the year.

One model is trained once. For each seed a year is played through the real loop, in this process, and only
escalations and audits get outcomes. A seed draws the cases and the audits.
"""

import argparse
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import groupby
from random import Random
from statistics import mean
from typing import NamedTuple

from benchmarks.tables import Table
from fleetdx.demo.fleet import Fleet
from fleetdx.demo.trucks import FAULTS
from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.engine.model.model import Model
from fleetdx.runtime.service_settings import ServiceSettings
from fleetdx.simulation.backtest import Sandbox
from fleetdx.simulation.playback import Labelled, Playback
from fleetdx.training.train import train

NEAR = 0.10


class Scenario(NamedTuple):
    noise: float = 1.0  # against the 1 that the model was trained on
    hidden: float = 0.0  # the share of cases with a fault that no reading shows


SCENARIOS = {"as trained": Scenario(), "noisier": Scenario(noise=1.5), "hidden faults": Scenario(hidden=0.04)}


class PlayedYear(NamedTuple):
    share: float
    overconfidence: float  # the sure verdicts' excess, over what the model expected
    audit_rate: float
    months_with_a_figure: float
    months_near: float
    share_held: bool
    cost_held: bool
    width: float


def year_of(scenario: Scenario, seed: int, cases: int) -> Iterator[Labelled]:
    random = Random(f"hidden {seed}")
    for case, faults in Fleet(seed, noise=scenario.noise, wear=0, new_fault_at=1).cases(cases):
        unseen = [random.choice(FAULTS).name] if random.random() < scenario.hidden else []
        yield case, tuple(sorted({*faults, *unseen}))


def played(model: Model, year: Iterator[Labelled], seed: int) -> PlayedYear:
    with Sandbox.open(ServiceSettings(), DEFAULT_COSTS, seed) as sandbox:
        sandbox.releases.install(model)
        sandbox.service.models.refresh()
        playback, expected = Playback(sandbox, DEFAULT_COSTS, timedelta(days=7)), 0.0
        for _, month in groupby(year, lambda labelled: labelled[0].time.month):
            for step in playback.period(month, step=250):
                expected += sum(told.expected_cost for _, told, _ in step if not told.reason)
        playback.answer(until=datetime.max.replace(tzinfo=UTC))
        whole = sandbox.service.reports.overall().estimated
        months = [month.report.estimated for month in sandbox.service.reports.periods("month")]
    truth, bill = playback.tally.with_audits, playback.tally.bill
    errors = [
        abs(month.cost_share - true.tally.cost_share)
        for month, true in zip(months, playback.periods, strict=True)
        if month
    ]
    return PlayedYear(
        truth.cost_share,
        (bill.excess - bill.escalations * DEFAULT_COSTS.diagnose) / expected,
        playback.tally.audits / (bill.cases - bill.escalations),
        len(errors) / len(months),
        sum(error <= NEAR for error in errors) / len(months),
        whole.cost_share_low <= truth.cost_share <= whole.cost_share_high,
        whole.cost_low <= truth.cost <= whole.cost_high,
        whole.cost_share_high - whole.cost_share_low,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=750, help="in a month")
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 20], metavar=("FIRST", "END"))
    options = parser.parse_args()
    model = train(Fleet(seed=1000, wear=0, new_fault_at=1).history(3000)).model
    table = Table(
        "The estimated cost share against the true one",
        *("fleet", "years", "true cost share", "mistakes over expected", "audited", "months estimated"),
        *(f"months within {NEAR}", "years whose interval holds the share", "holds the cost", "its width"),
    )
    for name, scenario in SCENARIOS.items():
        years = [played(model, year_of(scenario, s, 12 * options.cases), s) for s in range(*options.seeds)]
        found = PlayedYear(*map(mean, zip(*years, strict=True)))
        table.add(
            *(name, len(years), found.share, found.overconfidence, f"{found.audit_rate:.1%}"),
            *(f"{found.months_with_a_figure:.0%}", f"{found.months_near:.0%}"),
            *(sum(bool(y.share_held) for y in years), sum(bool(y.cost_held) for y in years), found.width),
        )


if __name__ == "__main__":
    main()
