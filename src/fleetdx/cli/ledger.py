"""Commands for the ledger."""

import typer

app = typer.Typer()
