"""Models and rebuilds as a person reads them."""

from collections.abc import Sequence
from datetime import datetime

from rich.console import Group, RenderableType

from fleetdx.cli.display.show_columns import columns_table
from fleetdx.cli.display.terminal import console, grid, plain
from fleetdx.cli.options import for_a_person, print_json
from fleetdx.domain.costs import Costs
from fleetdx.domain.wording import prices_note, spell_share
from fleetdx.ledger.models import ServiceTerm, Version
from fleetdx.ledger.rebuilds import Comparison, Decision, Rebuild, RebuildStatus

COLOURS: dict[Decision, str] = {"promoted": "green", "held": "red", "failed": "red", "pinned": "yellow"}


def either(as_json: bool, records: Sequence[object], display: RenderableType) -> None:
    if for_a_person(as_json):
        console().print(display)
    else:
        print_json(records)


def in_service(version: Version) -> str:
    pinned = ", pinned until `fleetdx models unpin`" if version.pinned else ""
    return f"Model {version.version} is in service{pinned}."


def versions(listed: Sequence[Version]) -> RenderableType:
    if not listed:
        return "There is no model yet; `fleetdx rebuild` or `fleetdx models install` gives one."
    rows = (
        (
            str(v.version),
            plain("pinned" if v.pinned else "in service" if v.in_service else "", "bold green"),
            _minute(v.created_at),
            v.source,
            _learned_from(v.cases, v.feed) if v.cases else "-",
            spell_share(v.cost_share),
            v.note if v.source == "install" else "",
        )
        for v in listed
    )
    return grid([">model", "state", "made (UTC)", "by", ">cases", ">cost share", "note"], rows)


def terms(listed: Sequence[ServiceTerm]) -> RenderableType:
    if not listed:
        return "No model has been in service yet."
    rows = ((str(term.version), _minute(term.began_at), term.cause) for term in listed)
    target = listed[0].rollback_to
    return Group(
        grid([">model", "took over (UTC)", "by"], rows),
        f"A rollback would restore model {target}." if target else "There is no model to roll back to.",
    )


def underway(status: RebuildStatus) -> str | None:
    if status.running_since:
        return f"A rebuild has been running since {_minute(status.running_since)} UTC."
    return f"A rebuild was asked for at {_minute(status.asked_at)} UTC." if status.asked_at else None


def decisions(listed: Sequence[Rebuild]) -> RenderableType:
    if not listed:
        return "There has been no rebuild yet."
    rows = (
        (
            _minute(r.finished_at),
            plain(r.decision, COLOURS.get(r.decision, "")),
            str(r.version or "-"),
            _learned_from(r.figures.cases, r.figures.feed),
            r.reason,
        )
        for r in listed
    )
    return grid(["finished (UTC)", "decision", ">model", ">cases", "reason"], rows)


def decision(done: Rebuild, costs: Costs) -> RenderableType:
    figures = done.figures
    what = f"{done.decision.capitalize()}{f' model {done.version}' if done.decision == 'promoted' else ''}"
    lines: list[RenderableType] = [
        plain(what, f"bold {COLOURS.get(done.decision, '')}") + plain(f": {done.reason}.")
    ]
    if figures.cost_share is not None:
        count, share = figures.cases, spell_share(figures.cost_share)
        lines.append(
            f"Trained on {count:,} repairs; held out, it costs {share} of letting things fail."
            if figures.feed
            else f"Trained on {count:,} cases; held-out cost share {share}."
        )
    if figures.half_life_days:
        lines.append(f"Recent cases weigh more: a case's weight halves in {figures.half_life_days:g} days.")
    if figures.new_faults:
        lines.append(plain(f"New faults: {', '.join(figures.new_faults)}."))
    if done.decision == "held":
        lines.append("Correct those outcomes, or pass --force if they are right.")
    champion = f"model {done.champion}" if done.champion else "people"
    if figures.feed:  # its columns are summaries, which nobody can keep or set aside
        rivals = {"letting things fail": figures.overall, f"{champion}, since it was trained": figures.newer}
        if against := {name: part for name, part in rivals.items() if part}:
            lines += ["", _comparisons(against, ["against", ">assets", ">its cost", ">challenger"], costs)]
        return Group(*lines)
    parts = {"older": figures.older, "newer": figures.newer, "all": figures.overall}
    if compared := {name: part for name, part in parts.items() if part}:
        lines += ["", _comparisons(compared, ["outcomes", ">cases", f">{champion}", ">challenger"], costs)]
    if figures.columns:
        lines += ["", columns_table(figures.columns)]
    return Group(*lines)


def compared(first: int, second: int, comparison: Comparison, costs: Costs) -> RenderableType:
    saving = comparison.champion - comparison.challenger
    verdict = f"Model {second if saving > 0 else first} costs less."
    headings = ["outcomes", ">cases", f">model {first}", f">model {second}"]
    return Group(
        verdict if abs(saving) > comparison.noise else "The difference is within noise.",
        "",
        _comparisons({"latest": comparison}, headings, costs),
    )


def _comparisons(parts: dict[str, Comparison], headings: list[str], costs: Costs) -> RenderableType:
    rows = (
        (name, f"{part.cases:,}", f"{part.champion:.3f}", f"{part.challenger:.3f}", f"±{part.noise:.3f}")
        for name, part in parts.items()
    )
    return grid([*headings, ">noise"], rows, title="Mean cost above perfect", caption=prices_note(costs))


def _learned_from(count: int, feed: bool) -> str:
    return f"{count:,}{' repairs' if feed else ''}"


def _minute(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M}"
