"""Keeps stale machine code out of the tests.

numba notices an edit to a kernel's own file, but not one to a kernel or a constant that it imports.
"""

import hashlib
import re
from importlib.util import find_spec
from pathlib import Path

import grimp


def drop_stale_kernels(package):
    """Delete the cached kernels of each module whose source, or any that it imports, has changed."""
    graph = grimp.build_graph(package, cache_dir=None)
    root = Path(find_spec(package).origin).parents[1]
    sources = {module: _source(root, module) for module in graph.modules}
    digests = {module: hashlib.sha256(path.read_bytes()).hexdigest() for module, path in sources.items()}
    for module, source in sources.items():
        imported = sorted({module, *graph.find_upstream_modules(module)})
        fingerprint = hashlib.sha256("".join(map(digests.get, imported)).encode()).hexdigest()
        cache = source.parent / "__pycache__"
        stamp = cache / f"{source.stem}.fingerprint"
        if not stamp.exists() or stamp.read_text() != fingerprint:
            for machine_code in cache.glob(f"{source.stem}.*.nb[ic]"):
                machine_code.unlink()
            cache.mkdir(exist_ok=True)
            stamp.write_text(fingerprint)


def kernels_in(folder):
    """Each kernel under a folder of source, as `file.function`."""
    return {
        f"{path.stem}.{name}"
        for path in folder.rglob("*.py")
        for name in re.findall(r"^@compiled\ndef (\w+)", path.read_text(), re.MULTILINE)
    }


def cached_in(folder):
    """Each kernel whose machine code is under a folder, as `file.function`."""
    return {path.name.partition("-")[0] for path in folder.rglob("*.nbi")}


def _source(root, module):
    path = root.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
