"""The simulated trucks: their models, their sensors, and how each fault shows. Every figure is invented."""

from typing import NamedTuple


class Sensor(NamedTuple):
    """What a sound, new truck reads. `load` and `wear` say how far each moves it, in spreads."""

    usual: float
    spread: float
    load: float = 0.0
    wear: float = 0.0
    decimals: int = 0


class TruckModel(NamedTuple):
    """A heavy truck reports J1939 codes and a light one OBD-II. `offsets` are in spreads."""

    name: str
    share: float
    heavy: bool
    offsets: dict[str, float]


class Fault(NamedTuple):
    """`shifts` are in spreads. `share` is its weight among faults, in a new fleet and in a worn one."""

    name: str
    share: tuple[float, float]
    shifts: dict[str, float]
    j1939: str
    obd: str
    smoke: float = 0.0


SENSORS = {
    "oil_kpa": Sensor(340, 24, load=0.6, wear=-2.0),
    "coolant_c": Sensor(88, 3, load=0.7, wear=1.0, decimals=1),
    "boost_kpa": Sensor(205, 14, load=0.9, wear=-1.0),
    "exhaust_c": Sensor(430, 28, load=0.9, wear=0.5),
    "rail_bar": Sensor(1550, 90, load=0.5, wear=-1.0),
    "battery_v": Sensor(14.1, 0.22, wear=-1.5, decimals=2),
    "filter_kpa": Sensor(7, 1.2, load=0.6, wear=2.0, decimals=1),
    "nox_ppm": Sensor(70, 13, load=0.4),
    "fuel_l_100km": Sensor(29, 1.8, load=1.0, wear=0.5, decimals=1),
    "vibration_mm_s": Sensor(4.2, 0.6, load=0.2, wear=1.5, decimals=1),
}

MODELS = (
    TruckModel("hauler-540", 0.35, True, {"boost_kpa": 0.8, "fuel_l_100km": 2.5}),
    TruckModel("hauler-460", 0.30, True, {"fuel_l_100km": 1.0}),
    TruckModel("tipper-380", 0.15, True, {"vibration_mm_s": 1.2, "coolant_c": 0.7}),
    TruckModel("city-210", 0.20, False, {"boost_kpa": -1.0, "fuel_l_100km": -6.0, "oil_kpa": -0.6}),
)

FAULTS = (
    Fault("turbo", (16, 14), {"boost_kpa": -5, "exhaust_c": 2.5}, "SPN102-FMI18", "P0299", smoke=0.6),
    Fault(
        "injector", (18, 16), {"vibration_mm_s": 5, "fuel_l_100km": 2.5}, "SPN651-FMI7", "P0201", smoke=0.5
    ),
    Fault("fuel_pump", (14, 11), {"rail_bar": -5, "boost_kpa": -1.5}, "SPN157-FMI18", "P0087"),
    Fault("water_pump", (14, 11), {"coolant_c": 5, "oil_kpa": -1.5}, "SPN110-FMI0", "P0217"),
    Fault("alternator", (18, 14), {"battery_v": -5.5}, "SPN168-FMI18", "P0562"),
    Fault("oil_pump", (8, 14), {"oil_kpa": -5, "vibration_mm_s": 1.5}, "SPN100-FMI1", "P0524"),
    Fault("soot_filter", (12, 20), {"filter_kpa": 5, "exhaust_c": 2}, "SPN3251-FMI0", "P2463"),
)
NEW_FAULT = Fault("urea_doser", (14, 14), {"nox_ppm": 5}, "SPN4364-FMI18", "P20EE")

HARMLESS_CODES = {True: ("SPN96-FMI3", "SPN639-FMI2"), False: ("P0463", "U0001")}  # by `heavy`

CODE_DESCRIPTIONS = {
    code: description
    for codes, description in {
        ("SPN102-FMI18", "P0299"): "Boost pressure is low",
        ("SPN651-FMI7", "P0201"): "The injector of cylinder 1 does not respond",
        ("SPN157-FMI18", "P0087"): "Fuel rail pressure is low",
        ("SPN110-FMI0", "P0217"): "Coolant temperature is high",
        ("SPN168-FMI18", "P0562"): "System voltage is low",
        ("SPN100-FMI1", "P0524"): "Oil pressure is low",
        ("SPN3251-FMI0", "P2463"): "The particulate filter is restricted",
        ("SPN4364-FMI18", "P20EE"): "The NOx catalyst converts too little",
        ("SPN96-FMI3", "P0463"): "The fuel level signal is high",
        ("SPN639-FMI2", "U0001"): "The data bus is erratic",
    }.items()
    for code in codes
}
