"""CPU time per case in the pipeline, from bytes to a committed ledger, beside diagnosing alone."""

import argparse
import gc
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

from msgspec.structs import replace

from benchmarks.contests import empty_ledger
from fleetdx.domain.messages import decode_case, encode
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.formats.history import read_cases
from fleetdx.formats.models import read_model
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
        service.pipeline.cases(named("warm")[:100])
        found = {"new cases": microseconds(service.pipeline.cases, named("a"), size)}
        found["replays"] = microseconds(service.pipeline.cases, named("a"), size)
        outcomes = [b'{"case_id": "a%d", "faults": []}' % at for at in range(len(cases))]
        found["outcomes"] = microseconds(service.pipeline.outcomes, outcomes, size)
        service.outbox.subscribe("escalations")
        publishing(named("warmer")[:100])
        found["new cases, with escalation messages"] = microseconds(publishing, named("b"), size)
        return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("cases", type=Path, help="a file of cases, repeated under new ids")
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--batch", type=int, default=1000)
    parser.add_argument("--ledgers", nargs="+", default=["sqlite", "postgresql"])
    options = parser.parse_args()
    model = read_model(options.model)
    read = (case for batch in read_cases(options.cases) for case in batch.cases())
    cases = list(islice(cycle(read), options.count))
    diagnoser = Diagnoser(model)
    diagnoser.warm_up()
    alone = microseconds(
        lambda messages: list(map(encode, diagnoser.diagnose(list(map(decode_case, messages))))),
        list(map(encode, cases)),
        options.batch,
    )
    print(f"{alone:8.1f} us  no ledger: decode, diagnose, encode")
    for kind in options.ledgers:
        for what, spent in measure(kind, model, cases, options.batch).items():
            print(f"{spent:8.1f} us  {kind}: {what}")


if __name__ == "__main__":
    main()
