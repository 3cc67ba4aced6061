"""Cases per CPU second of one worker, topic to ledger to topic, beside Quix Streams with XGBoost and Faust.

Each contender gets a fresh broker and ledger, is warmed up, and then works off a backlog. The time is that of
its whole process; the broker's and PostgreSQL's are not counted.

Quix Streams runs batched XGBoost with `approx_contribs`, and fleetdx's own checks and ledger write. It
decodes each message into a dict, with msgspec. A second one is also lent fleetdx's decoder of wide messages.
Their escalations have no similar cases or next check.

The Faust agent's work hardly depends on the set, so it runs on one.
"""

import argparse
import time
from collections.abc import Sequence
from contextlib import ExitStack

from benchmarks import contests, processes
from benchmarks.contests import Contest
from benchmarks.processes import cpu_seconds
from benchmarks.tables import Table
from benchmarks.timing import Took
from fleetdx.stream.reading import FETCH_MESSAGES
from tests.faults.verifier import rows
from tests.kafka import Kafka
from tests.servers import Broker, running


class Contender:
    """A worker on a broker and a ledger of its own."""

    def __init__(self, name: str, contest: Contest, ledger: str, exits: ExitStack) -> None:
        broker = exits.enter_context(running(Broker))
        self._url = exits.enter_context(processes.empty_ledger(ledger))
        settings = {"kafka_url": broker.url, "database_url": self._url, "kafka_session_seconds": 6}
        commands = exits.enter_context(processes.quiet_commands(**settings))
        self._kafka, self._sent = Kafka(broker.url, "fleetdx"), set()
        self._kafka.create(partitions=4)
        contest.install(self._url)
        self._send(contest.messages(contests.FIRST_CASES))
        peer = processes.peer_command("stream_peers")
        self._process = (
            commands.start("worker")
            if name == "fleetdx"
            else commands.start(name, contest.peer, command=peer)
        )

    def catch_up(self) -> None:
        self._process.until(lambda: self._kafka.committed() == len(self._sent), 900, 0.2)
        self._process.until(lambda: not list(rows(self._url, "SELECT id FROM outbox")))

    def work_off(self, backlog: list[tuple[bytes, bytes]]) -> Took:
        self._process.pause()
        self._send(backlog)
        cpu, started, answered = cpu_seconds(self._process.popen.pid), time.time(), {}
        self._process.resume()
        self.catch_up()
        cpu = cpu_seconds(self._process.popen.pid) - cpu
        self._kafka.scan("diagnoses", lambda record: answered.update({record.key: record.timestamp}))
        assert answered.keys() == self._sent, f"{len(answered)} of {len(self._sent)} were answered"
        return Took(cpu, max(answered.values()) / 1000 - started)

    def _send(self, messages: list[tuple[bytes, bytes]]) -> None:
        self._kafka.send("cases", messages)
        self._sent.update(key for key, _ in messages)


def rates(names: Sequence[str], contest: Contest, ledger: str) -> list[tuple[float, float]]:
    """All start at once, since joining a group is slow, and are then timed in turn."""
    with ExitStack() as exits:
        contenders = [Contender(name, contest, ledger, exits) for name in names]
        for contender in contenders:
            contender.catch_up()
        return [contest.rates(contender.work_off, FETCH_MESSAGES) for contender in contenders]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    contests.add_options(parser, ledger="postgresql")
    parser.add_argument("--agent-on", default="tep", metavar="NAME", help="the set for the Faust agent")
    options = parser.parse_args()
    times = ["times Quix", "the same by the clock", "times Quix with fleetdx's decoder"]
    table = Table(f"Cases per CPU second, on {options.ledger}", "set", "fleetdx", "Quix", *times)
    beside_agent = []
    for contest in contests.chosen(options):
        ours, quix, packing = rates(["fleetdx", "quix", "quix_packing"], contest, options.ledger)
        table.add(contest.name, ours[0], quix[0], ours[0] / quix[0], ours[1] / quix[1], ours[0] / packing[0])
        if contest.name == options.agent_on:
            (agent,) = rates(["faust_agent"], contest, "sqlite")
            beside_agent.append((contest.name, agent[0], ours[0] / agent[0], ours[1] / agent[1]))
    table.close(last=len(times), worst=min)
    for row in beside_agent:
        headings = "set", "the agent's cases per CPU second", "fleetdx, times that", "the same by the clock"
        Table("An ordinary Faust agent that only passes messages on", *headings).add(*row)


if __name__ == "__main__":
    main()
