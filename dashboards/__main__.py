"""`python -m dashboards` writes the dashboards' JSON to dashboards/grafana."""

from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from dashboards import cost, feeds, pipeline, quality


def files():
    """Each file's path and text."""
    encoder = JSONEncoder(sort_keys=True, indent=1)
    boards = {"cost": cost, "quality": quality, "pipeline": pipeline, "feeds": feeds}
    folder = Path(__file__).with_name("grafana")
    return {folder / f"{name}.json": encoder.encode(board.DASHBOARD) + "\n" for name, board in boards.items()}


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
