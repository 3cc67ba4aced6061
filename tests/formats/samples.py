"""One small history, what it means, and ways to save it."""

import csv
import io
from datetime import UTC, datetime

import openpyxl

from fleetdx.domain.messages import Case

CLEAN = """\
case_id,asset,time,model,oil_kpa,egt,smoke,codes,faults
0042,truck-1,2027-01-02T10:00:00Z,FH16,120.5,1450.25,true,P0087+SPN100-FMI1,oil_pump
0043,truck-2,2027-01-13T11:30:00Z,Größe,340,,false,,ok
0044,truck-1,2027-02-03T09:15:00Z,FH16,-3.25,12000,false,P0299,Kühler+oil_pump
0045,,2027-02-25T18:00:00Z,FH16,0.125,610,true,,oil_pump
"""
CASES = [
    Case(
        "0042",
        {"model": "FH16", "oil_kpa": 120.5, "egt": 1450.25, "smoke": 1.0},
        ["P0087", "SPN100-FMI1"],
        "truck-1",
        datetime(2027, 1, 2, 10, tzinfo=UTC),
    ),
    Case(
        "0043",
        {"model": "Größe", "oil_kpa": 340.0, "smoke": 0.0},
        [],
        "truck-2",
        datetime(2027, 1, 13, 11, 30, tzinfo=UTC),
    ),
    Case(
        "0044",
        {"model": "FH16", "oil_kpa": -3.25, "egt": 12000.0, "smoke": 0.0},
        ["P0299"],
        "truck-1",
        datetime(2027, 2, 3, 9, 15, tzinfo=UTC),
    ),
    Case(
        "0045",
        {"model": "FH16", "oil_kpa": 0.125, "egt": 610.0, "smoke": 1.0},
        [],
        None,
        datetime(2027, 2, 25, 18, tzinfo=UTC),
    ),
]
FAULTS = [("oil_pump",), (), ("Kühler", "oil_pump"), ("oil_pump",)]
TABLE = """\
# two faults
!,,smoke,oil_kpa <= 140.5,model = FH16,egt is blank
pump+turbo,1.5,1,0.5/0.25,-,0
ok,2,0,0,1,-
"""
COSTS = """\
diagnose = 80
repair = 250.5
miss = 900
currency = "EUR"
critical_codes = ["spn 100 fmi 1"]
[faults."oil pump"]
repair = 2400
[checks]
oil_kpa = 5
"""


def rows(text=CLEAN):
    return list(csv.reader(io.StringIO(text)))


def as_csv(cells, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(cells)
    return text.getvalue()


def as_workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for row in cells:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()
