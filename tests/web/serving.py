"""A real server in this process, on a model that is small enough to reason about."""

import json
import threading
from contextlib import contextmanager
from urllib.parse import quote

import httpx

from fleetdx.engine.model.model import Model
from fleetdx.formats.table_text import parse_table
from fleetdx.ledger.tokens import Tokens
from fleetdx.web.app import create_app
from fleetdx.web.server import listen, server_for, url_of
from fleetdx.web.settings import ServeSettings
from fleetdx.web.site import open_site

TABLE = """
!,,noise,smoke,oil_kpa <= 140,P0299
oil_pump,10,0.99,0.01,0.99,0.2
turbo,10,0.99,0.01,0.01,0.2
injector,10,0.01,0.99,0.01,0.2
ok,10,0.01,0.01,0.01,0.01
"""
UNSURE = {"noise": True, "smoke": False}  # the oil pressure would tell an oil pump from a turbo
OIL_PUMP = UNSURE | {"oil_kpa": 100}
HEALTHY = {"noise": False, "smoke": False, "oil_kpa": 300}


def model():
    return Model.of_table(parse_table(TABLE, "the test's table")).with_options(method="exclusive")


def case(case_id, readings=UNSURE, **fields):
    return {"case_id": case_id, "readings": readings, "codes": []} | fields


def lines(*messages):
    return "".join(json.dumps(message) + "\n" for message in messages)


def encoded(name):
    return quote(name, safe="")


class Garage(httpx.Client):
    """A client of the server, which can also reach behind it."""

    def __init__(self, site, url):
        super().__init__(base_url=url, trust_env=False, timeout=120)
        self.site, self.url = site, url

    def install(self, model):
        self.site.releases.install(model)
        self.site.service.models.refresh()

    def token(self, name, role):
        secret = Tokens(self.site.service.ledger).create(name, role)
        return {"Authorization": f"Bearer {secret}"}

    def send_cases(self, *cases):
        return self._answers("/v1/cases", cases)

    def send_outcomes(self, *outcomes):
        return self._answers("/v1/outcomes", outcomes)

    def json(self, path, **params):
        return self.get(path, params=params).raise_for_status().json()

    def html(self, path):
        return self.get(path).raise_for_status().text

    def queued(self, **params):
        return [item["case_id"] for item in self.json("/v1/escalations", **params)["items"]]

    def _answers(self, path, messages):
        reply = self.post(path, content=lines(*messages)).raise_for_status()
        return list(map(json.loads, reply.content.splitlines()))


@contextmanager
def serving(database_url, **settings):
    settings = ServeSettings.load(**{"database_url": database_url, "audit_rate": 0} | settings)
    with open_site(settings) as site, listen("127.0.0.1", 0) as listener:
        server = server_for(create_app(site, settings.host))
        with Garage(site, url_of(listener)) as garage:
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                yield garage
            finally:
                server.should_exit = True
                thread.join()
