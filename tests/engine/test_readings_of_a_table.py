import re

import pytest

from fleetdx.domain.errors import InputError
from fleetdx.engine.readings.event import Event
from fleetdx.engine.readings.reading import readings_of

RELATION = Event("oil", "<=", 40.0, ((0.1, "rpm"),))


@pytest.mark.parametrize("rival", [Event("rpm"), Event("RPM", "=", "high"), Event("oil")], ids=str)
@pytest.mark.parametrize("order", [list, reversed])
def test_a_reading_that_is_a_number_only_in_a_relation_is_refused_with_both_events(rival, order):
    message = f"`{rival.reading.lower()}` as a number in `oil <= 40 + 0.1*rpm`, but not in `{rival}`"
    with pytest.raises(InputError, match=re.escape(message)):
        readings_of(list(order([rival, RELATION])))


def test_a_reading_in_a_relation_may_also_be_cut_or_blank():
    oil, rpm, relation = readings_of([RELATION, Event("rpm", "<=", 900.0), Event("oil", "blank")])
    assert (oil.kind, rpm.cuts, relation.terms) == ("number", (900.0,), RELATION.terms)
