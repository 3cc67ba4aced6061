"""Commands for the Kafka worker."""

import typer

app = typer.Typer()
