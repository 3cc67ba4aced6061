"""Commands for the test bench."""

import typer

app = typer.Typer()
