"""The image's compile step and entry point, with the file system read-only as a container has it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from fleetdx.demo.fleet import Fleet
from fleetdx.formats.export import history_csv
from tests.deploy.loopback import DEPLOY, ROOT, Loopback, image_variables
from tests.kernel_cache import cached_in, kernels_in
from tests.servers import Process, free_port, listening, missing, program

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("image")]

# In a mount namespace of the command's own: every mount read-only, but for the folder $0.
READ_ONLY = """
mount --bind "$0" "$0"
for path in / "$PWD" "$VIRTUAL_ENV" "$SOURCE" /tmp "$HOME"; do
    mount -o remount,bind,ro "$(findmnt -n -o TARGET --target "$path" | tail -1)"
done
! touch "$PWD/written" "$SOURCE/written" 2>/dev/null && exec "$@"
"""


@pytest.fixture(scope="module")
def image(servers, tmp_path_factory):
    """What the Dockerfile leaves in /opt/fleetdx, beside the installed package."""
    folder = tmp_path_factory.mktemp("image")
    shutil.copy(DEPLOY / "image/entrypoint", folder)
    variables = {"NUMBA_CPU_NAME": image_variables()["NUMBA_CPU_NAME"], "NUMBA_CACHE_DIR": folder / "kernels"}
    subprocess.run(
        [sys.executable, DEPLOY / "image/compile_kernels.py"], env=os.environ | variables, check=True
    )
    return folder


def test_the_build_compiles_every_kernel(image):
    kernels = kernels_in(ROOT / "src")
    assert kernels
    assert kernels - cached_in(image) == set()


def test_on_a_read_only_file_system_it_rebuilds_and_serves_and_compiles_nothing(
    image, tmp_path, commands, postgres_url
):
    unshare = [program("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        missing("support for mount namespaces")
    (scratch := tmp_path / "tmp").mkdir()
    variables = commands.environment(**Loopback({}).settings({}), database_url=postgres_url) | {
        "NUMBA_CPU_NAME": image_variables()["NUMBA_CPU_NAME"],
        "NUMBA_CACHE_DIR": image_variables()["NUMBA_CACHE_DIR"].replace("/tmp", str(scratch)),
        "NUMBA_DEBUG_CACHE": "1",
        "PYTHONUNBUFFERED": "1",
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "TMPDIR": str(scratch),
        "VIRTUAL_ENV": sys.prefix,
        "SOURCE": str(DEPLOY),
    }

    def container(*words):
        command = [*unshare, "sh", "-ec", READ_ONLY, scratch, image / "entrypoint", *words]
        process = Process(command, tmp_path / "log", cwd=tmp_path, env=variables)
        commands.started.append(process.start())
        return process

    (tmp_path / "history.csv").write_text("".join(history_csv(Fleet(seed=1).history(400))))
    assert container("import", "history.csv").popen.wait() == 0
    assert container("rebuild").popen.wait() == 0
    serve = container("serve", "--port", port := free_port())
    serve.until(lambda: listening(port))
    case = {"case_id": "c1", "readings": {"oil_kpa": 120, "smoke": {"confidence": 0.7}}}
    answer = httpx.post(f"http://127.0.0.1:{port}/v1/cases", json=case, timeout=60, trust_env=False)

    assert answer.json()["model"] == "1"
    assert serve.stop() == 0
    assert "data loaded from" in serve.output
    assert [line for line in serve.output.splitlines() if "data saved to" in line] == []
