import gzip
import io
import resource
import subprocess
import sys
import zipfile

import openpyxl
import pytest

from fleetdx.domain import limits


def endless_line():
    return gzip.compress(b"case_id,faults\n") + gzip.compress(b"x" * 2**24) * 256  # 4 GB unzipped


def far_cell():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "case_id", 1
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def swollen_workbook():
    saved = io.BytesIO()
    with (
        zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/workbook.xml", "w") as part,
    ):
        for _ in range(limits.HELD_FILE_BYTES // 2**20 + 1):
            part.write(b" " * 2**20)
    return saved.getvalue()


def other_names_on_every_line(template):
    cells = (",".join(f'"r{line}-{n}": 1' for n in range(100)) for line in range(2000))
    return "".join(template % own for own in cells)


OVER = {
    "line": endless_line,
    "columns": lambda: "case_id,faults," + ",".join(f"r{n}" for n in range(200_000)) + "\n",
    "id": lambda: f"case_id,faults\n{'x' * 257},ok\n",
    "column name": lambda: f"case_id,faults,{'x' * 257}\n",
    "fault": lambda: f"case_id,faults\n1,{'x' * 257}\n",
    "quote": lambda: 'case_id,faults\n1,"ok\n' + "2,ok\n" * 100_000,
    "codes": lambda: "case_id,faults,codes\n1,ok," + "+".join(f"P{n}" for n in range(10_001)) + "\n",
    "message": lambda: '{"case_id": 1, "readings": {"x": "%s"}}\n' % ("x" * limits.MESSAGE_BYTES),
    "readings of rows": lambda: other_names_on_every_line('{"case_id": 1, %s}\n'),
    "readings of messages": lambda: other_names_on_every_line('{"case_id": 1, "readings": {%s}}\n'),
    "workbook cells": far_cell,
    "workbook bytes": swollen_workbook,
}
READ = """
import sys
from fleetdx.domain.errors import InputError
from fleetdx.formats.history import read_history
try:
    read_history(sys.argv[1])
except InputError as error:
    print(error)
"""


@pytest.mark.parametrize("limit", OVER)
def test_a_file_over_a_limit_is_refused_within_a_gigabyte(saved, limit):
    done = subprocess.run(
        [sys.executable, "-c", READ, saved(OVER[limit]())],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)),
    )
    assert "limit" in done.stdout.partition("history.csv")[2], done.stderr
    assert len(done.stdout) < 500
