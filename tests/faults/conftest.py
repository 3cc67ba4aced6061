from functools import partial

import pytest

from tests.faults.rig import Rig


@pytest.fixture
def open_rig(servers, tmp_path, fleet_model):
    """`with open_rig("sqlite", cases=100) as rig:` gives a whole deployment."""
    return partial(Rig.open, tmp_path, fleet_model)
