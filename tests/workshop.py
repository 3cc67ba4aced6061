"""A service with a small model and a clock that tests move, spoken to in plain dicts."""

import json
from contextlib import ExitStack
from datetime import UTC, datetime

from sqlalchemy import update

from fleetdx.engine.model.model import Model
from fleetdx.formats.model_file import dump_model
from fleetdx.formats.table_text import parse_table
from fleetdx.ledger import Ledger, models, schema
from fleetdx.pipeline.answers import Answering
from fleetdx.pipeline.case_records import read_record
from fleetdx.runtime.service import Service
from fleetdx.runtime.service_settings import ServiceSettings

TABLE = "!,,smoke,knock\nturbo,1,1,0\ninjector,1,0,1\nok,1,0,0\n"
TURBO = {"smoke": True, "knock": False}
INJECTOR = {"smoke": False, "knock": True}
HEALTHY = {"smoke": False, "knock": False}
UNSURE = {"smoke": {"confidence": 0.5}, "knock": False}
START = datetime(2027, 1, 1, 12, tzinfo=UTC).timestamp()
DAY = 86_400


def day(number):
    """The time of a message, this many days after the clock's start."""
    return datetime.fromtimestamp(START + number * DAY, UTC).isoformat()


def messages(*fields):
    return [json.dumps(one).encode() for one in fields]


class Workshop:
    def __init__(self, service):
        self.service = service
        self.recorder = service.recorder
        self.ledger, self.pipeline, self.queue = service.ledger, service.pipeline, service.queue
        self.answers = Answering(service.reviser, service.queue, service.metrics)

    def install(self, table=TABLE):
        model = Model.of_table(parse_table(table, "table")).with_options(method="exclusive")
        return self.install_model(model)

    def install_model(self, model):
        with self.ledger.write() as db:
            version = models.add_version(db, models.NewVersion(dump_model(model), "install", ""), START)
            models.put_in_service(db, version, START)
        self.service.models.refresh()
        return self

    def send(self, *cases):
        return _answers(self.pipeline.cases(messages(*cases)))

    def tell(self, *outcomes):
        return _answers(self.pipeline.outcomes(messages(*outcomes)))

    def case(self, case_id, readings, **fields):
        return self.send({"case_id": case_id, "readings": readings, **fields})[0]

    def outcome(self, case_id, faults=None, **fields):
        return self.tell({"case_id": case_id, "faults": faults, **fields})[0]

    def record(self, case_id):
        return read_record(self.ledger, case_id)

    def report(self):
        return self.service.reports.overall().figures()

    def waiting(self):
        """The queue's cases with their reasons, checked against the queue's running total."""
        items = self.queue.page(limit=100_000, deferred=True).items
        assert self.queue.summary().size == len(items)
        return {item.case_id: item.reason for item in items}


class Workshops(ExitStack):
    """Opens services on one ledger and one clock, as processes would. Audits are off unless asked for."""

    def __init__(self, database_url):
        super().__init__()
        self.database_url = database_url
        self.now = START

    def open(self, costs=None, **settings):
        with Ledger.open(self.database_url) as ledger, ledger.write() as db:
            db.execute(update(schema.money.identity).values(salt=b"the same audits in every run"))
        settings = ServiceSettings(**{"database_url": self.database_url, "audit_rate": 0} | settings)
        return Workshop(self.enter_context(Service.open(settings, lambda: self.now, costs)))


def _answers(results):
    return [json.loads(result.json) if result.json else {"error": result.error} for result in results]
