"""Commands for train and diagnose."""

import typer

app = typer.Typer()
