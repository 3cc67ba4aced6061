"""A model on disk: a model file, or table text."""

from pathlib import Path

from fleetdx.domain import limits
from fleetdx.engine.model.model import Model
from fleetdx.formats.atomic import replacing
from fleetdx.formats.model_file import MAGIC, dump_model, load_model
from fleetdx.formats.table_text import parse_table
from fleetdx.formats.tabular.blocks import Origin
from fleetdx.formats.tabular.text import chunks, opened, whole_text


def read_model(path: Path) -> Model:
    with opened(Path(path)) as stream:
        if stream.peek(len(MAGIC)).startswith(MAGIC):
            return load_model(stream.read(), path)
        text = whole_text(chunks(stream, path), path, limits.HELD_FILE_BYTES)
    table = parse_table(text, path)
    with Origin(path).at(None):
        return Model.of_table(table)


def write_model(model: Model, path: Path) -> None:
    """A failure leaves any file at `path` as it was."""
    with replacing(Path(path)) as file:
        file.write(dump_model(model))
