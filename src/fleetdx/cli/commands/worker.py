"""Commands for the Kafka worker."""

from pathlib import Path
from typing import Annotated

import typer

from fleetdx.cli.options import DatabaseUrl

app = typer.Typer()


@app.command()
def worker(
    kafka_url: Annotated[str | None, typer.Option(help="The brokers, as kafka://host:port.")] = None,
    database_url: DatabaseUrl = None,
    redis_url: Annotated[str | None, typer.Option(help="The model cache, if there is one.")] = None,
    costs: Annotated[Path | None, typer.Option(help="The costs file.")] = None,
    audit_rate: Annotated[float | None, typer.Option(help="The share of sure verdicts to audit.")] = None,
    metrics_port: Annotated[
        int | None, typer.Option(help="Serve /metrics and /healthz on this port.")
    ] = None,
    metrics_host: Annotated[str | None, typer.Option(help="Their address; by default 127.0.0.1.")] = None,
) -> None:
    """Diagnose the cases, and store the outcomes, that arrive on Kafka. Run as many as you need."""
    from fleetdx.monitoring import logs
    from fleetdx.stream.settings import WorkerSettings
    from fleetdx.stream.worker import run_worker

    settings = WorkerSettings.load(
        kafka_url=kafka_url,
        database_url=database_url,
        redis_url=redis_url,
        costs=costs,
        audit_rate=audit_rate,
        metrics_port=metrics_port,
        metrics_host=metrics_host,
    )
    logs.configure(settings)
    run_worker(settings)
