"""A year of the simulated fleet: the loop, a model never rebuilt, and LightGBM retrained as often.

All start from the same history of a new fleet. Parts then age, a new fault appears midway, and outcomes come
a week late. fleetdx learns from its escalations and audits, and pays for both; LightGBM from its escalations.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd

from benchmarks import peers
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


def show(name: str, playback: Playback) -> None:
    tally = playback.tally
    escalated = tally.bill.escalations / tally.bill.cases
    shares = " ".join(f"{period.tally.cost_share:.2f}" for period in playback.periods)
    print(
        f"  {name:<14} cost share {tally.cost_share:.3f}, escalated {escalated:5.1%}; by period {shares}",
        flush=True,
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
    for name in options.fleets:
        for seed in options.seeds:
            print(f"{name} fleet, seed {seed}")
            fleet = Fleet(seed, noise=FLEETS[name])
            history, year = history_before(fleet, options.history), list(fleet.cases(options.cases))
            if options.only != "lightgbm":
                show("never rebuilt", never := with_fleetdx(history, year, options.periods, False, seed))
                show("fleetdx", rebuilt := with_fleetdx(history, year, options.periods, True, seed))
                decisions = [period.rebuild for period in rebuilt.periods if period.rebuild]
                print("  rebuilds:", *(f"{r.decision}/{r.figures.half_life_days or '-'}" for r in decisions))
                print(f"  excess cost against never rebuilt: {rebuilt.tally.excess / never.tally.excess:.2f}")
            if options.only != "fleetdx":
                show("LightGBM", played(LightGbm(history), year, options.periods, True))


if __name__ == "__main__":
    main()
