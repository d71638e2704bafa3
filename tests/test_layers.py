"""Imports point down the layers, and the mathematics never imports Spark."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parent.parent / "sspc_spark"
LAYERS = [
    ["__init__", "__main__"],
    ["cli", "estimators", "ml"],
    ["pipelines"],
    ["runs", "report"],
    ["reading"],
    ["engine"],
    ["search"],
    ["model", "neighbours", "measures"],
    ["compute", "options"],
    ["errors", "redaction"],
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def wrong_imports(part, source):
    wrong = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for name in names:
            top, inner, *_ = [*name.split("."), ""]
            points_up = top == "sspc_spark" and DEPTH.get(inner, len(LAYERS)) < DEPTH[part]
            if points_up or (top in ("pyspark", "py4j") and DEPTH[part] >= DEPTH["search"]):
                wrong.append(name)
    return wrong


def test_imports_point_down():
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        assert wrong_imports(part, path.read_text(encoding="utf-8")) == [], path


def imported_when_run(node):
    """Also inside functions, but not for annotations alone."""
    if isinstance(node, ast.ImportFrom):
        yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported_when_run(child)


def test_no_imports_form_a_circle():
    modules, parts = TopologicalSorter(), TopologicalSorter()
    for path in PACKAGE.rglob("*.py"):
        name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        imported = set(imported_when_run(ast.parse(path.read_text(encoding="utf-8"))))
        modules.add(name, *imported)
        ours = {other.split(".")[1] for other in imported if other.startswith("sspc_spark.")}
        parts.add(name.split(".")[1], *ours - {name.split(".")[1]})
    for graph in modules, parts:
        assert len(list(graph.static_order())) > 10  # raises CycleError, which names the circle


@pytest.mark.parametrize(
    "source",
    [
        "import pyspark.sql",
        "from sspc_spark import reading",
        "def f():\n import sspc_spark.cli.main",
    ],
)
def test_a_wrong_import_is_seen(source):
    assert wrong_imports("model", source)
