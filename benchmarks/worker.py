"""Cases per CPU second of one worker, topic to ledger to topic, beside Quix Streams with XGBoost and Faust.

Each contender gets a fresh broker and ledger, is warmed up, and then works off a backlog. The time is that of
its whole process; the broker's and PostgreSQL's are not counted.
"""

import argparse
import os
import pickle
import sys
import tempfile
import time
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from statistics import geometric_mean

from msgspec.structs import replace

from benchmarks import peers, sets
from benchmarks.pipeline import empty_ledger
from fleetdx.formats.history import read_cases, read_history
from fleetdx.formats.models import write_model
from fleetdx.messages import encode
from fleetdx.training.train import train
from tests.commands import Commands
from tests.faults.verifier import rows
from tests.kafka import Kafka
from tests.servers import Broker, running

CONTENDERS = ("fleetdx", "quix", "quix_rows", "faust_agent", "floor")
WARM_UP = 1000


def peer_command(module: str) -> tuple[str, ...]:
    """Followed by a function of `benchmarks.<module>` and its one argument, this runs it from any folder."""
    find = f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r})"
    return (
        sys.executable,
        "-c",
        f"{find}; import benchmarks.{module} as m; getattr(m, sys.argv[1])(sys.argv[2])",
    )


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def messages(data: sets.DataSet, count: int) -> list[tuple[bytes, bytes]]:
    """The test cases, repeated under new ids."""
    cases = (case for batch in read_cases(data.test) for case in batch.cases())
    named = (replace(case, case_id=f"case-{at}") for at, case in enumerate(islice(cycle(cases), count)))
    return [(case.case_id.encode(), encode(case)) for case in named]


def start(contender: str, commands: Commands, files: Path):
    if contender == "fleetdx":
        commands.run("models", "install", files / "model")
        return commands.worker()
    commands.run("migrate")
    return commands.start(contender, files / "peer", command=peer_command("stream_peers"))


def rates(contender: str, files: Path, sent: list, ledger: str) -> tuple[float, float]:
    """Cases per CPU second, and per second of the clock."""
    with (
        tempfile.TemporaryDirectory() as folder,
        running(Broker) as broker,
        empty_ledger(ledger) as url,
        closing(Commands(Path(folder), kafka_url=broker.url, database_url=url)) as commands,
    ):
        kafka = Kafka(broker.url, "fleetdx")
        kafka.create(partitions=4)
        process = start(contender, commands, files)

        def work_off(batch: list) -> None:
            process.pause()
            kafka.send("cases", batch)
            process.resume()
            process.until(lambda: not kafka.lag() and not list(rows(url, "SELECT id FROM outbox")), 900, 0.5)

        work_off(sent[:WARM_UP])
        cpu, clock = cpu_seconds(process.popen.pid), time.monotonic()
        work_off(sent[WARM_UP:])
        cpu, clock = cpu_seconds(process.popen.pid) - cpu, time.monotonic() - clock
        answered = set()
        kafka.scan("diagnoses", lambda record: answered.add(record.key))
        assert len(answered) == len(sent), f"{contender} answered {len(answered)} of {len(sent)}"
        process.kill()
    return (len(sent) - WARM_UP) / cpu, (len(sent) - WARM_UP) / clock


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets.add_options(parser)
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--ledger", choices=["postgresql", "sqlite"], default="postgresql")
    parser.add_argument("--megabytes", type=int, default=40, help="of messages, for each set")
    options = parser.parse_args()
    ratios = {contender: [] for contender in options.contenders}
    for data in sets.chosen(options):
        size = len(messages(data, 1)[0][1])
        sent = messages(data, WARM_UP + min(100_000, options.megabytes * 10**6 // size))
        with tempfile.TemporaryDirectory() as folder:
            files = Path(folder)
            write_model(train(read_history(data.train)).model, files / "model")
            (files / "peer").write_bytes(pickle.dumps(peers.best("xgboost", data)))
            found = {}
            for contender in options.contenders:
                share = sent[: WARM_UP + len(sent) // 4] if contender == "faust_agent" else sent
                found[contender], by_clock = rates(contender, files, share, options.ledger)
                ratios[contender].append(found[options.contenders[0]] / found[contender])
                line = f"{found[contender]:>8,.0f} a CPU second, {by_clock:>7,.0f} by the clock"
                print(f"{data.name:<12}{contender:<13}{line}", flush=True)
    for contender in options.contenders[1:]:
        print(f"{options.contenders[0]} / {contender}: {geometric_mean(ratios[contender]):.2f}")


if __name__ == "__main__":
    main()
