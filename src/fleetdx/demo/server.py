"""A real `fleetdx serve` on a throwaway ledger."""

import csv
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fleetdx.demo import server_process
from fleetdx.domain.errors import UnavailableError
from fleetdx.simulation.playback import seed_audits

_URL = re.compile(r"serving at (http://\S+)\n")
_STOP_SECONDS = 3


class DemoServer(NamedTuple):
    url: str
    database_url: str
    folder: Path


@contextmanager
def throwaway_server(
    settings: Mapping[str, object], files: Mapping[str, str], seed: int
) -> Iterator[DemoServer]:
    """It has `settings` and none of the user's, and its folder is gone afterwards.

    `files` gives the text of each file that a setting names, by the file's name: `costs.toml` is `costs`.
    """
    with TemporaryDirectory(prefix="fleetdx-demo-") as name:
        folder = Path(name)
        url, log = f"sqlite:///{folder / 'ledger.db'}", folder / "serve.log"
        seed_audits(url, seed)
        for file, text in files.items():
            (folder / file).write_text(text, encoding="utf-8")
        named = {Path(file).stem: folder / file for file in files}
        demo_settings = {"database_url": url, "rebuild_interval": 0, **settings, **named}
        with log.open("wb") as output:
            server = subprocess.Popen(
                [sys.executable, "-P", "-m", server_process.__name__, name],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=_environment(demo_settings),
            )
        with server:
            try:
                yield DemoServer(_url_once_listening(server, log), url, folder)
            finally:
                _stop(server)


def csv_text(*rows: Sequence[str]) -> str:
    r"""
    >>> csv_text(("code", "description"), ("AL05", "Open, or ajar"))
    'code,description\nAL05,"Open, or ajar"\n'
    """
    csv.writer(text := StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


def _environment(settings: Mapping[str, object]) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.upper().startswith("FLEETDX_")}
    return kept | {
        f"FLEETDX_{name.upper()}": str(value) for name, value in settings.items() if value is not None
    }


def _url_once_listening(server: "subprocess.Popen[bytes]", log: Path) -> str:
    while server.poll() is None:
        if listening := _URL.search(log.read_text(errors="replace")):
            return listening[1]
        time.sleep(0.05)
    cause = log.read_text(errors="replace").strip().rpartition("\n")[2].removeprefix("fleetdx: ")
    raise UnavailableError(f"the demo's server did not start: {cause}")


def _stop(server: "subprocess.Popen[bytes]") -> None:
    try:
        server.terminate()
        server.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        pass
    finally:
        server.kill()
        server.wait()
