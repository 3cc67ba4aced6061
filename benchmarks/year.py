"""A year of the simulated fleet: the loop, a model never rebuilt, and LightGBM retrained as often.

All start from the same history of a new fleet. Parts then age, a new fault appears midway, and outcomes come
a week late. fleetdx learns from its escalations and audits, and pays for both; LightGBM from its escalations.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from statistics import median

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.tables import Table
from fleetdx.demo.fleet import YEAR, Fleet
from fleetdx.demo.trucks import CODE_DESCRIPTIONS
from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.domain.messages import Case, Diagnosis, Outcome
from fleetdx.domain.names import spell_faults
from fleetdx.runtime.service_settings import ServiceSettings
from fleetdx.simulation.backtest import Sandbox
from fleetdx.simulation.playback import Entrance, Labelled, Playback, sizes

FLEETS = {"clean": 1.0, "noisy": 1.5}
DELAY = timedelta(days=7)


class LightGbm:
    """An `Entrance` that is tuned afresh at each rebuild, on its history and its own escalations."""

    def __init__(self, history: Sequence[Labelled]) -> None:
        self._confirmed = list(history)
        self._escalated: dict[str, Case] = {}
        self.rebuild()

    def diagnose(self, cases: Sequence[Case]) -> list[Diagnosis]:
        x = self._peer.features.matrix(_frame(cases))
        judged = self._peer.judge(np.array([model.predict(x) for model in self._peer.models]))
        told = list(zip(cases, judged.verdicts, judged.faults, strict=True))
        self._escalated |= {case.case_id: case for case, verdict, _ in told if verdict == "escalate"}
        return [
            Diagnosis(case.case_id, 1, None, verdict, list(named), None, 0.0, {}, False, {}, [])
            for case, verdict, named in told
        ]

    def confirm(self, outcomes: Sequence[Outcome]) -> None:
        self._confirmed += [(self._escalated.pop(outcome.case_id), outcome.faults) for outcome in outcomes]

    def rebuild(self) -> None:
        cases, faults = zip(*self._confirmed, strict=True)
        self._peer = peers.fit("lightgbm", _frame(cases).assign(faults=list(map(spell_faults, faults))))


def _frame(cases: Sequence[Case]) -> pd.DataFrame:
    rows = [case.readings | {code: code in case.codes for code in CODE_DESCRIPTIONS} for case in cases]
    return pd.DataFrame(rows).astype({"smoke": float})


def history_before(fleet: Fleet, size: int, new_fault_at: float = 1) -> list[Labelled]:
    """The year before, when the trucks were new."""
    start = fleet.start - YEAR
    new = replace(fleet, seed=fleet.seed + 1000, wear=0, new_fault_at=new_fault_at, start=start, prefix="old")
    return list(new.cases(size))


def played(entrance: Entrance, year: list[Labelled], periods: int, rebuilds: bool) -> Playback:
    playback, start = Playback(entrance, DEFAULT_COSTS, DELAY), 0
    for size in sizes(len(year), periods):
        if start and rebuilds:
            playback.rebuild()
        list(playback.period(year[start : (start := start + size)], step=1000))
    return playback


def with_fleetdx(
    history: list[Labelled], year: list[Labelled], periods: int, rebuilds: bool, seed: int
) -> Playback:
    settings = ServiceSettings() if rebuilds else ServiceSettings(audit_rate=0)
    with Sandbox.open(settings, DEFAULT_COSTS, seed) as sandbox:
        sandbox.load(history)
        sandbox.rebuild()
        return played(sandbox, year, periods, rebuilds)


def figures(playback: Playback) -> tuple[float, float, float, str, int | str]:
    tally, shares = playback.tally, [period.tally.cost_share for period in playback.periods]
    decisions = [period.rebuild.decision for period in playback.periods if period.rebuild]
    escalated = f"{tally.bill.escalations / tally.bill.cases:.1%}"
    return (
        tally.cost_share,
        median(shares),
        max(shares),
        escalated,
        decisions.count("promoted") if decisions else "",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=24_000)
    parser.add_argument("--history", type=int, default=2_000)
    parser.add_argument("--periods", type=int, default=12)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--fleets", nargs="+", choices=FLEETS, default=list(FLEETS))
    parser.add_argument("--only", choices=["fleetdx", "lightgbm"])
    options = parser.parse_args()
    table = Table(
        "Cost share over a simulated year",
        *("fleet", "seed", "entrant", "the year", "median period", "worst period", "escalated", "promotions"),
    )
    for name in options.fleets:
        for seed in options.seeds:
            fleet = Fleet(seed, noise=FLEETS[name])
            history, year = history_before(fleet, options.history), list(fleet.cases(options.cases))
            if options.only != "lightgbm":
                for entrant, rebuilds in {"fleetdx, never rebuilt": False, "fleetdx": True}.items():
                    playback = with_fleetdx(history, year, options.periods, rebuilds, seed)
                    table.add(name, seed, entrant, *figures(playback))
            if options.only != "fleetdx":
                playback = played(LightGbm(history), year, options.periods, True)
                table.add(name, seed, "LightGBM", *figures(playback))


if __name__ == "__main__":
    main()
