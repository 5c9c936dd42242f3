"""One name, one meaning."""

import ast
from collections import defaultdict

from support.servers import REPOSITORY


def test_no_two_classes_share_a_name():
    files = defaultdict(list)
    for path in (REPOSITORY / "training" / "sqldi").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef):
                files[node.name.lstrip("_")].append(str(path.relative_to(REPOSITORY)))
    assert "InputError" in files
    assert {name: found for name, found in files.items() if len(found) > 1} == {}
