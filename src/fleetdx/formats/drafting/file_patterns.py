"""How the fleet file names a source's files, and the assets that their paths name."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from fleetdx.domain.names import folded
from fleetdx.formats.drafting.asset_columns import shared
from fleetdx.formats.drafting.draft import one_or_all

_DATED = re.compile(r"20\d\d[-_]?(\d\d|[A-Za-z]{3})|^tracklog", re.IGNORECASE)
_SEPARATOR = re.compile(r"([-_ .]+)")


def relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path.parent.resolve(), folder.resolve()), path.name).as_posix()


def file_value(names: Sequence[str], folder: Path) -> str | list[str]:
    """A glob, so that later exports are found too, if it matches no other file. Otherwise the list."""
    names = list(dict.fromkeys(names))
    split = [name.split("/") for name in names]
    if len(names) > 1 and len(set(map(len, split))) == 1:
        pattern = "/".join(map(_covering, zip(*split, strict=True)))
        if pattern.count("{asset}") == ("{asset}" in names[0]) and _matches(pattern, folder) == {
            found for name in names for found in _matches(name, folder)
        }:
            return pattern
    return one_or_all(names)


def with_assets(names: Sequence[str], known: set[str]) -> tuple[list[str], set[str]] | None:
    """The paths with `{asset}` for the part that names it, and those assets.

    It is the part that matches known assets best. Failing that, it is the file's name, or the folder's if
    the files are named by date.
    """
    split = [name.rpartition("/") for name in names]
    stems = [Path(file.removesuffix(".gz")).stem for _, _, file in split]
    tokens = [_SEPARATOR.split(stem) for stem in stems]
    ways: list[list[tuple[str, str]]] = []  # for each file, its pattern and its asset

    def in_the_name(first: int, last: int | None) -> None:
        ways.append([])
        for (parent, slash, file), stem, parts in zip(split, stems, tokens, strict=True):
            before, asset = "".join(parts[:first]), "".join(parts[first:last])
            rest = file[len(before + asset) :] if last else file[len(stem) :]
            ways[-1].append((f"{parent}{slash}{before}{{asset}}{rest}", asset))

    dated = all(map(_DATED.search, stems))
    if not dated:
        in_the_name(0, None)
    parents = [parent.rpartition("/") for parent, _, _ in split]
    if all(asset not in ("", "..") for _, _, asset in parents):
        pairs = zip(parents, split, strict=True)
        way = [(f"{above}{slash}{{asset}}/{file}", asset) for (above, slash, asset), (_, _, file) in pairs]
        ways.insert(0 if len(set(stems)) < len(stems) else len(ways), way)
    unaided = len(ways)
    width = min(map(len, tokens))
    for first in range(0, min(width, 10), 2):
        for last in range(first + 1, min(width, 10) + 1, 2):
            in_the_name(first, last)
    found = [{folded(asset) for _, asset in way} for way in ways]
    scores = [shared(ids, known) and len(ids & known) for ids in found]
    if not (unaided or any(scores)):
        return None
    best = scores.index(max(scores))
    return [pattern for pattern, _ in ways[best]], found[best]


def _covering(parts: Sequence[str]) -> str:
    """
    >>> _covering(["codes-2026-01.csv", "codes-2026-02.csv"])
    'codes-*.csv'
    """
    if len(set(parts)) == 1:
        return parts[0]
    start = re.sub(r"\d.*", "", os.path.commonprefix(parts))  # noqa: RUF071 (of one name)
    suffixes = {"".join(Path(part).suffixes[-2 if part.endswith(".gz") else -1 :]) for part in parts}
    return f"{start}*{suffixes.pop() if len(suffixes) == 1 else ''}"


def _matches(pattern: str, folder: Path) -> set[str]:
    return set(glob.glob(pattern.replace("{asset}", "?*"), root_dir=folder)) or {pattern}  # noqa: PTH207
