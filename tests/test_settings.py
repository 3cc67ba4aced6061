import pytest

from fleetdx.errors import InputError
from fleetdx.settings import Settings


@pytest.fixture
def secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETDX_SECRETS_DIR", str(tmp_path))
    return tmp_path


def test_a_flag_beats_a_variable_which_beats_a_file(secrets, monkeypatch):
    (secrets / "FLEETDX_REDIS_URL").write_text("redis://file\n")
    assert Settings.load(redis_url=None).redis_url == "redis://file"
    monkeypatch.setenv("FLEETDX_REDIS_URL", "redis://variable")
    assert Settings.load().redis_url == "redis://variable"
    assert Settings.load(redis_url="redis://flag").redis_url == "redis://flag"


def test_a_secret_mounted_through_links_as_kubernetes_does_is_read(secrets):
    (secrets / "..2027").mkdir()
    (secrets / "..2027" / "fleetdx_database_url").write_text("postgresql://db")
    (secrets / "..data").symlink_to("..2027")
    (secrets / "fleetdx_database_url").symlink_to("..data/fleetdx_database_url")
    assert Settings.load().database_url == "postgresql://db"


def test_a_missing_secrets_folder_is_refused_rather_than_falling_back_to_sqlite(secrets):
    secrets.rmdir()
    with pytest.raises(InputError, match=r"FLEETDX_SECRETS_DIR: .* is not a folder"):
        Settings.load()


def test_a_secret_that_is_not_text_is_refused(secrets):
    (secrets / "FLEETDX_REDIS_URL").write_bytes(b"\xff")
    with pytest.raises(InputError, match=r"redis_url.*utf-8"):
        Settings.load()


def test_a_bad_value_is_refused_by_name_and_is_not_repeated(monkeypatch):
    monkeypatch.setenv("FLEETDX_LOG_FORMAT", "tr0ub4dor")
    with pytest.raises(InputError, match=r"FLEETDX_LOG_FORMAT.*'text' or 'json'") as refusal:
        Settings.load()
    assert "tr0ub4dor" not in str(refusal.value)


def test_printed_settings_show_no_password():
    assert "tr0ub4dor" not in repr(Settings.load(database_url="postgresql://fleetdx:tr0ub4dor@db"))
