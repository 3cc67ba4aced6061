"""Ways to test a method on one history: on itself, on its later half, or on two halves in turn."""

from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats, History
from fleetdx.domain.errors import InputError
from fleetdx.training.folds import folds


class Split(NamedTuple):
    """A model is trained on each of `training`, and tested on each of `testing`."""

    training: dict[str, History]
    testing: dict[str, History]


def seconds(history: History, needed_by: str) -> Floats:
    """When each case happened."""
    times = [time.timestamp() for time in history.batch.times or () if time]
    if lacking := len(history) - len(times):
        raise InputError(
            f"{needed_by} needs a time on every confirmed case, and {lacking:,} have none; "
            "--time-column names the column"
        )
    return np.array(times)


def on_itself(history: History) -> Split:
    return Split({"all": history}, {"all": history})


def by_time(history: History) -> Split:
    earlier, later = np.array_split(np.argsort(seconds(history, "a split by time"), kind="stable"), 2)
    parts = {"earlier": history.take(earlier), "later": history.take(later)}
    return Split({"earlier": parts["earlier"]}, parts)


def in_halves(history: History) -> Split:
    """The halves are folds, so that neither sees the other's assets or neighbours in time."""
    half = folds(history, 2)
    parts = {name: history.take(np.flatnonzero(half == at)) for at, name in enumerate("AB")}
    return Split(parts, parts)


SPLITS = {"self": on_itself, "time": by_time, "halves": in_halves}
