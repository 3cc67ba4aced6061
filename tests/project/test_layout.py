"""The shape of the source, beyond the order of imports that import-linter holds."""

import ast
from collections import Counter, defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "src/fleetdx"
MODULES = [path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py") if "migrations" not in path.parts]
MOST_FILES = 20


def types_in(module):
    """The classes of a module, and its aliases, whose names are spelled as a class's."""
    for node in ast.parse((PACKAGE / module).read_text()).body:
        match node:
            case ast.ClassDef(name=name):
                yield name
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                if name[0].isupper() and not name.isupper():
                    yield name


def test_no_package_is_crowded():
    sizes = Counter(module.parent for module in MODULES if module.name != "__init__.py")
    assert sizes
    assert {package: size for package, size in sizes.items() if size > MOST_FILES} == {}


def test_no_two_types_share_a_name_but_the_model_that_wraps_the_engines():
    packages = defaultdict(list)
    for module in sorted(MODULES):
        for name in types_in(module):
            packages[name].append(module.parts[0])
    assert {name: found for name, found in packages.items() if len(found) > 1} == {
        "Model": ["engine", "library"]
    }


def test_each_folder_of_tests_is_named_for_a_package_or_for_what_spans_them():
    folders = {path.parent.relative_to(ROOT / "tests") for path in ROOT.glob("tests/**/test_*.py")}
    others = {str(folder) for folder in folders - {module.parent for module in MODULES}}
    assert others == {"dashboards", "deploy", "faults", "project", "system"}
