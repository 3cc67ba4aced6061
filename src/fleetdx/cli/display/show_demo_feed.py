"""The lines of the demo of raw feeds."""

from rich.console import RenderableType
from rich.text import Text

from fleetdx.cli.display.show_diagnosis import verdict
from fleetdx.cli.display.terminal import grid, plain
from fleetdx.demo.trailers import PAST_DAYS
from fleetdx.domain.messages import Diagnosis
from fleetdx.domain.wording import main_reason
from fleetdx.feeds.exports import FleetReading
from fleetdx.simulation.raw_fleet import RawFleet

_PAGES = {
    "/fleet": "trailers by money at risk, each with its timeline",
    "/": "escalations for you to answer",
    "/orders": "work orders whose text you can map to a fault",
    "/misdiagnoses/unforeseen": "repairs that nothing foresaw",
    "/costs": "what it all cost",
}


def imported_line(fleet: RawFleet, read: FleetReading) -> str:
    repairs = sum(read.repairs.values())
    return f"Imported {PAST_DAYS} days of {fleet.trailers} trailers, with {repairs} repairs to learn from."


def verdict_line(diagnosis: Diagnosis) -> Text:
    """The day, the asset, the verdict, and its main reason, unless a code alone decided it."""
    reason = "" if diagnosis.reason in ("critical_code", "unknown_code") else main_reason(diagnosis)
    place = plain(f"{diagnosis.time:%Y-%m-%d}  {diagnosis.asset:<4}")
    return Text("  ").join([place, verdict(diagnosis), *([plain(reason, "dim")] if reason else [])])


def tour(url: str) -> RenderableType:
    return grid(["open", "to see"], [[url + path, what] for path, what in _PAGES.items()])
