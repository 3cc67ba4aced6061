"""Run one benchmark: `python -m benchmarks NAME [OPTIONS] [--record]`.

A benchmark is a module of this package that ends in `if __name__ == "__main__":`.
The first line of its docstring says what it measures. With `--record`, a run that ends well
writes each `Table` that it printed into docs/figures.md.
"""

import ast
import os
import runpy
import sys
from pathlib import Path

from benchmarks import figures_page
from benchmarks.tables import Table

RECORDING = "BENCHMARKS_RECORD"  # in the environment, so that the parts which `all` starts record too


def benchmarks() -> dict[str, str]:
    """What each benchmark measures, by its name. Nothing is imported, as each has its own needs."""
    sources = {path.stem: path.read_text() for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))}
    return {
        name: (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]
        for name, source in sources.items()
        if 'if __name__ == "__main__":' in source
    }


def main() -> None:
    known = benchmarks()
    name = sys.argv.pop(1) if len(sys.argv) > 1 else "--help"
    if name not in known:
        print("usage: python -m benchmarks NAME [--help] [--record]\n")
        print(*(f"  {name:<16}{topic}" for name, topic in known.items()), sep="\n")
        sys.exit(0 if name in ("-h", "--help") else 2)
    for threads in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
        os.environ.setdefault(threads, "1")  # figures are per core
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # start-up is timed as it is after an ordinary install
    if "--record" in sys.argv:
        sys.argv.remove("--record")
        os.environ[RECORDING] = "1"
    arguments = sys.argv[1:]
    try:
        runpy.run_module(f"benchmarks.{name}", run_name="__main__", alter_sys=True)
    except SystemExit as ending:
        if ending.code:
            raise
    if RECORDING in os.environ and (tables := [table for table in Table.printed if table.rows]):
        figures_page.record(figures_page.PAGE, name, known[name], arguments, tables)
        print(f"\nRecorded in {figures_page.PAGE}.")


if __name__ == "__main__":
    main()
