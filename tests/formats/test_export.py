import numpy as np
import pytest

from fleetdx.domain.batch import Batch, History
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Case, Confidence
from fleetdx.formats.atomic import replacing
from fleetdx.formats.history import read_history, write_history
from tests.formats.samples import CASES, FAULTS, rows

TEXTS = ["=cmd()", "@SUM(A1)", "-x", "'=quoted", "<script>alert(1)</script>", 'say "hi", twice', "two\nlines"]
RETYPED = ["007", "42", "1e5", "1.10", "1,5", "1-2", "3/4", "MAR1", "5%", "1234567890123456", "TRUE", "#REF!"]


def test_an_exported_history_reads_back_the_same(tmp_path, both_parsers):
    odd = {"time": 0.1 + 0.2, "weight": -4.0, "=r": Confidence(0.7), "model": Confidence(0.5, "FH16")}
    cases = [*CASES, Case("odd", odd), *(Case(text, {"model": text}, [], text) for text in TEXTS)]
    faults = [*FAULTS, None, *((" ".join(text.split()),) for text in TEXTS)]
    write_history(History(Batch.of(cases), faults, np.arange(len(cases)) / 4), tmp_path / "out.csv")
    back = read_history(tmp_path / "out.csv")
    assert (list(back.batch.cases()), back.faults) == (cases, faults)
    assert back.weights.tolist() == [row / 4 for row in range(len(cases))]


def test_text_that_a_spreadsheet_would_retype_is_marked_and_reads_back_as_it_was(tmp_path, both_parsers):
    texts = [*RETYPED, "'007", "N/A", '{"confidence": 2}', "'tis"]
    cases = [Case(text, {"model": text, "load": 7.0}) for text in texts]
    write_history(History(Batch.of(cases), [("007",)] * len(cases)), tmp_path / "out.csv")
    _, *written = rows((tmp_path / "out.csv").read_text())
    assert [row[5] for row in written] == [*(f"'{text}" for text in texts[:-1]), "'tis"]
    assert [row[0] for row in written[:3]] == ["'007", "42", "'1e5"]
    back = read_history(tmp_path / "out.csv")
    assert (list(back.batch.cases()), set(back.faults)) == (cases, {("007",)})


def test_no_exported_cell_is_a_formula(tmp_path):
    cases = [Case(text, {text: text}, [text], text) for text in ("=cmd()", "+cmd()", "-cmd()", "@cmd()")]
    write_history(History(Batch.of(cases), [("=cmd()",)] * 4), tmp_path / "out.csv")
    cells = [cell for row in rows((tmp_path / "out.csv").read_text()) for cell in row if "cmd" in cell]
    assert len(cells) == 24
    assert all(cell.startswith("'") for cell in cells)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "model").write_bytes(b"old")

    def fail():
        with replacing(path) as file:
            file.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


def test_a_replaced_file_keeps_its_permissions_and_its_link(tmp_path):
    (target := tmp_path / "model").touch(0o600)
    (link := tmp_path / "current").symlink_to(target)
    with replacing(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), target.read_bytes(), target.stat().st_mode & 0o777) == (True, b"new", 0o600)


def test_a_missing_folder_is_named(tmp_path):
    with (
        pytest.raises(InputError, match="absent/model: cannot be written"),
        replacing(tmp_path / "absent/model"),
    ):
        pass
