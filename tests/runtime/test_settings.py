import importlib
import json
import re
from pathlib import Path

import pytest

from fleetdx.domain.errors import InputError
from fleetdx.runtime.settings import SECRETS_DIR, Settings

ROOT = Path(__file__).parents[2]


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


def every_setting():
    for path in (ROOT / "src").rglob("*.py"):
        if re.search(r"^class \w+\(.*Settings", path.read_text(), re.MULTILINE):
            importlib.import_module(".".join(path.relative_to(ROOT / "src").with_suffix("").parts))
    kinds = [Settings]
    for kind in kinds:
        kinds += [own for own in kind.__subclasses__() if own.__module__.startswith("fleetdx.")]
    return {
        f"FLEETDX_{name.upper()}": own.default for kind in kinds for name, own in kind.model_fields.items()
    }


def spelled(default):
    return "" if default is None else f"`{default if isinstance(default, str) else json.dumps(default)}`"


def test_the_manual_has_every_setting_with_its_default_and_no_other():
    rows = re.findall(r"^\| `(FLEETDX_\w+)` \|(.*?)\|", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    expected = {name: spelled(default) for name, default in every_setting().items()} | {SECRETS_DIR: ""}
    assert {name: default.strip() for name, default in rows} == expected


def test_every_variable_that_the_docs_and_deployments_name_is_a_setting():
    paths = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("deploy/*/*.yaml")]
    text = "".join(path.read_text() for path in [*paths, ROOT / "deploy/image/Dockerfile"])
    assert set(re.findall(r"FLEETDX_[A-Z_]*[A-Z]\b", text)) <= {*every_setting(), SECRETS_DIR}
