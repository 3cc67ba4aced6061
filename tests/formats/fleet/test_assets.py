from fleetdx.domain.signals import Asset

ASSETS = '[[assets]]\nfile = "units.csv"\nasset = "Unit"\naliases = ["VIN"]\n'
OTHERS = '[[telemetry]]\nfile = "t.csv"\n[[codes]]\nfile = "c.csv"\n[[orders]]\nfile = "o.csv"\n'


def test_an_alias_in_any_spelling_gives_the_main_name_and_strangers_are_reported(read):
    fleet = read(
        OTHERS + ASSETS,
        units="Unit,VIN,Model,age\nT-7,12E3456,FH16,3\nT-8,N/A,,\n",
        t="asset,time,a\n12e3456,2025-01-01,1\nT-9,2025-01-02,1\n",
        c="asset,time,code\n617,2025-01-03,P1\n",
        o="asset,opened\n t-7,2025-01-01\n",
    )
    assert fleet.assets == [Asset("T-7", ("12E3456",), {"Model": "FH16", "age": 3}), Asset("T-8")]
    assert [message.asset for message in fleet.signals + fleet.orders] == ["T-7", "T-9", "617", "T-7"]
    assert [source.unmatched_examples for source in fleet.summary.sources] == [["T-8"], ["T-9"], ["617"], []]
    assert "These codes match no asset in the other sources (617)" in fleet.said
    assert "Of its assets, 1 matches nothing in the other sources (T-9)" in fleet.said


def test_a_second_list_adds_to_the_first_by_alias(read):
    second = '[[assets]]\nfile = "build.csv"\nasset = "vin"\n'
    fleet = read(ASSETS + second, units="Unit,VIN,Model\nT-7,V1,FH16\n", build="vin,year\nv1,2019\n")
    assert fleet.assets == [Asset("T-7", ("V1",), {"Model": "FH16", "year": 2019})]
    assert (fleet.signals, fleet.summary.first) == ([], None)


def test_an_alias_of_two_assets_is_a_bad_row(read):
    fleet = read(ASSETS, units="Unit,VIN\nT-7,V1\nT-8,V1\n")
    assert fleet.bad == [("line 3", "the alias 'V1' already names 'T-7'")]


def test_a_name_cannot_drive_the_terminal(read):
    assert "\x1b" not in read(ASSETS, units="Unit,VIN,\x1b[2JModel\nT-7,V1,FH16\n").said
