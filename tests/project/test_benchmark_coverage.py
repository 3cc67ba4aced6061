from typer.main import get_command

from benchmarks import ledger_commands, ledger_size, other_commands, pages
from fleetdx.cli.main import app
from fleetdx.web import api, console
from fleetdx.web.api import messages


def test_every_route_of_the_application_is_timed():
    served = {
        f"{method} {route.path.replace(':text', '')}"
        for router in (messages.router, *api.ROUTERS, *console.ROUTERS)
        for route in router.routes
        for method in route.methods
    }
    assert {call.route.partition("?")[0] for call in ledger_size.CALLS + pages.CALLS} == served


def test_every_command_is_timed():
    commands = {
        (name, *inner)
        for name, command in get_command(app).commands.items()
        for inner in list(zip(getattr(command, "commands", ()))) or [()]
    }
    lines = [ledger_commands.BACKUP, ledger_commands.RESTORE, *ledger_commands.SERVERS]
    lines += [line for line, _ in ledger_commands.ON_THE_COPY.values()]
    for script in other_commands.SCRIPTS:
        lines += f"{script.on_files}\n{script.on_a_ledger}".splitlines()
    assert ("tokens", "reset") in commands
    assert commands - {tuple(line.split()[:words]) for line in lines for words in (1, 2)} == set()
