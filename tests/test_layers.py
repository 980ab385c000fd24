"""Data flows one way: framework -> adapters -> model -> analysis -> layout -> document -> render -> hosts."""

import ast
import sys
from importlib.util import resolve_name

import pytest
from support import ROOT

MAY_IMPORT = {
    "settings": set(),
    "surroundings": set(),
    "document": set(),
    "model": set(),
    "adapters": {"model"},
    "analysis": {"model"},
    "layout": {"analysis", "document", "model", "settings", "surroundings"},
    "render": {"document"},
    "debug": {"adapters", "analysis", "document", "layout", "model", "render", "settings", "surroundings"},
}
MAY_IMPORT["hosts"] = set(MAY_IMPORT)
LIBRARIES = {
    "document": {"wcwidth"},
    "layout": {"PIL"},
    "render": {"jinja2", "markupsafe"},
    "debug": {"IPython"},
    "hosts": {"IPython", "ipywidgets", "traitlets"},
}
# What a framework's adapter may import, beside the framework: what that framework itself requires.
COMPANIONS = {
    "jax": {"jaxlib", "ml_dtypes"},
    "mindspore": {"google"},
    "onnx": {"google", "ml_dtypes", "onnx_ir", "onnxruntime"},
    "paddle": {"google"},
    "torch": {"sympy"},
}
SOURCES = [path.relative_to(ROOT) for path in sorted(ROOT.glob("nbdisplay/**/*.py"))]


def imports(path):
    for node in ast.walk(ast.parse((ROOT / path).read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), ".".join(path.parent.parts))
            yield from (f"{module}.{alias.name}".split(".") for alias in node.names)


@pytest.mark.parametrize("room", MAY_IMPORT)
def test_imports_keep_to_the_layers(room):
    paths = [path for path in SOURCES if path.with_suffix("").parts[1] == room]
    assert paths
    for path in paths:
        allowed = {"numpy", *sys.stdlib_module_names, *LIBRARIES.get(room, ())}
        if room == "adapters" and len(path.parts) > 3:
            allowed |= {path.parts[2], *COMPANIONS.get(path.parts[2], ())}
        for top, *rest in imports(path):
            if top == "nbdisplay":
                assert not rest or rest[0] in MAY_IMPORT[room] | {room}, f"{path} imports {'.'.join(rest)}"
            else:
                assert top in allowed, f"{path} imports {top}"


def test_every_module_is_in_a_room():
    assert {path.with_suffix("").parts[1] for path in SOURCES} == {*MAY_IMPORT, "__init__", "__main__"}


def test_no_module_imports_the_private_names_of_another():
    imported = [(path, name) for path in SOURCES for name in imports(path) if name[0] == "nbdisplay"]
    assert imported
    assert [(path, name) for path, name in imported if name[-1].startswith("_")] == []
