import json

import pytest

from fleetdx.domain.messages import decode_case
from fleetdx.domain.names import clean_codes

SPELLINGS = {
    ("P0087",): ["p0087:00", "P0087-00", "P0087 - rail pressure, too low", "['P0087']", "DTC P0087",
                 "P0087 AC fault", "P0087 (active), P0299 (inactive)"],
    ("P0087-16",): ["P008716", "P0087:16", "P0087 16"],
    ("P0087", "P0299"): ["P0087 P0299", "P0299/P0087", "P0087: low; P0299: low", '["P0087", "P0299"]'],
    ("SPN100-FMI1",): ["spn=100,fmi=1", "100-1", "100/01", "SPN100.1", "FMI 1 SPN 100",
                       "SA 0 SPN 100 (Oil, pressure) FMI 1 OC 3", "[{'spn': 100, 'fmi': 1}]"],
    ("E12", "E13"): ["E12 E13", "E12: Low oil, stop; E13"],
    ("E12", "P0087"): ["P0087/E12", "E12 P0087"],
    ("LOW OIL", "P0087"): ["P0087 - low; low oil"],
    (): ["[]", "No codes", "none", "P0000", "SPN 0 FMI 0"],
}  # fmt: skip


@pytest.mark.parametrize(("codes", "text"), [(c, text) for c, texts in SPELLINGS.items() for text in texts])
def test_codes_are_read_as_tools_write_them(codes, text):
    assert clean_codes([text]) == clean_codes(codes) == list(codes)


@pytest.mark.parametrize(
    "fields",
    [
        {"codes": "SPN 100 FMI 1"},
        {"codes": [{"spn": 100, "fmi": 1}, {"code": "P0087", "active": False}]},
        {"readings": {}, "faultCodes": ["100-1"]},
        {"readings": {"spn": 100, "fmi": 1}},
        {"SPN": "100", "FMI": 1},
    ],
)
def test_a_message_may_carry_its_codes_as_its_vendor_does(fields):
    case = decode_case(json.dumps({"case_id": 1} | fields).encode())
    assert (case.codes, case.readings) == (["SPN100-FMI1"], {})
