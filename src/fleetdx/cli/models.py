"""Commands for rebuilds and the models in service."""

import typer

app = typer.Typer()
