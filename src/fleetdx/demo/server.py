"""A real `fleetdx serve` on a throwaway ledger."""

import csv
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fleetdx.demo import server_process
from fleetdx.demo.trucks import CODE_DESCRIPTIONS
from fleetdx.domain.errors import UnavailableError
from fleetdx.simulation.playback import seed_audits

_URL = re.compile(r"serving at (http://\S+)\n")
_STOP_SECONDS = 3


@contextmanager
def throwaway_server(settings: Mapping[str, object], seed: int) -> Iterator[str]:
    """Yields its URL. It has `settings` and none of the user's, and its folder is gone afterwards."""
    with TemporaryDirectory(prefix="fleetdx-demo-") as name:
        folder = Path(name)
        url, codes, log = f"sqlite:///{folder / 'ledger.db'}", folder / "codes.csv", folder / "serve.log"
        seed_audits(url, seed)
        with codes.open("w", newline="") as file:
            csv.writer(file).writerows([("code", "description"), *CODE_DESCRIPTIONS.items()])
        demo_settings = {"database_url": url, "code_descriptions": codes, "rebuild_interval": 0, **settings}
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
                yield _url_once_listening(server, log)
            finally:
                _stop(server)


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
