"""`fleetdx` commands as child processes, run as a user runs them."""

import os
import subprocess
import sys

import httpx

from tests.servers import Process, free_port, listening

FLEETDX = (sys.executable, "-m", "fleetdx")


class Commands:
    """Runs commands in one folder. A keyword is a setting: `audit_rate=0` is `FLEETDX_AUDIT_RATE=0`."""

    def __init__(self, folder, **settings):
        self.folder = folder
        self.settings = settings
        self.started = []

    def run(self, *words, stdin="", status=0, **settings):
        """Run to the end, check the exit status (None accepts any), and return the `CompletedProcess`."""
        done = self._completed(list(map(str, words)), stdin, self.environment(**settings))
        assert status in (None, done.returncode), f"exit status {done.returncode}:\n{done.stderr}"
        return done

    def start(self, *words, command=FLEETDX, **settings):
        """Start in the background, and return the `Process`."""
        log = self.folder / f"{words[0]}-{len(self.started)}.log"
        process = Process([*command, *words], log, cwd=self.folder, env=self.environment(**settings))
        self.started.append(process.start())
        return process

    def serve(self, *words, **options):
        """`fleetdx serve`, once it answers at its `.url`."""
        return self._answering("serve", "--port", words, options)

    def worker(self, *words, **options):
        """`fleetdx worker`, once its metrics port answers at its `.url`."""
        return self._answering("worker", "--metrics-port", words, options)

    def environment(self, **settings):
        given = {name: value for name, value in (self.settings | settings).items() if value is not None}
        return os.environ | {f"FLEETDX_{name.upper()}": str(value) for name, value in given.items()}

    def close(self):
        """Stop what still runs."""
        while self.started:
            self.started.pop().stop()

    def _completed(self, words, stdin, environment):
        options = {"capture_output": True, "text": True, "cwd": self.folder, "env": environment}
        return subprocess.run([*FLEETDX, *words], input=stdin, **options)

    def _answering(self, name, port_flag, words, options):
        port = free_port()
        process = self.start(name, port_flag, port, *words, **options)
        process.url = f"http://127.0.0.1:{port}"
        process.until(lambda: listening(port))
        httpx.get(f"{process.url}/healthz", timeout=120, trust_env=False)
        return process
