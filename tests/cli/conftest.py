import pytest

from tests.cli.bench import Bench, furnish


@pytest.fixture
def bench(tmp_path, capsys, monkeypatch):
    """A folder with table.txt and its cases.csv, and model.fdx with its history.csv and some new.csv."""
    furnish(tmp_path)
    monkeypatch.chdir(tmp_path)
    return Bench(capsys, monkeypatch)
