"""What a case takes from its bytes to a committed ledger. PostgreSQL's own time is not counted."""

import argparse
import gc
import time
from collections.abc import Callable
from itertools import cycle, islice

from msgspec.structs import replace

from benchmarks import contests, sets
from benchmarks.processes import empty_ledger
from benchmarks.tables import Table
from fleetdx.domain.messages import encode
from fleetdx.formats.history import read_cases
from fleetdx.formats.models import read_model
from fleetdx.ledger import Ledger
from fleetdx.rebuilds.releases import Releases
from fleetdx.runtime.garbage_collection import collect_seldom
from fleetdx.runtime.service import Service
from fleetdx.runtime.service_settings import ServiceSettings


def microseconds(work: Callable[[list[bytes]], object], messages: list[bytes], size: int) -> float:
    gc.collect()
    collect_seldom()  # as the worker does
    started = time.process_time()
    for start in range(0, len(messages), size):
        work(messages[start : start + size])
    return (time.process_time() - started) / len(messages) * 1e6


def ledger_bytes(ledger: Ledger) -> int:
    sqlite = "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
    with ledger.read() as db:
        query = sqlite if db.dialect.name == "sqlite" else "SELECT pg_database_size(current_database())"
        return db.exec_driver_sql(query).scalar_one()


def measure(kind: str, model, cases, size: int) -> dict[str, float]:
    def named(prefix: str) -> list[bytes]:
        return [encode(replace(case, case_id=f"{prefix}{at}")) for at, case in enumerate(cases)]

    def publishing(messages: list[bytes]) -> None:
        service.pipeline.cases(messages)
        with service.outbox.pending("escalations"):
            pass

    with empty_ledger(kind) as url, Service.open(ServiceSettings(database_url=url)) as service:
        Releases(service.ledger, service.costs, None).install(model, "")
        service.models.refresh()
        service.pipeline.cases(named("warm")[:200])
        before = ledger_bytes(service.ledger)
        found = {"CPU µs for a new case": microseconds(service.pipeline.cases, named("a"), size)}
        grown = ledger_bytes(service.ledger) - before
        found["CPU µs for a replay"] = microseconds(service.pipeline.cases, named("a"), size)
        outcomes = [b'{"case_id": "a%d", "faults": []}' % at for at in range(len(cases))]
        found["CPU µs for an outcome"] = microseconds(service.pipeline.outcomes, outcomes, size)
        service.outbox.subscribe("escalations")
        publishing(named("warmer")[:200])
        found["CPU µs for a new case, with escalation messages"] = microseconds(publishing, named("b"), size)
        return found | {"bytes of the ledger for a case": grown // len(cases)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets.add_options(parser)
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--batch", type=int, default=5_000)
    parser.add_argument("--ledgers", nargs="+", default=["sqlite", "postgresql"])
    parser.set_defaults(sets=["tep"])
    options = parser.parse_args()
    for contest in contests.chosen(options):
        read = (case for batch in read_cases(contest.data.test) for case in batch.cases())
        model, cases = read_model(contest.model), list(islice(cycle(read), options.count))
        found = [measure(kind, model, cases, options.batch) for kind in options.ledgers]
        table = Table(f"A case of {contest.name} in the pipeline", "what", *options.ledgers)
        for what in found[0]:
            table.add(what, *(figures[what] for figures in found))


if __name__ == "__main__":
    main()
