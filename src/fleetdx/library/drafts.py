"""The verb that drafts a fleet file."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from fleetdx.domain.errors import InputError
from fleetdx.formats.atomic import replacing
from fleetdx.formats.drafting.draft import Ask
from fleetdx.formats.drafting.fleet_draft import FleetDraft, draft_fleet_file

_EXPORTS = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".gz")


def draft_fleet(
    files: str | PathLike[str] | Iterable[str | PathLike[str]],
    output: str | PathLike[str] = "fleet.toml",
    *,
    overwrite: bool = False,
    ask: Ask | None = None,
) -> FleetDraft:
    """Write a fleet file for these exports or folders. What `ask` does not answer is left marked."""
    target = Path(output)
    if target.suffix.lower() != ".toml":
        raise InputError.at(target, None, "a fleet file's name ends in .toml")
    if target.exists() and not overwrite:
        raise InputError.at(target, None, "it exists already; name another file, or ask to overwrite it")
    paths = _exports(map(Path, [files] if isinstance(files, str | PathLike) else files))
    draft = draft_fleet_file(paths, target.parent, ask or (lambda question: None))
    with replacing(target) as file:
        file.write(draft.text.encode())
    return draft


def _exports(given: Iterable[Path]) -> list[Path]:
    """A shell's `*` may bring a fleet file or a costs file along, and those are no exports."""
    found: list[Path] = []
    for path in given:
        if path.is_dir():
            within = (file for file in sorted(path.rglob("*")) if file.suffix.lower() in _EXPORTS)
            hidden = (".", "~$")
            found += (f for f in within if not any(p.startswith(hidden) for p in f.relative_to(path).parts))
        elif not path.is_file():
            raise InputError.at(path, None, "there is no such file")
        elif path.suffix.lower() != ".toml":
            found.append(path)
    if not found:
        raise InputError("there are no exports to draft from; name CSV, JSON, Parquet or .xlsx files")
    return list({path.resolve(): path for path in found}.values())
