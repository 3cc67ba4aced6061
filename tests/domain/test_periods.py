from datetime import date
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from fleetdx.domain.errors import InputError
from fleetdx.domain.periods import ALWAYS, Days, chosen_days

TODAY = date(2028, 3, 15)


@pytest.mark.parametrize(
    ("asked", "days"),
    [
        (("last-month", None, None), "2028-02-01 to 2028-02-29"),
        (("This year", None, None), "2028-01-01 to 2028-12-31"),
        (("last-week", None, None), "2028-03-06 to 2028-03-12"),
        ((None, "2027-11", "2028-01"), "2027-11-01 to 2028-01-31"),
        ((None, "2027-11-05", ""), "2027-11-05 to 9999-12-31"),
        ((None, None, None), "0001-01-01 to 9999-12-31"),
    ],
)
def test_a_period_or_range_is_read_as_whole_days(asked, days):
    assert str(chosen_days(*asked, TODAY)) == days


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        (("2027-02-29", None, None), "is not a period"),
        ((None, "1/2/2027", None), "is not a period"),
        (("2027", "2027-01", None), "either a period"),
        ((None, "2027-02", "2027-01"), "before it starts"),
    ],
)
def test_a_wrong_period_is_refused(asked, cause):
    with pytest.raises(InputError, match=cause):
        chosen_days(*asked, TODAY)


@pytest.mark.parametrize("step", ["day", "week", "month", "year", 30])
def test_steps_cover_a_range_once(step):
    days = Days(date(2026, 12, 20), TODAY)
    steps = list(days.backwards(step))
    assert (steps[-1].first, steps[0].last) == days
    assert all((later.first - earlier.last).days == 1 for later, earlier in pairwise(steps))


def test_a_month_starts_at_local_midnight_and_loses_the_hour_of_summer_time():
    start, end = Days.named("2027-03", TODAY).seconds(berlin := ZoneInfo("Europe/Berlin"))
    assert (start % 86_400, end - start) == (23 * 3600, 31 * 86_400 - 3600)
    assert ALWAYS.seconds(berlin)[0] < 0
