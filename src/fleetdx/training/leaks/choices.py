"""What a user has said of columns: to keep one, or to ignore it."""

from collections.abc import Iterable, Mapping
from itertools import chain

from msgspec.structs import replace

from fleetdx.domain.batch import Batch
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import key
from fleetdx.engine.model.options import TrainSettings


def choices_of(ignore: Iterable[str] | None, keep: Iterable[str] | None) -> dict[str, bool]:
    """Whether each of these columns is to be kept."""
    ignored, kept = ({key(name): name for name in names or ()} for names in (ignore, keep))
    if both := ignored.keys() & kept.keys():
        raise InputError(f"`{kept[min(both)]}` is to be both ignored and kept; give one or the other")
    return dict.fromkeys(ignored.values(), False) | dict.fromkeys(kept.values(), True)


def with_choices(settings: TrainSettings, choices: Mapping[str, bool]) -> TrainSettings:
    """These choices take the place of those that the settings make for the same columns."""
    keys, earlier = set(map(key, choices)), choices_of(settings.ignore, settings.keep)
    merged = {name: kept for name, kept in earlier.items() if key(name) not in keys} | dict(choices)
    return replace(
        settings,
        ignore=sorted(name for name, kept in merged.items() if not kept),
        keep=sorted(name for name, kept in merged.items() if kept),
    )


def check_choices(batch: Batch, choices: Mapping[str, bool], features: Iterable[str] = ()) -> None:
    """A misspelt name would leave in the very column that gives the answer away."""
    codes = {code for codes in batch.codes or () for code in codes or ()}
    known = set(map(key, chain(batch.names, codes, features)))
    for name, kept in choices.items():
        if key(name) not in known:
            raise unknown_column(name, kept, "the history")


def unknown_column(name: str, kept: bool, place: str) -> InputError:
    return InputError(
        f"`{name}` is to be {'kept' if kept else 'ignored'}, but {place} has no such reading or code"
    )
