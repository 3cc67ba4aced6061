import subprocess
import sys

import pytest

from tests.kernel_cache import cached_in, drop_stale_kernels

KERNEL = "import numba\n{}\n@numba.njit(cache=True)\ndef run():\n    return {}\n"


@pytest.fixture
def package(tmp_path, monkeypatch):
    """The kernel in `top` has a constant from two imports away, and the one in `apart` has none."""
    (folder := tmp_path / "toy").mkdir()
    sources = {
        "__init__": "",
        "constants": "SIZE = 1\n",
        "middle": "from toy.constants import SIZE\n",
        "top": KERNEL.format("from toy.middle import SIZE", "SIZE"),
        "apart": KERNEL.format("", 0),
    }
    for name, text in sources.items():
        (folder / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    return folder


def test_a_kernel_is_dropped_when_what_it_imports_changes_in_content_and_only_then(package):
    def size():
        code = "from toy import apart, top; apart.run(); print(top.run())"
        return int(subprocess.check_output([sys.executable, "-c", code], cwd=package.parent))

    drop_stale_kernels("toy")
    assert size() == 1

    (package / "constants.py").write_text("SIZE = 1\n")
    drop_stale_kernels("toy")
    assert cached_in(package) == {"top.run", "apart.run"}

    (package / "constants.py").write_text("SIZE = 22\n")
    drop_stale_kernels("toy")
    assert cached_in(package) == {"apart.run"}
    assert size() == 22


def test_machine_code_of_unknown_origin_is_dropped(package):
    (package / "__pycache__").mkdir()
    (package / "__pycache__/top.run-3.py311.nbi").touch()
    drop_stale_kernels("toy")
    assert cached_in(package) == set()
