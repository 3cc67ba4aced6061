import pytest

from fleetdx.formats.tabular import arrow, delimited, text


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, and returns its path."""

    def save(content, name="history.csv"):
        (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(params=["small", "large"])
def both_parsers(request, monkeypatch):
    """Runs a test again as if its file were large enough for Arrow."""
    if request.param == "large":
        monkeypatch.setattr(delimited, "_WORTH_ARROW", 0)
        monkeypatch.setattr(arrow, "_FEW_SPELLINGS", 0)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", 64)
