"""The direction of imports between the packages, as docs/architecture.md gives it."""

import ast
import dataclasses
import re
from importlib import import_module
from pathlib import Path

import sqldi

ROOT = Path(sqldi.__file__).parent
FRONT_ENDS = {"cli", "web", "explore"}
# A package may import only from later lines.
LAYERS = [
    {"__init__", "__main__"},
    {"cli"},
    {"web", "explore"},
    {"api"},
    {"service", "server"},
    {"engines", "install"},
    {"store", "query", "perf", "ingest", "db2"},
    {"source"},
    {"pg", "options"},
    {"model"},
    {"decoding", "names", "threads"},
    {"errors", "spelling"},
    {"printable"},
]
DEPTH = {package: depth for depth, layer in enumerate(LAYERS) for package in layer}


def nodes():
    for path in sorted(ROOT.rglob("*.py")):
        package = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            yield package, f"{path.relative_to(ROOT)}:{getattr(node, 'lineno', 0)}", node


def imports():
    """Yield the importing package, the place, and the parts of the full name that is imported."""
    for package, place, node in nodes():
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                yield package, place, f"{prefix}{alias.name}".split(".")


def is_plain(name):
    found = getattr(import_module(".".join(name[:-1])), name[-1], None)
    return name[-1].isupper() or dataclasses.is_dataclass(found)


def test_imports_point_down():
    assert not [
        (place, name)
        for package, place, name in imports()
        if name[0] == "sqldi" and name[1] != package and DEPTH[name[1]] <= DEPTH[package]
    ]


def test_front_ends_take_only_value_types_and_constants_from_below_the_api():
    assert not [
        (place, name)
        for package, place, name in imports()
        if package in FRONT_ENDS and name[0] == "sqldi"
        if name[1] not in (package, "web", "api", "errors", "spelling", "printable")
        and not is_plain(name)
    ]


def test_only_front_ends_import_their_libraries():
    assert not [
        (place, name)
        for package, place, name in imports()
        if package not in FRONT_ENDS
        and name[0] in ("typer", "rich", "matplotlib", "IPython", "fastapi")
    ]


def test_no_message_below_the_front_ends_names_a_flag():
    """`spelling.option` does that. Whole commands, such as `sqldi install --sql-only`, may."""
    flag = re.compile(r"(?<!sqldi install) --[a-z]|^--[a-z-]+[ .]")
    assert not [
        (place, node.value)
        for package, place, node in nodes()
        if package not in (*FRONT_ENDS, "spelling") and isinstance(node, ast.Constant)
        if isinstance(node.value, str) and flag.search(node.value)
    ]
