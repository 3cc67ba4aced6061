from collections import Counter

import pytest

from fleetdx.domain.errors import InputError
from fleetdx.formats.history import read_history
from fleetdx.training.splits import by_time, in_halves
from tests import garage


def test_a_file_sorted_by_fault_still_gives_halves_of_the_same_mix():
    history = read_history(sorted(garage.history(), key=lambda row: row["faults"]))
    a, b = in_halves(history).testing.values()
    assert sorted([*a.batch.ids, *b.batch.ids]) == sorted(history.batch.ids)
    assert all(abs(count - Counter(b.faults)[outcome]) <= 1 for outcome, count in Counter(a.faults).items())


def test_a_split_by_time_trains_only_on_cases_before_the_later_half():
    training, testing = by_time(read_history(garage.history()[::-1]))
    assert list(training) == ["earlier"]
    assert max(training["earlier"].batch.times) < min(testing["later"].batch.times)


def test_a_split_by_time_is_refused_when_a_case_has_no_time():
    rows = garage.history()
    rows[5]["time"] = None
    with pytest.raises(InputError, match="needs a time on every confirmed case, and 1 have none"):
        by_time(read_history(rows))
