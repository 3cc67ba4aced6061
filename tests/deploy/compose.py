"""The services of the Compose file, run as processes with the commands, settings and secrets it gives."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from tests.commands import Commands
from tests.deploy.guarded import GuardedPostgres, GuardedRedis
from tests.deploy.loopback import DEPLOY, Loopback, output_of
from tests.deploy.prometheus import Prometheus
from tests.kafka import Kafka
from tests.servers import Broker, free_port, listening, running

PORTS = {"serve": "8300", "worker": "8301"}


def configuration(folder):
    """What Compose makes of its file, every profile included."""
    return json.loads(
        output_of("docker-compose", "--profile", "demo", "config", "--format", "json", cwd=folder)
    )


class Stack:
    """`serve` has two replicas here, as the workers have, to show that they do not multiply the costs."""

    def __init__(self, folder, exits):
        self.folder = Path(shutil.copytree(DEPLOY / "compose", folder / "compose", ignore=_own_secrets))
        subprocess.run([self.folder / "make-secrets"], check=True, capture_output=True)
        self.config = configuration(self.folder)
        self.ports = {service: [free_port(), free_port()] for service in PORTS}
        postgres = exits.enter_context(running(GuardedPostgres, self.secret("postgres_password")))
        redis_options = self.config["services"]["redis"]["command"][1:]
        here = Loopback({"/run/secrets": self.folder / "secrets"})
        redis = exits.enter_context(running(GuardedRedis, map(here, redis_options)))
        broker = exits.enter_context(running(Broker))
        self.kafka = Kafka(broker.url, "fleetdx")
        self.servers = {"postgres": postgres, "redis": redis}
        ports = {"postgres:5432": postgres.port, "redis:6379": redis.port, "kafka:19092": broker.port}
        ports["serve:8300"] = self.ports["serve"][0]
        self._loopback = Loopback({address: f"127.0.0.1:{port}" for address, port in ports.items()})
        self.commands = exits.enter_context(closing(Commands(folder)))
        self.processes = {service: [self.start(service, at) for at in range(2)] for service in PORTS}
        for service, ports in self.ports.items():
            for process, port in zip(self.processes[service], ports, strict=True):
                process.until(lambda port=port: listening(port))
        targets = {f"{service}:{port}": self.ports[service] for service, port in PORTS.items()}
        token = self.folder / "secrets/prometheus_token"
        self.prometheus = exits.enter_context(running(Prometheus, targets, token))

    def secret(self, name):
        return (self.folder / "secrets" / name).read_text().strip()

    def start(self, service, replica=0, *more):
        here = self._inside(service, replica)
        words = map(here, self.config["services"][service]["command"])
        return self.commands.start(*words, *more, **self._settings(service, here))

    def execute(self, service, *words):
        """As `docker compose exec SERVICE fleetdx ...` does."""
        return self.commands.run(*words, **self._settings(service, self._inside(service, 0)))

    def is_healthy(self, service):
        """By the service's own health check."""
        kind, *words = self.config["services"][service]["healthcheck"]["test"]
        if service in PORTS:
            words = [sys.executable, *map(self._inside(service, 0), words[1:])]
        elif service == "postgres":
            words += ["--port", str(self.servers["postgres"].port)]
        elif service == "redis":
            words = [words[0].replace("redis-cli", f"redis-cli -p {self.servers['redis'].port}")]
        return subprocess.run(words, shell=kind == "CMD-SHELL", capture_output=True).returncode == 0

    def _settings(self, service, here):
        return here.settings(self.config["services"][service]["environment"])

    def _inside(self, service, replica):
        """The service's view: its own port, and a folder with only the secrets that it is given."""
        secrets = self.folder / f"{service}-secrets"
        if not secrets.exists():
            secrets.mkdir()
            for given in self.config["services"][service]["secrets"]:
                text = Path(self.config["secrets"][given["source"]]["file"]).read_text()
                (secrets / Path(given["target"]).name).write_text(self._loopback(text))
        port = {PORTS[service]: self.ports[service][replica]} if service in PORTS else {}
        return self._loopback | {"/run/secrets": secrets} | port


def _own_secrets(_folder, _names):
    return ["secrets"]


@contextmanager
def compose_up(folder):
    with ExitStack() as exits:
        yield Stack(folder, exits)
