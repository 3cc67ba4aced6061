import random

import numpy as np
import pytest

from fleetdx.formats.history import read_cases
from fleetdx.formats.tabular.split_columns import SplitColumns

ODD = ["", "-", ".", "-.", "1.2.3", "1-2", "--1", "1e3", " 1", "+1", "na", "é", "1234567890123456", "9" * 400]


def numeral(rng):
    digits = "".join(rng.choices("0123456789", k=rng.randint(1, 15)))
    point = rng.randint(0, len(digits))
    return rng.choice(["", "-"]) + digits[:point] + rng.choice(["", "."]) + digits[point:]


def test_a_plain_number_is_the_double_that_python_reads_and_keeps_its_text():
    rng = random.Random(0)
    cells = ["-0", "", "007", *(numeral(rng) for _ in range(5000))]
    fields = SplitColumns.of("".join(f"x;{cell}\n" for cell in cells).encode(), ";", 2)
    assert fields.plain.tolist() == [False, True]
    assert list(map(repr, fields.numbers[:, 1].tolist())) == [repr(float(cell or "nan")) for cell in cells]
    assert fields[1].to_pylist() == [cell or None for cell in cells]


@pytest.mark.parametrize("text", [b"1,2\n3\n", b"1,2,3\n4\n", b"1,2\n3,4,5\n", b"\n\n"])
def test_lines_of_another_width_are_not_split(text):
    assert SplitColumns.of(text, ",", 2) is None


def test_a_large_file_reads_the_same_with_and_without_quotes(tmp_path):
    rng = random.Random(1)
    header = ["case_id", "number", *(f"odd{at}" for at in range(len(ODD)))]
    rows = [[f"{at:04}", numeral(rng), *(odd if at == 150 else "7" for odd in ODD)] for at in range(500)]
    read = []
    for quote in "", '"':
        lines = [",".join(quote + cell + quote for cell in row) for row in (header, *rows)]
        (path := tmp_path / "cases.csv").write_text("\n".join(lines), encoding="utf-8")
        read.append([case for batch in read_cases(path) for case in batch.cases()])
    assert read[0] == read[1]
    assert np.array_equal([case.readings["number"] for case in read[0]], [float(row[1]) for row in rows])
