"""The sizes that keep the package readable. `make lint` checks its layers."""

import ast
from collections import Counter

from builders import ROOT

PACKAGE = ROOT / "tfaudio_data"
SOURCES = [path for folder in (PACKAGE, ROOT / "tests", ROOT / "benchmarks") for path in folder.rglob("*.[chp]*")]
SOURCES = [path for path in SOURCES if path.suffix in (".py", ".c", ".h")]


def test_no_function_runs_past_70_lines():
    lengths = {
        f"{path}: {node.name}": node.end_lineno - node.lineno + 1
        for path in SOURCES
        if path.suffix == ".py"
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.FunctionDef)
    }
    assert len(lengths) > 1000
    assert {name: length for name, length in lengths.items() if length > 70} == {}


def test_no_folder_holds_more_than_22_files():
    folder, count = Counter(path.parent for path in SOURCES).most_common(1)[0]
    assert count <= 22, folder


def test_the_folders_of_the_tests_are_those_of_the_package():
    tested = {path.parent.relative_to(ROOT / "tests") for path in (ROOT / "tests").rglob("test_*.py")}
    assert {str(folder) for folder in tested if not (PACKAGE / folder).is_dir()} == {"released"}
