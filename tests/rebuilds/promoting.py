"""A rebuild that needs no training."""

from types import SimpleNamespace

from fleetdx.ledger.rebuilds import Comparison, Figures
from fleetdx.rebuilds.challenge import Challenge
from fleetdx.rebuilds.rebuild import rebuild
from tests.rebuilds.rebuilding import table_model


def promote(releases, fault, columns=None):
    """The challenger is handed in as a feed's is, and has earned its place on 40 repairs of 12 assets."""
    challenger = SimpleNamespace(model=table_model(fault), columns=columns or {})
    figures = Figures(40, 0.25, overall=Comparison(12, 80.0, 20.0, 5.0))
    return rebuild(releases, first_try=lambda _: Challenge("promoted", "it costs less", figures, challenger))
