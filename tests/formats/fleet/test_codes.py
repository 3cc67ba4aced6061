import pytest

CODES = '[[codes]]\nfile = "c.csv"\n'


def changes(fleet):
    return [(signal.time % 86_400 / 3600, [*signal.raised], [*signal.cleared]) for signal in fleet.signals]


def test_a_record_alone_raises_its_codes(read):
    fleet = read(CODES, c="asset,time,code\nT,2025-01-01 01:00,p0087; spn 100 fmi 1\nT,2025-01-01 02:00,\n")
    assert changes(fleet) == [(1, ["P0087", "SPN100-FMI1"], [])]
    assert fleet.bad == [("line 3", "the code is blank")]


def test_spn_and_fmi_make_one_code_and_a_flag_raises_or_clears_it(read):
    rows = ["100,1,True", "100.0,01,inactive", "0,0,1", "100,,1", "100,1,perhaps"]
    table = "asset,time,s,f,on\n" + "".join(
        f"T,2025-01-01 0{hour}:00,{row}\n" for hour, row in enumerate(rows)
    )
    fleet = read(CODES + 'spn = "s"\nfmi = "f"\nactive = "on"', c=table)
    assert changes(fleet) == [(0, ["SPN100-FMI1"], []), (1, [], ["SPN100-FMI1"]), (2, [], [])]
    assert [cause[:20] for _, cause in fleet.bad] == ["`fmi` is '', which i", "`active` is 'perhaps"]


@pytest.mark.parametrize("spn", ["3,719", "3.719", "3\u00a0719", "SPN 3719"])
def test_an_spn_may_be_written_as_a_spreadsheet_shows_it(read, spn):
    fleet = read(CODES + 'spn = "s"\nfmi = "f"', c=f"time;s;f\n2025-01-01;{spn};16\n")
    assert changes(fleet) == [(0, ["SPN3719-FMI16"], [])]


@pytest.mark.parametrize("wanted", ['"Stored"', '["pending", "stored"]'])
def test_a_table_says_which_states_are_active(read, wanted):
    table = "asset,time,code,state\nT,2025-01-01 01:00,P1,STORED\nT,2025-01-01 02:00,P1,gone\n"
    assert changes(read(f"{CODES}active = {{ state = {wanted} }}", c=table)) == [
        (1, ["P1"], []),
        (2, [], ["P1"]),
    ]


def test_a_record_with_an_end_is_raised_and_then_cleared(read):
    rows = [
        "9,2025-01-01 01:00,2025-01-01 03:00",
        "8,2025-01-01 02:00,",
        "7,2025-01-01 05:00,2025-01-01 04:00",
    ]
    fleet = read(CODES + 'time = "on"\ncleared = "off"', c="\n".join(["code,on,off", *rows]))
    assert changes(fleet) == [(1, ["9"], []), (2, ["8"], []), (3, [], ["9"])]
    assert fleet.bad == [("line 4", "the code was cleared before it was raised")]
