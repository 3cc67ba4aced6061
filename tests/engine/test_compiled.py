import subprocess
import sys

SCRIPT = """
import sys
import numpy as np
from fleetdx.engine.compiled import compiled

@compiled
def total(numbers):
    return [(2 * numbers).sum()]

print(total(np.arange(4.0)), "numba.np.random.legacy" in sys.modules)
"""


def test_a_cached_kernel_runs_without_importing_the_whole_compiler(tmp_path):
    (script := tmp_path / "kernel.py").write_text(SCRIPT)
    said = [subprocess.check_output([sys.executable, script], text=True).strip() for _ in range(2)]
    assert said == ["[12.0] True", "[12.0] False"]
