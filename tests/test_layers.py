"""Imports point one way, also those inside functions and those for type checkers."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "glmfast"


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


MODULES = {module_name(path): path for path in PACKAGE.rglob("*.py")}


def imports_of(module):
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


@pytest.mark.parametrize("depth", [2, None], ids=["folders", "files"])
def test_there_is_no_cycle(depth):
    def place(module):
        return ".".join(module.split(".")[:depth])

    graph = {place(module): set() for module in MODULES}
    for module in MODULES:
        imported = {place(name) for name in imports_of(module) if name in MODULES}
        graph[place(module)] |= imported - {place(module)}
    order = list(TopologicalSorter(graph).static_order())  # a CycleError names the cycle
    assert order.index("glmfast.errors") < order.index("glmfast.api") < order.index("glmfast")
