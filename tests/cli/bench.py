"""Runs the commands on model files in this process, which spares each test the start-up."""

import json
import sys
from functools import cache

import pytest

import fleetdx
from fleetdx.cli.main import main
from tests import garage


class Bench:
    def __init__(self, capsys, monkeypatch):
        self._capsys, self._monkeypatch = capsys, monkeypatch

    def piped(self, line, *words):
        status = self._run(line, *words)
        assert not status, status
        return self._capsys.readouterr().out

    def records(self, line, *words):
        return [json.loads(record) for record in self.piped(line, *words).splitlines()]

    def on_a_terminal(self, line, *words):
        """What a person reads, with runs of spaces and line breaks as one space."""
        with self._monkeypatch.context() as patch:
            patch.setattr(sys.stdout, "isatty", lambda: True)
            patch.setenv("TERM", "dumb")
            patch.setenv("COLUMNS", "200")
            return " ".join(self.piped(line, *words).split())

    def refused(self, line, *words):
        message = self._run(line, *words)
        assert isinstance(message, str), message
        return message

    def _run(self, line, *words):
        self._monkeypatch.setattr(sys, "argv", ["fleetdx", *line.split(), *map(str, words)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code


@cache
def _trained():
    return fleetdx.train(garage.history(mislabelled=0.05), tables=8)


def furnish(folder):
    (folder / "table.txt").write_text(garage.TABLE)
    (folder / "cases.csv").write_text(garage.CASES)
    garage.write(folder / "history.csv", garage.history(mislabelled=0.05))
    garage.write(folder / "new.csv", garage.history(100, seed=1, mislabelled=0.1))
    _trained().save(folder / "model.fdx")
