"""PostgreSQL and Redis as a deployment has them: behind a password, and perhaps TLS."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

from tests.deploy.loopback import output_of
from tests.servers import Postgres, Server, free_port, program


class Certificate(NamedTuple):
    """Self-signed, for 127.0.0.1, and so its own authority."""

    file: Path
    key: Path

    @classmethod
    def make(cls, folder):
        made = cls(folder / "ca.crt", folder / "ca.key")
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /CN=test"
        names = ["-addext", "subjectAltName=IP:127.0.0.1"]
        output_of("openssl", *request.split(), *names, "-out", made.file, "-keyout", made.key)
        return made


class GuardedPostgres(Postgres):
    """Its database `fleetdx` takes only this password, and only over TLS if there is a certificate."""

    def __init__(self, folder, password, certificate=None):
        super().__init__(folder, "-c", "fsync=off", "-c", f"ssl={bool(certificate)}")
        self._password = password
        rules = ["host postgres all 127.0.0.1/32 trust"]
        rules += [f"{'hostssl' if certificate else 'host'} fleetdx fleetdx 127.0.0.1/32 scram-sha-256"]
        (folder / "data/pg_hba.conf").write_text("\n".join(rules))
        for source, name in zip(certificate or (), ("server.crt", "server.key"), strict=False):
            os.chown(shutil.copy(source, folder / "data" / name), folder.stat().st_uid, -1)

    def start(self):
        super().start()
        self.execute(f"ALTER ROLE fleetdx PASSWORD '{self._password}'")
        self.execute("CREATE DATABASE fleetdx")
        return self


class GuardedRedis(Server):
    """`options` come first, so the first may be a configuration file."""

    def __init__(self, folder, options, certificate=None):
        self.port = free_port()
        ports = ["--port", self.port]
        if certificate:
            ports = ["--port", 0, "--tls-port", self.port, "--tls-auth-clients", "no"]
            ports += ["--tls-cert-file", certificate.file, "--tls-key-file", certificate.key]
        command = [program("redis-server"), *options, "--bind", "127.0.0.1", *ports]
        super().__init__(command, folder / "log", cwd=folder)
