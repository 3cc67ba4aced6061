"""Ways to test a method on one history: on itself, on its later half, or on two halves in turn."""

from typing import NamedTuple

import numpy as np

from fleetdx.batch import History
from fleetdx.errors import InputError
from fleetdx.training.sample import folds


class Split(NamedTuple):
    """A model is trained on each of `training`, and tested on each of `testing`."""

    training: dict[str, History]
    testing: dict[str, History]


def on_itself(history: History) -> Split:
    return Split({"all": history}, {"all": history})


def by_time(history: History) -> Split:
    times = history.batch.times or [None]
    if None in times:
        raise InputError(
            "a split by time needs a time on every confirmed case; see --time-column, or use halves"
        )
    earlier, later = np.array_split(
        np.argsort([time.timestamp() for time in times if time], kind="stable"), 2
    )
    parts = {"earlier": history.take(earlier), "later": history.take(later)}
    return Split({"earlier": parts["earlier"]}, parts)


def in_halves(history: History) -> Split:
    """The halves are folds, so that neither sees the other's assets or neighbours in time."""
    half = folds(history, 2)
    parts = {name: history.take(np.flatnonzero(half == at)) for at, name in enumerate("AB")}
    return Split(parts, parts)


SPLITS = {"self": on_itself, "time": by_time, "halves": in_halves}
