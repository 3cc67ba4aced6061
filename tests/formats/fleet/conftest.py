from math import isnan
from types import SimpleNamespace

import pytest

from fleetdx.domain.signals import Signal
from fleetdx.formats.fleet.reading import open_fleet, summary_lines


def _as_signals(batch):
    signals = list(batch.signals)
    for samples in batch.samples:
        for asset, time, row in zip(
            samples.asset_of, samples.times.tolist(), samples.values.tolist(), strict=True
        ):
            readings = {
                name: value for name, value in zip(samples.names, row, strict=True) if not isnan(value)
            }
            signals.append(Signal(samples.assets[asset], time, readings))
    return sorted(signals, key=lambda signal: (signal.time, signal.asset, repr(signal)))


@pytest.fixture
def as_signals():
    """Turns a batch into signals in order of time, its samples among them."""
    return _as_signals


@pytest.fixture
def fleet_file(tmp_path):
    """Writes a fleet file and its sources, and returns its path. A keyword `a` is the file `a.csv`."""

    def write(toml, files=None, **tables):
        for name, content in ((files or {}) | {f"{name}.csv": text for name, text in tables.items()}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        (path := tmp_path / "fleet.toml").write_text(toml)
        return path

    return write


@pytest.fixture
def read(fleet_file):
    """Writes a fleet, and returns all that is read of it."""

    def whole(toml, files=None, **tables):
        with open_fleet(fleet_file(toml, files, **tables)) as fleet:
            return SimpleNamespace(
                horizon=fleet.horizon,
                lateness=fleet.lateness,
                assets=fleet.assets,
                orders=fleet.orders,
                summary=fleet.summary,
                signals=[signal for batch in fleet.signals() for signal in _as_signals(batch)],
                said="\n".join(summary_lines(fleet.summary)),
                bad=[(row.place, row.cause) for s in fleet.summary.sources for row in s.first_bad_rows],
            )

    return whole
