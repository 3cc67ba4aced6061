from datetime import UTC, datetime

from rich.console import Console

from fleetdx.cli.display.show_models import decision
from fleetdx.domain.costs import Costs
from fleetdx.ledger.rebuilds import Comparison, Figures, Rebuild


def test_a_feeds_rebuild_is_told_in_repairs_and_assets_against_letting_things_fail():
    figures = Figures(
        61,
        0.05,
        overall=Comparison(24, 10, 0.5, 4),
        newer=Comparison(24, 2, 1, 0.5),
        columns={"oil: jitter over 7d": "set aside, as asked"},
        feed=True,
    )
    now, console = datetime.now(UTC), Console(width=120)
    done = Rebuild(now, now, "promoted", "it is no worse", 1, 2, figures, "")
    with console.capture() as shown:
        console.print(decision(done, Costs(1, 3, 3)))
    said = " ".join(shown.get().split())
    assert "Trained on 61 repairs; held out, it costs 0.050 of letting things fail." in said
    assert "letting things fail 24 10.000 0.500" in said
    assert "model 1, since it was trained 24 2.000 1.000" in said
    assert "as asked" not in said
