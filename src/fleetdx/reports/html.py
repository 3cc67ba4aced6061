"""Reports as single HTML files: no script, and nothing fetched."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from fleetdx.domain import wording
from fleetdx.domain.costs import Costs
from fleetdx.domain.names import spell_faults
from fleetdx.evaluation.evaluate import Evaluation
from fleetdx.evaluation.sweep import Sweep
from fleetdx.reports import axes, comparison


def evaluations_page(runs: Sequence[Evaluation], costs: Costs, source: str) -> str:
    return _page("evaluations.html", costs, source, runs=runs, comparison=comparison)


def sweep_page(sweep: Sweep, costs: Costs, source: str) -> str:
    return _page("sweep.html", costs, source, sweep=sweep)


def feed_page(backtest: object, read: Sequence[str], costs: Costs, source: str) -> str:
    """`backtest` is a feed's, and `read` says what its files held."""
    return _page("feed.html", costs, source, backtest=backtest, read=read)


def _page(template: str, costs: Costs, source: str, **content: object) -> str:
    pages = Environment(
        loader=PackageLoader("fleetdx.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.globals["ticks"] = axes.ticks
    pages.filters |= {
        "money": wording.money,
        "share": wording.spell_share,
        "line": wording.spell_line,
        "probability": wording.probability,
        "faults": spell_faults,
        "count": "{:,}".format,
        "percent": "{:.1%}".format,
    }
    return pages.get_template(template).render(prices=wording.prices_note(costs), source=source, **content)
