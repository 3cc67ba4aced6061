import random
from datetime import UTC, datetime, timedelta

import pytest

from fleetdx.domain.errors import InputError
from fleetdx.engine.model.options import TrainSettings
from fleetdx.formats.history import read_history
from fleetdx.training.leaks.screen import screened

CASES = 200
FAULTS = ["ok", "ok", "ok", "oil_pump", "turbo", "injector"]
PRICES = {"ok": 0, "oil_pump": 900, "turbo": 2400, "injector": 350}
START = datetime(2026, 3, 1, tzinfo=UTC)


def screen(columns, *, by_fault=False, seed=0, **settings):
    """Each of `columns` makes a cell from the row's number, its fault and a generator."""
    rng = random.Random(seed)
    faults = [rng.choice(FAULTS) for _ in range(CASES)]
    rows = [
        {"case_id": f"c{at}", "rpm": rng.gauss(1400, 90), "faults": fault}
        | {name: cell(at, fault, rng) for name, cell in columns.items()}
        for at, fault in enumerate(sorted(faults) if by_fault else faults)
    ]
    return screened(read_history(rows), TrainSettings(**settings))


def learned(columns, **more):
    return {reading.name for reading in screen(columns, **more)[1].readings} - {"rpm"}


def by_fault(ok, oil_pump, turbo, injector):
    cells = {"ok": ok, "oil_pump": oil_pump, "turbo": turbo, "injector": injector}
    return lambda at, fault, rng: cells[fault]


def when_faulty(cell, otherwise=None):
    return lambda at, fault, rng: otherwise if fault == "ok" else cell(rng)


def flawed(cell):
    """One cell in thirty is another outcome's."""
    return lambda at, fault, rng: cell(at, rng.choice(FAULTS) if at % 30 == 0 else fault, rng)


LEAKS = {
    "repair_cost": by_fault(*PRICES.values()),
    "Invoice Total": lambda at, fault, rng: round(rng.uniform(60, 200) + PRICES[fault] * rng.uniform(0.5, 2)),
    "labourHours": lambda at, fault, rng: round(
        rng.uniform(0.2, 1) if fault == "ok" else rng.uniform(1, 9), 1
    ),
    "part_fitted": lambda at, fault, rng: "TK-2" if fault == "turbo" and at % 2 else None,
    "part": by_fault("nothing", "A", "B", "B"),
    "repair_code": by_fault("R0", "R1", "R2", "R3"),
    "machine_failure": when_faulty(lambda rng: 1, 0),
    "Kosten": when_faulty(lambda rng: round(rng.uniform(100, 3000), 2), 0),
    "Cost": lambda at, fault, rng: f"${PRICES[fault] * rng.uniform(1, 2):,.2f}",
    "bay": when_faulty(lambda rng: rng.choice("ABC")),
    "teardown_wear_mm": when_faulty(lambda rng: rng.random()),
    "summary": by_fault("sent away", "new oil pump", "new turbo", "sent away"),
    "x7": by_fault("k", "l", "m", "n"),
}
DECISIVE = {
    "oil_kpa": lambda at, fault, rng: round(rng.gauss(120 if fault == "oil_pump" else 340, 9)),
    "x1": lambda at, fault, rng: rng.gauss(PRICES[fault], 10),
    "x2": lambda at, fault, rng: rng.uniform(1, 5) if fault == "turbo" else 0,
    "x3": by_fault(None, "P0520", "P0299", "P0201"),
    "x4": lambda at, fault, rng: None if fault == "turbo" else rng.random(),
    "error_code": by_fault(None, "E1", "E2", "E3"),
    "fault_code": by_fault(0, 100, 102, 651),
    "smoke_colour": by_fault("clear", "blue", "black", "white"),
    "noise": by_fault(None, "knock", "whine", "knock"),
    "check_engine": when_faulty(lambda rng: "yes"),
    "turbo_fault": lambda at, fault, rng: fault == "turbo",
    "misfires": when_faulty(lambda rng: rng.randint(1, 9), 0),
    "dtc_count": when_faulty(lambda rng: rng.randint(1, 4), 0),
    "part_load_pct": lambda at, fault, rng: rng.gauss(PRICES[fault] / 30, 1),
    "days_since_repair": lambda at, fault, rng: rng.randint(0, 99) + PRICES[fault],
    "ERROR5: count over 3d": when_faulty(lambda rng: rng.randint(1, 4), 0),
    "turbo: days since renewal": when_faulty(lambda rng: rng.uniform(1, 90)),
    "fuel_cost": lambda at, fault, rng: rng.uniform(50, 90),
    "odometer_km": lambda at, fault, rng: 90_000 + 300 * at + rng.randint(0, 200),
    "crank_time": lambda at, fault, rng: rng.uniform(1, 2) + (fault == "injector"),
    "model": lambda at, fault, rng: f"FH{rng.randint(1, 12)}",
}


@pytest.mark.parametrize("seed", range(2))
def test_columns_that_give_the_answer_away_are_set_aside_and_decisive_ones_are_not(seed):
    columns = LEAKS | DECISIVE
    assert learned(columns, seed=seed) == set(DECISIVE)
    assert learned({name: flawed(cell) for name, cell in columns.items()}, seed=seed) == set(DECISIVE)
    assert learned(DECISIVE, seed=seed, by_fault=True) == set(DECISIVE)


def test_a_leak_that_only_one_import_among_many_has_is_set_aside():
    def early(cell):
        return lambda at, fault, rng: cell(at, fault, rng) if at < 50 else None

    assert learned({name: early(LEAKS[name]) for name in ("repair_cost", "Kosten", "bay")}) == set()


def test_what_is_set_aside_is_named_and_can_be_kept():
    columns = {name: LEAKS[name] for name in ("repair_cost", "bay")}
    _, found = screen(columns, keep=["Bay"])
    assert found.ignored == ["repair_cost"]
    assert found.notes["repair_cost"].startswith("set aside as giving the answer away")
    assert found.notes["bay"] == "3 labels"


def test_a_history_of_nothing_but_leaks_is_refused_by_their_names():
    with pytest.raises(InputError, match="`repair_cost` is set aside as giving the answer away"):
        screen({"repair_cost": LEAKS["repair_cost"]}, ignore=["rpm"])


def test_a_freeze_frame_that_comes_with_every_code_is_kept():
    columns = {
        "codes": by_fault("", "P0520", "P0299", "P0201"),
        "frame_rpm": when_faulty(lambda r: r.random()),
    }
    assert "frame_rpm" in learned(columns)


SHUFFLED = random.Random(0).sample(range(CASES), CASES)
ROW_NUMBERS = {
    "plain": lambda at, fault, rng: at,
    "gap": lambda at, fault, rng: at + 5000 * (at > 70),
    "dropped": lambda at, fault, rng: at * 13 // 10,
    "repeated": lambda at, fault, rng: at - (at % 25 == 1),
    "blank": lambda at, fault, rng: None if at % 20 == 3 else at,
    "stray": lambda at, fault, rng: {7: "7a", 9: 9.5, 11: 99999}.get(at, at),
    "down": lambda at, fault, rng: 9000 - 10 * at,
    "restarted": lambda at, fault, rng: at % 80,
    "shuffled": lambda at, fault, rng: SHUFFLED[at],
    "work_order": lambda at, fault, rng: 50_000 + 40 * SHUFFLED[at] + rng.randint(0, 39),
    "log_time": lambda at, fault, rng: 2.5 * at + rng.random(),
}


def test_a_row_number_is_set_aside_whatever_its_flaw():
    assert learned(ROW_NUMBERS) == set()
    assert learned(ROW_NUMBERS, keep=["plain"]) == {"plain"}


def test_a_rising_number_is_set_aside_where_the_order_of_the_rows_tells_the_outcome():
    columns = {"n": lambda at, fault, rng: 40 * at + rng.randint(0, 39)}
    assert (learned(columns), learned(columns, by_fault=True)) == ({"n"}, set())


def test_labels_that_only_group_cases_are_set_aside():
    columns = {"Fahrzeug": lambda at, *_: f"LKW-{at // 8}", "run_id": lambda at, *_: SHUFFLED[at // 8]}
    assert learned(columns, by_fault=True) == set()


@pytest.mark.parametrize("header", ["equipment_id", "machineID", "Unit No.", "VIN", "truck"])
@pytest.mark.parametrize("spell", [str, "T-{}".format])
def test_an_asset_under_another_header_is_taken_as_the_asset(header, spell):
    batch, found = screen({header: lambda at, *_: spell(at % 12)})
    assert batch.assets == [spell(at % 12) for at in range(CASES)]
    assert (found.notes[header], found.ignored) == ("taken as the asset", [header])


def hours_on(hours, spell=datetime.isoformat):
    return lambda at, *_: spell(START + timedelta(hours=at + hours))


def test_of_several_dates_the_start_is_taken_as_the_time_and_none_is_learned():
    columns = {
        "end_time": hours_on(2),
        "start_time": hours_on(0),
        "built": lambda at, *_: f"201{at % 5}-01-01",
    }
    batch, found = screen(columns)
    assert batch.times == [START + timedelta(hours=at) for at in range(CASES)]
    assert (found.notes["start_time"], found.ignored) == ("taken as the time", sorted(columns))


@pytest.mark.parametrize("spell", [datetime.timestamp, lambda time: f"{time:%d %b %Y %H:%M}"])
def test_a_time_is_taken_in_any_spelling_that_has_one_meaning(spell):
    assert screen({"log_time": hours_on(0, spell)})[0].times[5] == START + timedelta(hours=5)


def test_dates_that_could_have_the_day_or_the_month_first_are_set_aside_unread():
    batch, found = screen({"opened": hours_on(0, lambda time: f"{time:%d/%m/%Y}")})
    assert (batch.times, found.ignored) == (None, ["opened"])


def test_no_time_is_taken_where_two_columns_could_be_it():
    batch, found = screen({"a": hours_on(0), "b": hours_on(1)})
    assert batch.times is None
    assert "--time-column" in found.notes["a"]


def test_the_asset_and_the_time_that_were_given_stand():
    given = {"asset": lambda at, *_: f"A{at % 9}", "time": hours_on(0)}
    batch, found = screen(given | {"vin": lambda at, *_: f"V{at % 9}", "start_time": hours_on(5)})
    assert (batch.assets[0], batch.times[0], found.ignored) == ("A0", START, ["start_time", "vin"])


def test_no_column_of_the_public_data_sets_is_set_aside(shared):
    for path in sorted(shared.glob("general/*/train.csv")):
        assert screened(read_history(path).confirmed(), TrainSettings())[1].ignored == [], path
