import json
import logging

import pytest
from pydantic import SecretStr

from fleetdx.monitoring import logs
from fleetdx.runtime.settings import Settings

log = logging.getLogger("fleetdx.example")


class WithSecret(Settings):
    signing_key: SecretStr = SecretStr("tr0ub4dor")
    tokens: SecretStr = SecretStr("a:read:tr0ub-first-of-two,b:send:tr0ub-second-of-two")


@pytest.fixture
def written(capsys, monkeypatch):
    """Call with settings and something that logs; returns the lines on stderr."""
    monkeypatch.setattr(logging.root, "handlers", [])
    level = logging.root.level

    def written(write, **settings):
        logs.configure(WithSecret.load(**settings))
        write()
        return capsys.readouterr().err.splitlines()

    yield written
    logging.root.setLevel(level)
    logging.getLogger("fleetdx").setLevel(logging.NOTSET)
    logging.captureWarnings(False)


def test_a_json_line_holds_the_record_and_its_extra_fields(written):
    [line] = written(lambda: log.info("stored %d", 3, extra={"model": 12}), log_format="json")
    fields = json.loads(line)
    assert fields.pop("time").endswith("+00:00")
    assert fields == {"level": "info", "logger": "fleetdx.example", "message": "stored 3", "model": 12}


@pytest.mark.parametrize("log_format", ["text", "json"])
@pytest.mark.parametrize(
    "text",
    [
        "postgresql://fleetdx:tr0ub@db/fleetdx",
        "postgresql://fleetdx:a/b@tr0ub:c@db/fleetdx",
        "rediss://:tr0ub@cache:6379/0",
        "postgresql://db/fleetdx?user=fleetdx&password=tr0ub",
        "Authorization: Bearer tr0ub",
        "signed with tr0ub4dor",
        "no such token tr0ub-second-of-two",
    ],
)
def test_a_secret_in_a_message_a_field_or_a_traceback_is_hidden(written, log_format, text):
    def write():
        log.error("cannot use %s", text, extra={"detail": {"url": text}}, exc_info=ValueError(text))

    output = "\n".join(written(write, log_format=log_format))
    assert "tr0ub" not in output
    assert output.count("***") == 3


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_users_text_cannot_forge_a_line_or_drive_the_terminal(written, log_format):
    text = "c1\n2027-01-02 error forged \x1b[2J\u2028"
    [line] = written(lambda: log.warning("case %s", text, extra={"case_id": text}), log_format=log_format)
    assert line.isprintable()


@pytest.mark.parametrize(("level", "heard"), [("debug", 3), ("info", 2), ("warning", 1), ("error", 0)])
def test_libraries_are_quieter_than_fleetdx(written, level, heard):
    def write():
        log.info("ours")
        logging.getLogger("library").info("chatter")
        logging.getLogger("library").warning("trouble")

    assert len(written(write, log_level=level)) == heard
