"""Logs on stderr: one line a record, as text or JSON, with no secret in them.

Modules log through `logging.getLogger(__name__)`; what they pass as `extra` becomes fields of the line.
"""

import json
import logging
from datetime import UTC, datetime
from typing import Protocol

from fleetdx.domain.redaction import redacted

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}

Fields = dict[str, str | float | None]


class LogSettings(Protocol):
    @property
    def log_level(self) -> str: ...

    @property
    def log_format(self) -> str: ...

    def secrets(self) -> list[str]: ...


class _JsonLines(logging.Formatter):
    def __init__(self, secrets: list[str]) -> None:
        super().__init__()
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(self.fields(record))

    def fields(self, record: logging.LogRecord) -> Fields:
        fields: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        fields |= {name: value for name, value in vars(record).items() if name not in {*_STANDARD, *fields}}
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        return {
            name: value if isinstance(value, int | float | None) else redacted(str(value), self._secrets)
            for name, value in fields.items()
        }


class _TextLines(_JsonLines):
    def format(self, record: logging.LogRecord) -> str:
        fields = self.fields(record)
        exception = str(fields.pop("exception", "")).splitlines()
        head = [str(fields.pop(name)) for name in ("time", "level", "logger", "message")]
        line = " ".join(head + [f"{name}={value!r}" for name, value in fields.items()])
        return "\n    ".join(map(_printable, [line, *exception]))


def _printable(text: str) -> str:
    """A user's text can neither forge a line nor drive the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def configure(settings: LogSettings) -> None:
    """Send this process's logs to stderr. Libraries are heard from `warning` up, unless at `debug`."""
    lines = {"json": _JsonLines, "text": _TextLines}[settings.log_format]
    handler = logging.StreamHandler()
    handler.setFormatter(lines(settings.secrets()))
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    libraries = logging.INFO if level == logging.DEBUG else max(level, logging.WARNING)
    logging.basicConfig(handlers=[handler], level=libraries, force=True)
    logging.getLogger("fleetdx").setLevel(level)
    logging.captureWarnings(True)
