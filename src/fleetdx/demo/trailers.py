"""The demo's fleet of refrigerated trailers, with its prices and its words. Every figure is invented."""

from datetime import datetime, timedelta

from fleetdx.demo.server import csv_text
from fleetdx.simulation.raw_fleet import CUT_OUT_ALARM, DOOR_ALARM, RawFleet

PAST_DAYS, LIVE_DAYS = 120, 40
COSTS_FILE = f"""\
currency = "USD"
diagnose = 120
repair = 1200
miss = 3000
critical_codes = ["{CUT_OUT_ALARM}"]
"""
SETTINGS = {"patience_seconds": 1}

_FUTURE_DAYS = 12  # simulated and never sent, so that some faults are still growing at the end
_J1939 = {"AL25": "SPN168-FMI18", "AL10": "SPN1071-FMI6"}
_CODES = {
    "SPN168-FMI18": "Battery voltage is low",
    "AL21": "The unit cools too little",
    "AL32": "A defrost ran out of time",
    CUT_OUT_ALARM: "The high-pressure switch cut the compressor out",
    DOOR_ALARM: "A door is open",
}
_GLOSSARY = (
    ("ambient_c", "outside air", "°C"),
    ("duty_pct", "duty", "%"),
    ("suction_kpa", "suction pressure", "kPa"),
    ("discharge_kpa", "discharge pressure", "kPa"),
    ("compressor_a", "compressor current", "A"),
    ("return_air_c", "return air", "°C"),
    ("battery_v", "battery voltage", "V"),
)


def fleet(seed: int, live_days: int, now: datetime) -> RawFleet:
    """Its live days end at a midnight that is long enough ago for no look to await more signals."""
    end = (now - timedelta(hours=2)).replace(hour=0, minute=0, second=0, microsecond=0)
    days = PAST_DAYS + live_days
    return RawFleet(
        trailers=80,
        days=days + _FUTURE_DAYS,
        days_between_failures=60,
        late_from=PAST_DAYS + 5,
        seed=seed,
        start=end - timedelta(days=days),
        severities=(0.2, 1.4),
        text_only=0.2,
        days_between_cut_outs=500,
        silent=3,
        silent_by=days - 9,
        codes=_J1939,
    )


def live_days(fleet: RawFleet) -> range:
    return range(PAST_DAYS, fleet.days - _FUTURE_DAYS)


def live_from(fleet: RawFleet) -> float:
    return (fleet.start + timedelta(days=PAST_DAYS)).timestamp()


def word_files() -> dict[str, str]:
    """For `throwaway_server`: what the codes mean, and the readings' plain names."""
    return {
        "code_descriptions.csv": csv_text(("code", "description"), *_CODES.items()),
        "glossary.csv": csv_text(("reading", "name", "unit"), *_GLOSSARY),
    }
