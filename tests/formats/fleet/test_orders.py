import pytest

from fleetdx.domain.signals import decode_order

BARE = '[[orders]]\nfile = "o.csv"\nfault = "fault"\n'
FULL = """[[orders]]
file = "o*.csv"
id = "WO"
closed = "closed"
fault = "fault"
text = "text"
cost = "cost"
"""
HEADER = "WO,asset,opened,closed,fault,text,cost,type\n"
DAY = 86_400


def test_a_row_is_the_order_that_its_message_is(read):
    fleet = read(BARE, o="asset,opened,fault\nT,2025-01-02,pump\nT,2025-01-01,\nT,2025-01-02,pump\n")
    assert fleet.orders == [
        decode_order(b'{"asset": "T", "opened": "2025-01-01T00:00:00"}'),
        decode_order(b'{"asset": "T", "opened": "2025-01-02T00:00:00", "faults": ["pump"]}'),
    ]
    assert "They make 2 orders" in fleet.said


def test_the_lines_of_one_order_are_merged(read):
    rows = [
        '007,T,2025-01-02,2025-01-03,pump,"R&R\npump","$1,200.50",',
        "007,T,2025-01-01,2025-01-04,hose+Pump,hose,-200,",
        "007,T,2025-01-02,2025-01-03,ok,hose,,",
    ]
    [order] = read(FULL, o=HEADER + "\n".join(rows)).orders
    assert (order.order_id, order.closed - order.opened, order.cost) == ("007", 3 * DAY, 1000.5)
    assert (order.faults, order.text) == (("hose", "pump"), "R&R\npump; hose")


def test_a_planned_line_does_not_become_a_fault_of_the_repair_beside_it(read):
    rows = "1,T,2025-01-01,2025-01-02,pump,,,Repair\n1,T,2025-01-01,2025-01-02,filter,,, pm\n"
    orders = read(FULL + 'planned = { type = "PM" }', o=HEADER + rows).orders
    assert [(o.order_id, o.faults, o.planned) for o in orders] == [
        ("1", ("pump",), False),
        ("1~2", ("filter",), True),
    ]


@pytest.mark.parametrize(("planned", "expected"), [("true", [True] * 3), ('"type"', [True, False, False])])
def test_planned_may_hold_for_all_or_be_a_flag(read, planned, expected):
    rows = "".join(f"{n},T,2025-01-01,,,,,{flag}\n" for n, flag in enumerate(["Y", "no", ""]))
    assert [order.planned for order in read(f"{FULL}planned = {planned}", o=HEADER + rows).orders] == expected


@pytest.mark.parametrize("names", [("o1", "o2"), ("o2", "o1")])
def test_an_order_that_another_export_has_closed_is_closed(read, names):
    rows = "1,T,2025-01-01,,belt,,10,\n", "1,T,2025-01-01,2025-01-02,pump,,30,\n"
    [order] = read(FULL, **{name: HEADER + row for name, row in zip(names, rows, strict=True)}).orders
    assert (order.closed - order.opened, order.faults, order.cost) == (DAY, ("pump",), 30)


def test_orders_of_two_sources_that_share_an_id_are_both_kept(read):
    toml = "".join(f'[[orders]]\nfile = "{name}.csv"\nid = "id"\n' for name in "ab")
    a, b = "1,T,2025-01-02\n1~2,T,2025-01-03\n", "1,T,2025-01-01\n"
    orders = read(toml, a="id,asset,opened\n" + a, b="id,asset,opened\n" + b).orders
    assert [order.order_id for order in orders] == ["1", "1~3", "1~2"]


def test_orders_are_counted_and_bad_ones_reported(read):
    rows = [
        "1,T,2025-01-01,2025-01-02,Pump+belt,,,",
        "2,T,2025-01-01,2025-01-02,pump,,,",
        "3,T,2025-01-01,2025-01-02,,,,",
        "4,T,2025-01-01,,,,,",
        "5,T,2025-01-01,2025-01-02,pump,,,PM",
        "6,T,2025-01-01,2025-01-02,OK,,,",
        "7,T,2025-01-02,2025-01-01,pump,,,",
        "8,T,2025-01-01,2025-01-02,pump,,dear,PM",
    ]
    fleet = read(FULL + 'planned = { type = "PM" }', o=HEADER + "\n".join(rows))
    counts = fleet.summary.orders
    assert (counts.planned, counts.unplanned, counts.open, counts.without_fault) == (2, 5, 1, 1)
    assert counts.repairs == {"Pump": 2, "belt": 1, "ok": 1}
    assert fleet.bad == [("line 8", "the order closed before it opened")]
    assert "Left out: cost (its cells that are not amounts, such as 'dear')" in fleet.said
