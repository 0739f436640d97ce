"""A folder imports only from those above it, and never uses another's private names."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "manyclass"
ORDER = [
    *("runtime", "index", "heads", "screens", "tuning", "confidence", "solvers", "classifiers"),
    *("datasets", "vision", "text", "format", "model", "export", "evaluation", "integrations"),
    *("serve", "cli"),
]
TREES = {
    path.relative_to(PACKAGE).with_suffix("").parts: ast.parse(path.read_text("utf-8"))
    for path in PACKAGE.glob("*/**/*.py")
}


def nodes(tree, *kinds):
    return (node for node in ast.walk(tree) if isinstance(node, kinds))


def imports(module):
    """Yield the dotted parts of each name that is imported from the package, lazily or not."""
    for node in nodes(TREES[module], ast.ImportFrom):
        assert not (node.module or "").startswith("manyclass")
        if node.level:
            source = (*module[: -node.level], *filter(None, (node.module or "").split(".")))
            yield from ((*source, alias.name) for alias in node.names)


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def test_the_root_holds_only_the_folders_and_the_ways_in():
    assert {module[0] for module in TREES} == set(ORDER)
    assert {path.name for path in PACKAGE.glob("*.py")} == {"__init__.py", "__main__.py"}


def test_a_folder_imports_only_from_those_above_it():
    for module in TREES:
        allowed = {"_native", "__version__", *ORDER[: ORDER.index(module[0]) + 1]}
        assert [name for name in imports(module) if name[0] not in allowed] == [], module


def test_only_these_modules_import_by_name():
    """They pass the check above by. Contributing gives each one's reason."""
    by_name = {module for module, tree in TREES.items() if "'import_module'" in ast.dump(tree)}
    assert set(map("/".join, by_name)) == {
        *("classifiers/catalogue", "vision/__init__", "text/__init__"),
        *("format/legacy/moved", "format/records"),
    }


def test_no_modules_import_each_other_in_a_circle():
    graph = {
        module: {part for name in imports(module) for part in (name, name[:-1]) if part in TREES}
        for module in TREES
    }
    assert len(list(TopologicalSorter(graph).static_order())) == len(TREES)


def test_no_private_name_is_used_outside_its_folder():
    defined = {
        folder: {"_native", "_asdict", "_replace", "_version"} for folder in ORDER
    }  # or PyTorch's
    for module, tree in TREES.items():
        defined[module[0]] |= {node.name for node in nodes(tree, ast.FunctionDef, ast.ClassDef)}
        for node in nodes(tree, ast.Attribute, ast.Name):
            if isinstance(node.ctx, ast.Store):
                defined[module[0]].add(getattr(node, "attr", None) or node.id)
    for module, tree in TREES.items():
        used = {node.attr for node in nodes(tree, ast.Attribute) if is_private(node.attr)}
        assert used - defined[module[0]] == set(), module
        foreign = (name for name in imports(module) if name[0] not in (module[0], "_native"))
        assert [name for name in foreign if any(map(is_private, name))] == [], module


def test_the_core_is_in_small_folders():
    for core in ("index", "heads", "screens", "tuning"):
        for folder in {path.parent for path in (PACKAGE / core).rglob("*.py")}:
            assert len(list(folder.glob("[!_]*.py"))) <= 12, folder


def test_only_heads_ask_which_kind_a_head_is():
    for module, tree in TREES.items():
        calls = (node for node in nodes(tree, ast.Call) if ast.unparse(node.func) == "isinstance")
        asked = {name.id for call in calls for name in nodes(call.args[1], ast.Name)}
        assert module[0] == "heads" or not asked & {"Head", "LinearHead", "CompressedHead"}, module


def test_only_model_and_format_take_a_model_apart_by_its_attributes_or_tags():
    """A model may ask what it has learned itself. Others go through `classifiers/views.py`."""
    parts = "steps estimator estimator_ acceptance_ encoder_ encoders coder_ model_ head_ answer"
    parts += " compressed_ origin_ verifiers_ label_form_ top_k takes_text"
    for module, tree in TREES.items():
        if module[0] in ("model", "format"):
            continue
        for call in nodes(tree, ast.Call):
            if ast.unparse(call.func) in ("hasattr", "getattr"):
                owner, name = map(ast.unparse, call.args[:2])
                assert owner == "self" or name.strip("'") not in parts.split(), (module, name)
        by_name = re.findall(r"'(\w+)' in vars\((?!self)", text := ast.unparse(tree))
        assert not set(by_name) & set(parts.split()), module
        assert not re.search(r"record\['type'\]|__name__ == '(?!__)", text), module


def test_every_class_says_what_it_is():
    for module, tree in TREES.items():
        assert [c.name for c in nodes(tree, ast.ClassDef) if not ast.get_docstring(c)] == [], module


def test_python_stays_in_the_bindings():
    sources = [path for path in (ROOT / "native").rglob("*.*") if path.parent.name != "python"]
    assert sources
    assert [path for path in sources if "nanobind" in path.read_text("utf-8")] == []
