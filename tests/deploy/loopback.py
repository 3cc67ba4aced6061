"""There is no container engine here, so a container's command runs as a plain process on loopback."""

import re
import shlex
import subprocess
from pathlib import Path

from tests.servers import program

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def output_of(name, *words, **options):
    done = subprocess.run([program(name), *words], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def image_variables():
    """What the Dockerfile's ENV lines set."""
    text = (DEPLOY / "image/Dockerfile").read_text().replace("\\\n", " ")
    words = shlex.split(" ".join(re.findall(r"^ENV (.*)", text, re.MULTILINE)))
    return dict(word.split("=", 1) for word in words)


class Loopback:
    """Rewrites the addresses and paths of a deployment to those of this test's own servers and folders."""

    def __init__(self, stand_ins):
        self._stand_ins = {"0.0.0.0": "127.0.0.1"} | {old: str(new) for old, new in stand_ins.items()}

    def __or__(self, stand_ins):
        return Loopback(self._stand_ins | stand_ins)

    def __call__(self, text):
        olds = "|".join(map(re.escape, sorted(self._stand_ins, key=len, reverse=True)))
        new = re.sub(rf"(?<!\w)({olds})(?!\w)", lambda found: self._stand_ins[found[0]], text)
        hosts = re.findall(r"://(?:[^/@]*@)?([^/:]+)", new)
        assert set(hosts) <= {"127.0.0.1"}, f"nothing stands in for {hosts}"
        return new

    def settings(self, variables):
        """The image's settings and then `variables`, as `Commands` takes them."""
        return {
            name.removeprefix("FLEETDX_").lower(): self(value)
            for name, value in (image_variables() | variables).items()
            if name.startswith("FLEETDX_")
        }
