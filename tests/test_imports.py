"""Imports point one way, between the packages and between the layers of the edge package.

Every import statement counts, including those inside functions and under TYPE_CHECKING.
"""

import ast
import re
import sys
import tomllib
from functools import cache
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
DIRECTORIES = {
    Path(path).name: ROOT / path
    for path in PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
}
ALLOWED_PACKAGES = {
    "earshot": set(),
    "earshot_training": {"earshot"},
    "earshot_export": {"earshot", "earshot_training"},
    "earshot_benchmarks": {"earshot", "earshot_training", "earshot_export", "earshot_deploy"},
    "earshot_deploy": {"earshot"},
}
# A member imports only from earlier layers. The last layer is the public API and `python -m`.
LAYERS = [
    "errors version sample_grid filesystem formatting timestamps native_logging",
    "events alerts config",
    "audio features",
    "models",
    "sounds paper speakers",
    "pipeline analysis",
    "store hub",
    "sensor",
    "cli boot",
    "__init__ __main__",
]
LAYER_INDEX = {member: index for index, layer in enumerate(LAYERS) for member in layer.split()}
ALLOWED_WITHIN_LAYER = {("alerts", "events"), ("analysis", "pipeline"), ("filesystem", "errors")}


def parse_imports(source, module_name, known_modules):
    """Return the absolute names of the modules that `source` imports."""
    imported = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            relative_name = "." * node.level + (node.module or "")
            base = resolve_name(relative_name, module_name.rpartition(".")[0])
            for name in (f"{base}.{alias.name}" for alias in node.names):
                imported.add(name if {name, f"{name}.__init__"} & known_modules else base)
    return {
        f"{name}.__init__" if f"{name}.__init__" in known_modules else name for name in imported
    }


@cache
def build_import_graph(package):
    directory = DIRECTORIES[package]
    paths = {
        ".".join(path.relative_to(directory.parent).with_suffix("").parts): path
        for path in directory.rglob("*.py")
    }
    assert paths
    return {name: parse_imports(path.read_text(), name, set(paths)) for name, path in paths.items()}


def list_imports(graph):
    return sorted((module, imported) for module in graph for imported in graph[module])


def get_top_level(module_name):
    return module_name.partition(".")[0]


def find_layer_violations(graph):
    violations = []
    for module, imported in list_imports(graph):
        if get_top_level(imported) == "earshot":
            source, target = module.split(".")[1], imported.split(".")[1]
            is_allowed = source == target or (source, target) in ALLOWED_WITHIN_LAYER
            if not is_allowed and LAYER_INDEX[target] >= LAYER_INDEX[source]:
                violations.append(f"{module} imports {imported}")
    return violations


@pytest.mark.parametrize("package", DIRECTORIES)
def test_packages_import_one_way(package):
    forbidden = {*DIRECTORIES, "fixtures"} - ALLOWED_PACKAGES[package] - {package}
    imports = list_imports(build_import_graph(package))
    assert [pair for pair in imports if get_top_level(pair[1]) in forbidden] == []


@pytest.mark.parametrize("package", DIRECTORIES)
def test_no_import_cycle(package):
    TopologicalSorter(build_import_graph(package)).prepare()  # raises CycleError, with the cycle


def test_every_edge_module_has_a_layer():
    assert {name.split(".")[1] for name in build_import_graph("earshot")} == LAYER_INDEX.keys()


def test_edge_modules_import_only_from_earlier_layers():
    assert find_layer_violations(build_import_graph("earshot")) == []


@pytest.mark.parametrize(
    ("source", "violation_count"),
    [
        ("from earshot.errors import EarshotError\nfrom . import outbox", 0),
        ("from earshot.store.database import open_store", 1),
        ("from earshot import store", 1),
        ("from earshot import Pipeline", 1),
        ("def run():\n    from ..cli import main", 1),
        ("if TYPE_CHECKING:\n    import earshot.sensor.service", 1),
    ],
)
def test_layer_check_detects_each_form_of_import(source, violation_count):
    module = "earshot.hub.client"
    graph = {module: parse_imports(source, module, set(build_import_graph("earshot")))}
    assert len(find_layer_violations(graph)) == violation_count


def test_edge_package_imports_only_its_declared_libraries():
    project = PROJECT["project"]
    extras = project["optional-dependencies"]
    requirements = [*project["dependencies"], *extras["mic"], *extras["plot"]]
    declared = {re.match(r"[\w-]+", text)[0] for text in requirements}
    imported = {get_top_level(name) for _, name in list_imports(build_import_graph("earshot"))}
    distributions = packages_distributions()
    imported.add("tomli_w")  # msgspec.toml.encode imports it
    libraries = imported - sys.stdlib_module_names - {"earshot"}
    assert {distributions[name][0].lower().replace("_", "-") for name in libraries} == declared
