"""Commands that start as forks of one interpreter, and can be killed at a chosen function."""

import multiprocessing
import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.commands import Commands
from tests.faults import preloaded
from tests.servers import Process

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([preloaded.__name__])


class _Fork:
    """What `Process` uses of a `subprocess.Popen`."""

    def __init__(self, words, *arguments):
        self.args = ["fleetdx", *words]
        self._child = _FORKS.Process(target=preloaded.run, args=(words, *arguments))
        self._child.start()
        self.pid = self._child.pid

    def poll(self):
        return self._child.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        self._child.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class ForkedCommands(Commands):
    """Each command is a fork, which spares it the imports."""

    def start(self, *words, killed=None, **settings):
        log = self.folder / f"{words[0]}-{len(self.started)}.log"
        log.touch()
        process = Process(words, log)
        process.popen = _Fork(
            list(map(str, words)), self.folder, self.environment(**settings), (log, log), killed
        )
        self.started.append(process)
        return process

    def _completed(self, words, stdin, environment):
        assert not stdin, "a fork has no standard input"
        with tempfile.TemporaryDirectory() as folder:
            outputs = Path(folder, "stdout"), Path(folder, "stderr")
            fork = _Fork(words, self.folder, environment, outputs, None)
            try:
                status = fork.wait()
            finally:
                fork.kill()
            return subprocess.CompletedProcess(words, status, *(path.read_text() for path in outputs))
