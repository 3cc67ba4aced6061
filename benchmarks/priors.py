"""How near a rebuild comes to the true mix of faults, from escalations and audits alone.

A steady simulated fleet is diagnosed by one model, which is then rebuilt. A seed draws cases and audits.
"""

import argparse
from collections import Counter
from datetime import UTC, datetime

from benchmarks.tables import Table
from benchmarks.year import history_before, played
from fleetdx.demo.fleet import Fleet
from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.domain.names import OK
from fleetdx.engine.model.model import Model
from fleetdx.rebuilds.rebuild import rebuild
from fleetdx.runtime.service_settings import ServiceSettings
from fleetdx.simulation.backtest import Sandbox
from fleetdx.simulation.playback import Labelled

COMMON = 0.05


def prior_errors(model: Model, year: list[Labelled]) -> dict[str, float]:
    """Relative to the true share, for `ok` and each fault above 5%."""
    counts = Counter(name for _, faults in year for name in faults or [OK])
    shares = {name: count / len(year) for name, count in counts.items()}
    return {name: model.priors[name] / share - 1 for name, share in shares.items() if share > COMMON}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=50_000)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 3], metavar=("FIRST", "END"))
    options = parser.parse_args()
    first_model = None
    title = f"Relative error of a rebuilt model's priors, for `ok` and the faults above {COMMON:.0%}"
    table = Table(title, "seed", "cases", "half-life, days", "largest error, %")
    for seed in range(*options.seeds):
        fleet = Fleet(seed, wear=0, new_fault_at=0)
        year = list(fleet.cases(options.cases))
        with Sandbox.open(ServiceSettings(), DEFAULT_COSTS, seed) as sandbox:
            sandbox.load(history())
            if first_model:
                sandbox.releases.install(first_model)
                sandbox.service.models.refresh()
            else:
                first_model = sandbox.releases.diagnoser_of(sandbox.rebuild().version).model
            playback = played(sandbox, year, 1, rebuilds=False)
            playback.answer(until=datetime.max.replace(tzinfo=UTC))
            model = sandbox.releases.diagnoser_of(rebuild(sandbox.releases, force=True).version).model
        worst = max(map(abs, prior_errors(model, year).values()))
        table.add(seed, len(year), model.settings.half_life_days or "none", 100 * worst)
    table.close(worst=max)


def history() -> list[Labelled]:
    """As in a workshop's records, most healthy cases are missing, so its mix is not the fleet's."""
    before = history_before(Fleet(), 1_500, new_fault_at=0)
    return [(case, faults) for at, (case, faults) in enumerate(before) if faults or at % 3 == 0]


if __name__ == "__main__":
    main()
