"""The machine, and the versions of fleetdx, its libraries and its peers."""

import argparse
import os
import platform
from importlib.metadata import PackageNotFoundError, version

from benchmarks.tables import Table

LIBRARIES = {
    "fleetdx": ["fleetdx", "numpy", "numba", "pyarrow", "sqlalchemy", "faust-streaming", "fastapi"],
    "peers": ["pandas", "scikit-learn", "xgboost-cpu", "lightgbm", "quixstreams"],
}


def installed(library: str) -> str:
    try:
        return f"{library} {version(library)}"
    except PackageNotFoundError:
        return f"no {library}"


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    table = Table("What the figures were measured with", "part", "versions")
    table.add("machine", f"{platform.system()}, {memory:.0f} GB, Python {platform.python_version()}")
    for part, libraries in LIBRARIES.items():
        table.add(part, ", ".join(map(installed, libraries)))


if __name__ == "__main__":
    main()
