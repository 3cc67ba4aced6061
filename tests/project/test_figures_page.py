"""Benchmarks print tables, and write them into the page of figures."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean, geometric_mean

import numpy as np
import pytest

from benchmarks.figures_page import processor, record
from benchmarks.tables import Table, spell

ROOT = Path(__file__).parents[2]
INTRODUCTION = "# Figures\n\nAll of them.\n"
TOY = '''"""A toy."""
import sys
from benchmarks.tables import Table
if __name__ == "__main__":
    Table("Speed", "set", "rate").add("steel", 12.5)
    Table("Nothing was measured", "set")
    sys.exit(int(sys.argv[1]))
'''


@pytest.fixture
def page(tmp_path):
    (tmp_path / "docs").mkdir()
    (path := tmp_path / "docs/figures.md").write_text(INTRODUCTION)
    return path


def table(title, *figures):
    made = Table(title, "set", "ratio")
    for at, figure in enumerate(figures):
        made.add(f"set {at}", figure)
    return made


def cells(lines):
    return [tuple(cell.strip() for cell in line.strip("|").split(" | ")) for line in lines]


@pytest.mark.parametrize(
    ("cell", "spelled"),
    [
        (163_412.7, "163,000"),
        (163_412, "163,412"),
        (np.int64(1500), "1,500"),
        (99.97, "100"),
        (-1234.5, "-1,230"),
        (np.float32(2.5), "2.50"),
        (0.88342, "0.883"),
        (0.00041, "0.000410"),
        (0.0, "0"),
        (float("nan"), "nan"),
        (True, "True"),
    ],
)
def test_counts_are_exact_and_measurements_have_three_digits(cell, spelled):
    assert spell(cell) == spelled


@pytest.mark.parametrize(
    ("asked", "rows"),
    [
        ({}, {"median": "2.00", "lowest": "1.00", "highest": "32.0"}),
        ({"worst": min}, {"median": "2.00", "worst": "1.00"}),
        (
            {"worst": max, "mean": geometric_mean},
            {"geometric mean": "4.00", "median": "2.00", "worst": "32.0"},
        ),
        ({"worst": min, "mean": fmean, "label": "mean"}, {"mean": "11.7", "median": "2.00", "worst": "1.00"}),
    ],
)
def test_a_closed_table_sums_up_the_numbers_of_its_last_column(asked, rows):
    closed = table("Ratios", 32.0, 1.0, "not run", 2.0)
    closed.close(**asked)
    assert dict(cells(closed.lines[6:])) == rows


def test_a_run_replaces_only_the_tables_that_it_printed(page):
    record(page, "speed", "How fast.", [], [table("Batches", 111.0, 222.0), table("Singles", 333.0)])
    record(page, "cost", "How dear.", [], [table("Batches", 444.0)])
    record(page, "speed", "How fast.", ["--figures", "batches"], [table("Batches", 555.0)])
    lines = page.read_text().splitlines()
    assert page.read_text().startswith(INTRODUCTION)
    headings = ["## cost", "### Batches", "## speed", "### Batches", "### Singles"]
    assert [line for line in lines if line.startswith("##")] == headings
    assert [row[1] for row in cells(lines) if row[0].startswith("set ")] == ["444", "555", "333"]
    assert [line for line in lines if line.startswith("`")] == [
        f"`python -m benchmarks {words}`, on {processor()}."
        for words in ("cost", "speed --figures batches", "speed")
    ]


def test_the_command_shows_no_place_and_no_password(page):
    arguments = ["/home/me/data/", "--cache=../cache", "--urls", "postgresql://me:secret@db/a", '{"a": 1}']
    record(page, "speed", "How fast.", arguments, [table("Batches", 1.0)])
    assert """benchmarks speed DATA --cache=CACHE --urls URL '{"a": 1}'`""" in page.read_text()


def test_benchmarks_that_record_at_once_keep_each_others_tables(page):
    def run(at):
        record(page, f"benchmark_{at % 4}", "A topic.", [], [table(f"Table {at}", 1.0)])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run, range(40)))
    assert page.read_text().count("### Table") == 40


@pytest.mark.parametrize(("words", "recorded"), [("0 --record", True), ("0", False), ("3 --record", False)])
def test_only_a_run_that_is_asked_to_and_ends_well_is_recorded(page, tmp_path, words, recorded):
    (package := tmp_path / "benchmarks").mkdir()
    for name in ("__init__", "__main__", "figures_page", "tables"):
        shutil.copy(ROOT / f"benchmarks/{name}.py", package)
    (package / "toy.py").write_text(TOY)
    line = [sys.executable, "-S", "-m", "benchmarks", "toy", *words.split()]
    ended = subprocess.run(line, cwd=tmp_path, env={"PATH": os.environ["PATH"]}, capture_output=True)
    assert ended.returncode == int(words[0])
    assert ("## toy\n\nA toy.\n\n### Speed\n" in page.read_text()) == recorded
    assert ("`python -m benchmarks toy 0`" in page.read_text()) == recorded
    assert "Nothing was measured" not in page.read_text()
