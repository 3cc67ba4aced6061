"""What the manual names exists. Its settings and metrics are checked beside their own code."""

import re
from pathlib import Path

from typer.main import get_command

from fleetdx.cli.main import app
from fleetdx.web import api, console
from fleetdx.web.api import messages

ROOT = Path(__file__).parents[2]
MANUAL = "\n".join(path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")])


def command_lines(text):
    """What follows `fleetdx` in a shell block or between backticks."""
    shell = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    return re.findall(r"^fleetdx ([^#|\n]+)", shell, re.MULTILINE) + re.findall(r"`fleetdx ([^`]+)`", text)


def is_understood(line):
    command, words = get_command(app), line.split()
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        if not (command := command.commands.get(words.pop(0))):
            return False
    flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", " ".join(words))) <= {*flags, "--help"}


def unnamed(path):
    return re.sub(r"{.*?}", "{}", path)


def test_every_command_exists_with_its_flags():
    assert (lines := command_lines(MANUAL))
    assert [line for line in lines if not is_understood(line)] == []
    assert not any(map(is_understood, ["models nonsense", "train --nonsense"]))


def test_every_endpoint_is_served():
    served = {
        (method, unnamed(route.path))
        for router in (messages.router, *api.ROUTERS, *console.ROUTERS)
        for route in router.routes
        for method in route.methods
    }
    assert (named := re.findall(r"`(?:(GET|POST) )?(/v1/[^`? ]+)", MANUAL))
    assert [
        (method, path)
        for method, path in named
        if not any((verb, unnamed(path)) in served for verb in ([method] if method else ["GET", "POST"]))
    ] == []


def test_every_file_in_the_guides_to_the_code_exists():
    text = (ROOT / "CONTRIBUTING.md").read_text() + (ROOT / "docs/architecture.md").read_text()
    assert (paths := re.findall(r"`(\w+/[\w/.]*)`", text))
    assert [
        path for path in paths if not any((top / path).exists() for top in (ROOT, ROOT / "src/fleetdx"))
    ] == []
