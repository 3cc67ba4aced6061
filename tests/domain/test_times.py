from datetime import UTC, datetime

import pytest

from fleetdx.domain.errors import InputError
from fleetdx.domain.times import AmbiguousDateError, read_time


@pytest.mark.parametrize(
    "text",
    [
        "Tue Mar 17 20:00:00 GMT+08:00 2026",
        "Tue Mar 17 2026 20:00:00 GMT+0800 (China Standard Time)",
        "2026-03-17 08:00:00 UTC-4",
        "Tue Mar 17 05:00:00 PDT 2026",
        "17-MAR-2026 7:00 AM EST",
        "17.03.2026 13.00 MEZ",
        "2026-03-17 13:00 Europe/Berlin",
        "2026-03-17T13:00:00+01:00[Europe/Berlin]",
        "2026-03-17 08:00 ET",
        "202603171200",
        "1773748800000000",
    ],
)
def test_a_time_is_read_in_the_zone_that_it_names(text):
    assert read_time(text) == datetime(2026, 3, 17, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    "text",
    ["01 02 2027", "Mon 01/02/2027 0:00", "00:00 01-02-27", "1. 2. 2027", "01022027", "01/02/2027 GMT"],
)
def test_the_order_of_day_and_month_holds_for_every_spelling(text):
    assert [read_time(text, day_first).day for day_first in (True, False)] == [1, 2]
    with pytest.raises(AmbiguousDateError):
        read_time(text)


@pytest.mark.parametrize("text", ["2026-03-17 09:00 IST", "2026-03-17 09:00 Europe/Nowhere", "72000"])
def test_what_could_be_several_times_is_refused(text):
    with pytest.raises(InputError, match="is not a date"):
        read_time(text)
