import pyarrow.parquet
import pytest

from fleetdx.domain.errors import InputError
from fleetdx.formats.history import read_history
from tests.formats.fuzzing import TARGETS, attempt, read_by_both_parsers


@pytest.mark.parametrize("target", TARGETS)
def test_mutated_input_is_read_or_refused_and_raises_nothing_else(tmp_path, target):
    seeds = range(
        20 if target.startswith(("fleet", "model")) else 100
    )  # these read many files, or a large one
    assert {attempt(target, seed, tmp_path / "input") for seed in seeds} == {True, False}


@pytest.mark.parametrize("cell", ["1450,", ",5", "1,e3", "1,5e3", "-3,21e308"])
def test_small_and_large_files_read_an_odd_decimal_comma_alike(tmp_path, cell):
    (path := tmp_path / "history.csv").write_text(f"case_id;a;b;faults\n1;1,5;{cell};x\n2;2,25;3,25;ok\n")
    read_by_both_parsers(path)


@pytest.mark.parametrize("kind", [pyarrow.timestamp("s"), pyarrow.date32()], ids=str)
def test_a_parquet_time_past_the_year_9999_is_refused_by_its_column(tmp_path, kind):
    far = pyarrow.array([10**12 if kind.bit_width == 64 else 10**7], kind)
    pyarrow.parquet.write_table(
        pyarrow.table({"case_id": ["1"], "time": far, "faults": ["ok"]}), tmp_path / "far.parquet"
    )
    with pytest.raises(InputError, match="`time` holds a time outside"):
        read_history(tmp_path / "far.parquet")
