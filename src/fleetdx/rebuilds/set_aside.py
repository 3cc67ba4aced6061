"""The columns that a rebuild sets aside: people's choices, and what that means for the champion."""

from collections.abc import Mapping
from dataclasses import replace as changed
from itertools import chain

from fleetdx.domain.errors import InputError
from fleetdx.domain.names import key
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.options import TrainSettings
from fleetdx.ledger import Ledger, column_choices
from fleetdx.ledger.feed import assets
from fleetdx.rebuilds import confirmed
from fleetdx.rebuilds.challenge import Challenge
from fleetdx.rebuilds.releases import Releases
from fleetdx.training.leaks.choices import unknown_column, with_choices


def choose_columns(releases: Releases, choices: Mapping[str, bool]) -> None:
    """Store which columns are kept and which ignored, if the confirmed cases or the champion have them."""
    ledger, version = releases.ledger, releases.models.in_service().version
    with ledger.read() as db:
        fed = assets.has_looks(db)
    if fed and not confirmed.imported(ledger):
        raise InputError("this ledger learns from a feed; list the column under `ignore` in the fleet file")
    missing = {key(name): name for name in choices}
    of_champion = [[r.name for r in releases.diagnoser_of(version).model.readings]] if version else []
    of_cases = (chain(one.case.readings, one.case.codes or ()) for one in confirmed.confirmed_cases(ledger))
    for names in chain(of_champion, of_cases):
        for name in names:
            missing.pop(key(name), None)
        if not missing:
            break
    for name in missing.values():
        raise unknown_column(name, choices[name], "the ledger")
    ledger.transact(lambda db: column_choices.save(db, choices))


def settings_for(ledger: Ledger, champion: Model | None = None) -> TrainSettings:
    """The champion's settings, under the ledger's choices of columns."""
    with ledger.read() as db:
        return with_choices(champion.settings if champion else TrainSettings(), column_choices.read(db))


def despite_leaks(result: Challenge, champion: Model) -> Challenge:
    """A champion that learned from a column which is now set aside has a record that no model can match."""
    if result.challenger is None or result.decision in ("promoted", "held") or not champion.is_trained:
        return result
    aside = set(map(key, result.challenger.model.ignored))
    if not (names := [f"`{reading.name}`" for reading in champion.readings if key(reading.name) in aside]):
        return result
    reason = f"the champion learned from {', '.join(names)}, now set aside, so its costs cannot be compared"
    return changed(result, decision="promoted", reason=reason)
