"""What the process of a periodic rebuild does. It reads its `Job` from stdin, and ends if its parent does."""

import logging
import os
import sys
import threading
from typing import Literal

import msgspec
from msgspec import Struct

from fleetdx.domain.costs import Costs
from fleetdx.domain.errors import ConflictError, FleetdxError, UnavailableError
from fleetdx.feeds.rebuilding import rebuild
from fleetdx.ledger import Ledger
from fleetdx.monitoring import logs
from fleetdx.rebuilds.attempts import RebuildFailedError
from fleetdx.rebuilds.rebuild import is_due
from fleetdx.rebuilds.releases import Releases
from fleetdx.runtime.settings import Settings

log = logging.getLogger("fleetdx.rebuilds.rebuild")

OUTAGE_STATUS = 75  # the exit status when the ledger was out of reach


class Job(Struct, frozen=True):
    database_url: str
    redis_url: str | None
    log_level: Literal["debug", "info", "warning", "error"]
    log_format: Literal["text", "json"]
    costs: Costs


def run() -> None:
    if not (line := sys.stdin.buffer.readline()):
        return
    job = msgspec.json.decode(line, type=Job)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logs.configure(Settings(log_level=job.log_level, log_format=job.log_format))
    try:
        with Ledger.open(job.database_url) as ledger:
            releases = Releases(ledger, job.costs, job.redis_url)
            if releases.rebuilds.asked_at() is None and not is_due(ledger, job.costs):
                return  # another server was quicker
            done = rebuild(releases)
    except ConflictError:
        log.info("another process is rebuilding")
    except RebuildFailedError as error:  # it is recorded, which leaves the parent nothing to do
        log.error(
            "%s", error, exc_info=None if isinstance(error.__cause__, FleetdxError) else error.__cause__
        )
    except Exception as error:
        log.error("the rebuild stopped: %s", error, exc_info=not isinstance(error, FleetdxError))
        sys.exit(OUTAGE_STATUS if isinstance(error, UnavailableError) else 1)
    else:
        level = logging.WARNING if done.decision == "held" else logging.INFO
        log.log(level, "rebuild %s: %s", done.decision, done.reason, extra={"model": done.version})


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)
