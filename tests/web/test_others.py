import pytest

from tests.feeds.yard import order
from tests.web.serving import lines

PREFIXES = {"case_prefix": "sim-", "asset_prefix": "truck-"}


@pytest.mark.parametrize(
    ("case", "other"),
    [
        ({"case_id": "sim-2", "asset": "truck-2"}, False),
        ({"case_id": "sim-2", "asset": "T-7"}, True),
        ({"case_id": "sim-2"}, True),
        ({"case_id": "SIM-2", "asset": "truck-2"}, True),
    ],
)
def test_a_case_is_another_s_unless_its_id_and_its_asset_both_start_as_asked(garage, case, other):
    sent = [one | {"readings": {"oil": 1}} for one in ({"case_id": "sim-1", "asset": "truck-1"}, case)]
    assert "error" not in garage.post("/v1/cases", content=lines(*sent)).text
    assert garage.json("/v1/others", **PREFIXES) == {"cases": other, "assets": False}


def test_a_work_order_alone_shows_that_there_is_a_feed(garage):
    assert garage.json("/v1/others", **PREFIXES) == {"cases": False, "assets": False}
    garage.post("/v1/orders", content=lines(order("1", 1, 2, None)))
    assert garage.json("/v1/others", **PREFIXES) == {"cases": False, "assets": True}
