"""Python arguments, with the checks that files and flags get."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from fleetdx.domain.costs import Costs
from fleetdx.domain.errors import InputError
from fleetdx.engine.model.options import Options, TrainSettings
from fleetdx.formats.costs_file import costs_from, read_costs
from fleetdx.formats.side_files import read_catalogue, read_relevance
from fleetdx.formats.tabular.columns import USUAL, Columns

File = str | PathLike[str]
CostsArgument = File | Mapping[str, Any] | Costs | None
"""A costs file, or a dict with the same keys."""

_Struct = TypeVar("_Struct", bound=msgspec.Struct)


def as_costs(prices: CostsArgument, otherwise: Costs) -> Costs:
    if isinstance(prices, Mapping):
        return costs_from(prices, "costs")
    if prices is None or isinstance(prices, Costs):
        return prices or otherwise
    return read_costs(Path(prices))


def as_columns(columns: Mapping[str, Any] | None) -> Columns:
    return _as_struct(Columns, columns, "columns") if columns else USUAL


def as_settings(given: Mapping[str, Any]) -> TrainSettings:
    """None leaves a setting at its default. The catalogue and the relevance may be files."""
    settings = {name: value for name, value in given.items() if value is not None}
    for name, read in (("catalogue", read_catalogue), ("relevance", read_relevance)):
        if isinstance(settings.get(name), str | PathLike):
            settings[name] = read(Path(settings[name]))
    return _as_struct(TrainSettings, settings, "settings")


def as_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """The `Options` that are not None."""
    changes = {name: value for name, value in given.items() if value is not None}
    checked = _as_struct(Options, changes, "options")
    return {name: getattr(checked, name) for name in changes}


def _as_struct(kind: type[_Struct], fields: Mapping[str, Any], what: str) -> _Struct:
    if strangers := fields.keys() - kind.__struct_fields__:
        raise InputError(f"{what}: no `{min(strangers)}`; there are {', '.join(kind.__struct_fields__)}")
    try:
        return msgspec.convert(msgspec.to_builtins(fields, enc_hook=lambda array: array.tolist()), kind)
    except (msgspec.ValidationError, AttributeError) as error:
        raise InputError(f"{what}: {error}") from None
