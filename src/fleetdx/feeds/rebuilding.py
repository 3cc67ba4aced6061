"""A rebuild on any ledger: from the feed where it has the repairs, and else from the confirmed cases."""

from math import inf

import numpy as np

from fleetdx.domain.errors import TooFewCasesError
from fleetdx.domain.names import key
from fleetdx.domain.progress import Progress
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.looks import Timing
from fleetdx.feeds.learning.fleet_past import FleetPast, read_past, shortage
from fleetdx.feeds.learning.timing import episode_costs, suspicions
from fleetdx.feeds.learning.training import FeedTraining, train_feed
from fleetdx.ledger.feed import assets
from fleetdx.ledger.rebuilds import Decision, Figures, Rebuild
from fleetdx.rebuilds import confirmed
from fleetdx.rebuilds import rebuild as of_cases
from fleetdx.rebuilds.challenge import Challenge
from fleetdx.rebuilds.contest import Contest
from fleetdx.rebuilds.releases import Releases


def rebuild(
    releases: Releases,
    *,
    force: bool = False,
    progress: Progress | None = None,
) -> Rebuild:
    """As `rebuilds.rebuild.rebuild`."""
    report = progress or (lambda share, step: None)
    return of_cases.rebuild(
        releases,
        force=force,
        progress=progress,
        first_try=lambda version: _challenge(releases, version, report),
    )


def _challenge(releases: Releases, version: int | None, progress: Progress) -> Challenge | None:
    """None where the confirmed cases must speak instead."""
    with releases.ledger.read() as db:
        if not assets.has_looks(db):
            return None
    champion = None if version is None else releases.diagnoser_of(version)
    past, costs = read_past(releases.ledger), releases.fault_names().priced(releases.costs)
    repairs = past.repairs.total()
    if too_few := shortage(repairs):
        of_looks = champion.model.looks is not None if champion else False
        has_cases = champion is not None or confirmed.imported(releases.ledger) > 0
        return None if has_cases and not of_looks else Challenge("waiting", too_few, Figures(repairs))
    try:
        trained = train_feed(past, costs, progress)
    except TooFewCasesError as error:
        return Challenge("waiting", str(error), Figures(repairs))

    letting_fail = episode_costs(past, [], costs, Timing())
    overall = Contest(letting_fail, trained.costs_by_asset(past, costs), np.ones(len(past.assets)))
    share = float(overall.challenger.sum() / letting_fail.sum()) if letting_fail.any() else None
    newer = _against(champion, trained, past) if champion else None
    known = {key(fault) for fault in champion.model.faults} if champion else None
    new_faults = tuple(f for f in trained.training.model.faults if known is not None and key(f) not in known)
    figures = Figures(
        repairs, share, None, new_faults, overall.comparison(), None, newer.comparison() if newer else None
    )
    return Challenge(*_decision(overall, newer), figures, trained.training)


def _against(champion: Diagnoser, trained: FeedTraining, past: FleetPast) -> Contest:
    """By asset, on the looks since the champion was trained."""
    recipe, costs = champion.model.looks, champion.costs
    since = recipe.learned_until if recipe else -inf
    newer = [asset.judged[asset.past.log.times[asset.judged] >= since] for asset in past.assets]
    suspected = list(suspicions(past, recipe, champion, newer))
    held = episode_costs(past, suspected, costs, recipe.timing if recipe else Timing(), since)
    return Contest(held, trained.costs_by_asset(past, costs, since), np.ones(len(held)))


def _decision(overall: Contest, newer: Contest | None) -> tuple[Decision, str]:
    if not overall.saving.beyond_noise:
        reason = "the feed gives no model that clearly costs less than letting things fail"
        return "refused" if newer else "waiting", reason
    if not newer:
        return "promoted", "the first model costs less than letting things fail"
    if (-newer.saving).beyond_noise:
        return "refused", "the challenger costs more since the champion was trained, beyond noise"
    return (
        "promoted",
        "the challenger has learned from more orders, and is no worse since the champion was trained",
    )
