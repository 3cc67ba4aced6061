"""From the exports to the text of a fleet file."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fleetdx.domain.errors import InputError
from fleetdx.domain.names import folded
from fleetdx.formats.drafting import vocabulary as words
from fleetdx.formats.drafting.asset_columns import (
    ENOUGH,
    asset_scores,
    could_name_assets,
    is_known,
    name_each_other,
    shared,
)
from fleetdx.formats.drafting.draft import Ask, SourceDraft, comment, some_of
from fleetdx.formats.drafting.file_patterns import file_value, relative, with_assets
from fleetdx.formats.drafting.kinds import KINDS, kind_of
from fleetdx.formats.drafting.list_keys import list_keys
from fleetdx.formats.drafting.order_keys import order_keys
from fleetdx.formats.drafting.roles import RoleGuesses
from fleetdx.formats.drafting.samples import SampledColumn, SampledTable, sampled_tables
from fleetdx.formats.drafting.signal_keys import code_keys, telemetry_keys
from fleetdx.formats.fleet.sources import MARK
from fleetdx.formats.tabular.text import opened
from fleetdx.formats.vendors.car_scanner import is_car_scanner
from fleetdx.formats.vendors.replies import Translator, saved_replies, vendor_of

_TOP = """
horizon = "7d"  # how long before a repair its signs are taken to show; no file tells, so this is the default
# zone = "America/Chicago"  # of every time that names none; the default is UTC"""
_NO_SOURCE = "none of these"
_TITLES = {
    "assets": "The list of assets",
    "telemetry": "Telemetry",
    "codes": "Fault codes",
    "orders": "Work orders",
}


class FleetDraft(NamedTuple):
    """`sources` says what each file was taken for, and `marks` what the user must still answer in `text`."""

    text: str
    sources: list[str]
    marks: list[str]


def draft_fleet_file(paths: Sequence[Path], folder: Path, ask: Ask) -> FleetDraft:
    """`folder` is where the fleet file will be."""
    drafter = _Drafter(folder, ask)
    plain = drafter.take_replies(paths)
    drafter.take_tables(sampled_tables(plain))
    drafter.note_strangers()
    drafts = sorted(drafter.drafts, key=lambda draft: KINDS.index(draft.kind))
    marks = [mark for draft in drafts for mark in draft.marks()]
    asking = f" It is refused until you replace each value that begins with {MARK} by its answer."
    lines = [
        *comment(f"Drafted by `fleetdx init`, with its guesses as comments.{asking * bool(marks)}"),
        _TOP,
    ]
    for draft in drafts:
        lines += ["", *draft.lines()]
    return FleetDraft(
        "\n".join([*lines, ""]),
        [f"{draft.shown}: {draft.kind}" for draft in drafts],
        marks,
    )


class _Drafter:
    def __init__(self, folder: Path, ask: Ask) -> None:
        self._folder, self._ask = folder, ask
        self.drafts: list[SourceDraft] = []
        self._ids: dict[SourceDraft, set[str]] = {}  # the assets that each names

    def take_replies(self, paths: Sequence[Path]) -> list[Path]:
        """Returns the files that are no vendor's replies."""
        files: dict[str | None, list[Path]] = {}
        ids: dict[str | None, set[str]] = {}
        for path in paths:
            vendor, names = _vendor_and_vehicles(path)
            files.setdefault(vendor, []).append(path)
            ids.setdefault(vendor, set()).update(names)
        for vendor in filter(None, files):
            draft = self._start(files[vendor])
            draft.kind = "telemetry"
            draft.notes.append(f"{vendor.title()}'s replies, which give both readings and codes.")
            draft.set("format", vendor)
            if vendor == "geotab":
                draft.notes.append(
                    "Name its Device, Diagnostic and FailureMode replies here too, for its ids."
                )
            self._ids[draft] = ids[vendor]
        return files.get(None, [])

    def take_tables(self, tables: Sequence[SampledTable]) -> None:
        logs = [table for table in tables if is_car_scanner(column.name for column in table.columns)]
        tables = [table for table in tables if table not in logs]
        scores = asset_scores(tables)
        assets: dict[RoleGuesses, SampledColumn | None] = {}
        for table in tables:
            roles = RoleGuesses(table, self._start(table.paths))
            asset = self._kind_and_asset(roles, scores)
            if roles.draft.kind == _NO_SOURCE:
                self.drafts.remove(roles.draft)
            else:
                assets[roles] = asset
        lists = [roles for roles in assets if roles.draft.kind == "assets"]
        listed = {name for roles in lists for c in roles.table.columns if c.variety == 1 for name in c.ids}
        for roles, asset in assets.items():
            if roles not in lists:
                self._asset_key(roles, asset, listed)
        for table in logs:
            self._car_scanner(table, listed)
        for roles in lists:
            in_orders = [a.ids for r, a in assets.items() if a and r.draft.kind == "orders"]
            names = list_keys(roles, assets[roles], self._named_elsewhere(), set[str]().union(*in_orders))
            self._ids[roles.draft] = names
        if not lists:
            self._bridge(assets)
        orders = [roles.table for roles in assets if roles.draft.kind == "orders"]
        for roles in assets:
            if roles.draft.kind == "orders":
                order_keys(roles, [table for table in orders if table is not roles.table])
            elif roles not in lists:
                (code_keys if roles.draft.kind == "codes" else telemetry_keys)(roles)
            roles.settle_dates()

    def note_strangers(self) -> None:
        for draft, ids in self._ids.items():
            others = set[str]().union(*(some for other, some in self._ids.items() if other is not draft))
            if ids and others and ids.isdisjoint(others):
                draft.notes.append(
                    f"Its assets ({some_of(sorted(ids), 3)}) were seen in no other file. If those have other "
                    "names for them, add a list of assets with both, and name the second column in `aliases`."
                )

    def _start(self, paths: Sequence[Path]) -> SourceDraft:
        files = file_value([relative(path, self._folder) for path in paths], self._folder)
        more = f" and {len(paths) - 1:,} more" * (len(paths) > 1)
        self.drafts.append(draft := SourceDraft(paths[0].name + more, self._ask))
        draft.set("file", files)
        return draft

    def _named_elsewhere(self) -> set[str]:
        return set[str]().union(*self._ids.values())

    def _kind_and_asset(self, roles: RoleGuesses, scores: dict[SampledColumn, float]) -> SampledColumn | None:
        known, draft = self._named_elsewhere(), roles.draft
        ranked = {c: scores[c] + 2 * shared(c.ids, known) * c.has_labels for c in roles.free if c in scores}
        timed = any(column.has_times for column in roles.free)
        if timed and any(c.variety < 1 and score >= ENOUGH for c, score in ranked.items()):
            ranked = {c: score for c, score in ranked.items() if c.variety < 1 or c.says(words.ASSET)}
        elif not timed:
            ranked = {c: score + c.variety / 2 for c, score in ranked.items()}
        asset = max(ranked, key=ranked.__getitem__) if max(ranked.values(), default=0) >= ENOUGH else None
        if asset:
            roles.free.remove(asset)
        if found := kind_of(roles, asset):
            draft.kind = found[0]
            draft.notes.append(f"{_TITLES[found[0]]}, since {found[1]}.")
        else:
            how = "Correct this source if need be, and delete this line; or delete the whole source."
            chosen = draft.choose("kind", "What does this file hold?", [*KINDS, _NO_SOURCE], how)
            draft.kind = chosen[0] if chosen else "orders" if timed else "telemetry"
        if asset:
            roles.free.insert(0, asset)
        return asset

    def _asset_key(self, roles: RoleGuesses, asset: SampledColumn | None, listed: set[str]) -> None:
        candidates = roles.where(could_name_assets)
        if asset is None and roles.draft.kind != "orders":
            one_of_many = len(roles.table.paths) > 1 or not any(c.has_labels for c in candidates)
            if one_of_many and self._from_paths(roles.draft, roles.table, listed):
                return
        if asset:
            roles.give("asset", asset)
        else:
            asset = roles.ask_for("asset", "Which column names the asset?", candidates or roles.free)
        self._ids[roles.draft] = asset.ids if asset else set()

    def _from_paths(self, draft: SourceDraft, table: SampledTable, listed: set[str]) -> bool:
        names = [relative(path, self._folder) for path in table.paths]
        if found := with_assets(names, listed | self._named_elsewhere()):
            reason = f"no column names the asset, so the path does: {some_of(sorted(found[1]), 3)}"
            draft.set("file", file_value(found[0], self._folder), reason)
            self._ids[draft] = found[1]
        return bool(found)

    def _car_scanner(self, table: SampledTable, listed: set[str]) -> None:
        draft = self._start(table.paths)
        draft.kind = "telemetry"
        draft.notes.append("Logs of the Car Scanner app. Their times are the phone's, so give `zone`.")
        draft.set("format", "carscanner")
        if not self._from_paths(draft, table, listed):
            draft.mark("file", "Put each vehicle's logs in a folder of its name, and write '{asset}/*.csv'.")

    def _bridge(self, assets: dict[RoleGuesses, SampledColumn | None]) -> None:
        """Without a list of assets, a file with two names for each asset can stand for one."""
        for roles, asset in sorted(assets.items(), key=lambda item: item[0].table.rows):
            strangers = self._named_elsewhere() - (asset.ids if asset else set())
            for other in roles.where(could_name_assets):
                if asset and is_known(other, strangers) and name_each_other(asset, other):
                    draft = self._start(roles.table.paths)
                    draft.kind = "assets"
                    draft.notes.append(
                        "There is no list of assets, but this file gives each one both its names."
                    )
                    main, alias = sorted((asset, other), key=lambda c: c.has_vins or c.says(words.VIN))
                    draft.set("asset", main.name)
                    draft.set("aliases", [alias.name])
                    draft.set(
                        "ignore", [c.name for c in roles.table.columns if c.name and c not in (main, alias)]
                    )
                    self._ids[draft] = main.ids | alias.ids
                    return


def _vendor_and_vehicles(path: Path) -> tuple[str | None, set[str]]:
    with opened(path) as stream:
        start = stream.read(4096)
    opening = start.decode(json.detect_encoding(start), "ignore").lstrip()
    if not opening.startswith(("{", "[")) or '"asset"' in opening:
        return None, set()
    replies = []
    with suppress(InputError):  # it may be a table all the same, whose reader says what is wrong
        replies = saved_replies(path)
    if not (vendor := vendor_of(replies[0]) if replies else None):
        return None, set()
    try:
        return vendor, {folded(name) for names in Translator().learn(vendor, replies) for name in names}
    except InputError as error:
        raise InputError.at(path, None, str(error)) from None
