"""The whole fleet at a glance: the money at risk on each asset, its open cases, and who has gone silent."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Literal, NamedTuple

from msgspec import Struct
from sqlalchemy import Connection

from fleetdx.domain.costs import Costs
from fleetdx.feeds.looks.cases import moment
from fleetdx.feeds.looks.pace import spell_span
from fleetdx.feeds.watched import pace_of
from fleetdx.ledger import faults
from fleetdx.ledger.feed import assets, standings
from fleetdx.ledger.listings.browse import Browse, Listed
from fleetdx.ledger.sql.database import Ledger

FleetView = Literal["at_risk", "open", "silent", "unheard"]
_CASES_SHOWN = 3  # of one asset


class Standing(Struct):
    """One asset. `risk` is the repair and the miss of each fault, times its chance at the last look.

    `suspect` is the fault with most of that, and `chance` is its probability. `in_workshop` says that an
    unplanned order has been open since then, which ends the risk.
    """

    asset: str
    risk: float
    suspect: str | None
    chance: float | None
    in_workshop: bool
    last_look: datetime | None
    silent: bool
    cases: list[Listed]


class FleetOverview(Struct):
    """`clock` is the time that half of the assets have reached, and an asset a `horizon` behind is silent.

    `counts` has the number of assets in each view, and `risk` is that of the whole fleet.
    """

    clock: datetime | None
    horizon: str
    reporting: int
    risk: float
    counts: dict[FleetView, int]
    items: list[Standing]
    next: int | None


class _Risk(NamedTuple):
    money: float = 0.0
    suspect: str | None = None
    chance: float | None = None


def silent_before(db: Connection) -> float | None:
    """An asset is silent once it is a horizon behind the fleet, since a whole fault could pass unseen."""
    clock = assets.last_look(db)
    return None if clock is None else clock - pace_of(db).horizon


def fleet_overview(ledger: Ledger, costs: Costs, view: FleetView, start: int, limit: int) -> FleetOverview:
    """An asset that awaits an audit has the stake that the queue gives it, whatever it shows."""
    with ledger.snapshot() as db:
        horizon, cutoff, every = pace_of(db).horizon, silent_before(db), standings.every(db)
        troubled, queued = standings.open_troubles(db, horizon), standings.queued(db)
        in_hand = standings.in_workshop(db, horizon)
        risks = _risks(db, costs, [one for one in every.values() if one.asset not in in_hand])
        audited = {asset for asset, _, audit in troubled if audit}
        spellings: dict[str, list[str]] = {}
        keys = assets.keys_of(db, [name for name, _, _ in queued])
        for name, stake, audit in queued:
            spellings.setdefault(asset := keys[name], []).append(name)
            every.setdefault(asset, standings.LastLook(asset, name, None, None))
            risk = risks.get(asset, _Risk())
            risks[asset] = risk if asset in in_hand else risk._replace(money=max(risk.money, stake))
            audited.update([asset] * audit)
        risks |= dict.fromkeys(audited, _Risk(costs.repair + costs.miss))

        heard = {asset: one.last_look for asset, one in every.items() if one.last_look is not None}
        silent = {asset for asset, time in heard.items() if cutoff is not None and time < cutoff}
        with_cases = spellings.keys() | {asset for asset, _, _ in troubled}
        views: dict[FleetView, set[str]] = {
            "at_risk": {asset for asset, risk in risks.items() if risk.money} | with_cases,
            "open": with_cases,
            "silent": silent,
            "unheard": every.keys() - heard.keys() - with_cases,
        }
        if view == "silent":  # those just lost come before those long retired
            ranked = sorted(silent, key=lambda asset: (-heard[asset], asset))
        else:
            ranked = sorted(views[view], key=lambda a: (-risks[a].money if a in risks else 0, a))
        shown: dict[str, list[str]] = {asset: [] for asset in ranked[start : start + limit]}
        waiting = standings.queued_cases(db, [name for asset in shown for name in spellings.get(asset, ())])
    for asset, case_id in [*((keys[name], case) for name, case in waiting), *(one[:2] for one in troubled)]:
        if asset in shown and case_id not in shown[asset] and len(shown[asset]) < _CASES_SHOWN:
            shown[asset].append(case_id)
    listed = Browse(ledger).listed([case for some in shown.values() for case in some])
    return FleetOverview(
        None if cutoff is None else moment(cutoff + horizon),
        spell_span(horizon),
        len(heard) - len(silent),
        sum(risk.money for risk in risks.values()),
        {name: len(some) for name, some in views.items()},
        [
            Standing(
                every[asset].name,
                *risks.get(asset, _Risk()),
                asset in in_hand,
                moment(heard[asset]) if asset in heard else None,
                asset in silent,
                [case for case in listed if case.case_id in case_ids],
            )
            for asset, case_ids in shown.items()
        ],
        start + limit if start + limit < len(ranked) else None,
    )


def _risks(db: Connection, costs: Costs, looks: Sequence[standings.LastLook]) -> dict[str, _Risk]:
    """Chances are stored without prices, so that new prices and new names of faults apply at once."""
    names = faults.every(db)
    prices = names.priced(costs).prices

    @cache
    def priced(fault: str) -> tuple[float, str]:
        repair, miss, _ = prices(name := names(fault))
        return repair + miss, name

    risks = {}
    for look in looks:
        if look.chances:
            total, most, suspect, its_chance = 0.0, -1.0, None, None
            for fault, chance in standings.load_chances(look.chances).items():
                price, name = priced(fault)
                total += chance * price
                if chance * price > most:
                    most, suspect, its_chance = chance * price, name, chance
            risks[look.asset] = _Risk(total, suspect, its_chance)
    return risks
