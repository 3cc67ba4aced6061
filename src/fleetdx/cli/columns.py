"""The options that say how to read a history, shared by every command that takes one."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from fleetdx.formats.tabular.columns import Columns

__all__ = ["Columns", "with_columns"]

_OPTIONS: dict[str, tuple[type, str, str]] = {
    "case_id": (str, "--id-column", "The column of case ids, if not case_id."),
    "faults": (str, "--faults-column", "The column of confirmed faults, if not faults."),
    "asset": (str, "--asset-column", "The column that names the machine, if not asset."),
    "time": (str, "--time-column", "The column of times, if not time; '' for none."),
    "codes": (str, "--codes-column", "The column of fault codes, if not codes."),
    "weight": (str, "--weight-column", "The column of how much each case counts, if not case_weight."),
    "day_first": (bool, "--day-first/--month-first", "How to read a date like 01/02/2027."),
    "decimal": (bool, "--decimal-comma/--decimal-point", "How to read a number like 1,234."),
    "encoding": (str, "--encoding", "The text encoding, if not UTF-8, UTF-16 or Windows-1252."),
    "sheet": (str, "--sheet", "The sheet of a workbook that has several tables."),
}


def with_columns(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the command's `columns: Columns` parameter with the options that make one up."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        given = {
            field: value for field in _OPTIONS if (value := arguments.pop(f"column_{field}")) is not None
        }
        if "decimal" in given:
            given["decimal"] = "," if given["decimal"] else "."
        command(**arguments, columns=Columns(**given))

    declared = [
        p for p in inspect.signature(command, eval_str=True).parameters.values() if p.name != "columns"
    ]
    parameters = [*declared, *(_parameter(field, *option) for field, option in _OPTIONS.items())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _parameter(field: str, kind: type, flag: str, text: str) -> inspect.Parameter:
    metavar = "NAME" if kind is str else None
    option = typer.Option(
        flag, help=text, metavar=metavar, show_default=False, rich_help_panel="Reading the file"
    )
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(
        f"column_{field}", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
