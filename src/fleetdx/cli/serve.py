"""Commands for serve and its tokens."""

import typer

app = typer.Typer()
