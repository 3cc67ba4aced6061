"""A model of the simulated fleet, for tests and benchmarks of whole deployments."""

from fleetdx.demo.fleet import Fleet
from fleetdx.formats.models import write_model
from fleetdx.training.train import train


def write_fleet_model(folder):
    path = folder / "fleet.model"
    write_model(train(Fleet(seed=100, new_fault_at=1, prefix="old").history(1_500)).model, path)
    return path
