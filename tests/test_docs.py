"""The manual's snippets run, and its links lead somewhere. training/test_distribution.py runs those with servers."""

import doctest
import re
import shutil
import unittest
from importlib import import_module
from importlib.util import find_spec

import pytest
import snippets
from builders import ROOT, missing

from tfaudio_data import cli

# `make` and the benchmarks take minutes. test_examples.py runs the demo's programs.
OTHER_PROGRAMS = re.compile(r"make$|ours=|\.venv(-peers)?/bin/python$")


def by_name(page):
    return str(page.relative_to(ROOT))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    snippets.write_data(folder := tmp_path_factory.mktemp("manual"))
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in snippets.PAGES if any(snippets.blocks(page))], ids=by_name)
def test_the_snippets_of_a_page_run_in_order(page, data, tmp_path, monkeypatch):
    code = "".join(code for _, code in snippets.blocks(page))
    for word, module in {"onnx": "tf2onnx", "ai_edge_litert": "ai_edge_litert", "parquet": "pyarrow"}.items():
        if word in code and not find_spec(module):
            missing(module)
    monkeypatch.chdir(shutil.copytree(data, tmp_path / "work"))
    names = snippets.names()
    for language, code in snippets.blocks(page):
        if snippets.needs_servers(code):
            continue
        if language == "python":
            exec(compile(code, page, "exec"), names)
            continue
        assert language == "sh"
        for program, *args in snippets.commands(code):
            assert cli.main(args) == 0 if program == "tfaudio-data" else OTHER_PROGRAMS.match(program)
            assert all((ROOT / arg).exists() for arg in args if arg.endswith(".py"))
    for case in names.values():
        if isinstance(case, type) and issubclass(case, unittest.TestCase):
            result = unittest.defaultTestLoader.loadTestsFromTestCase(case).run(unittest.TestResult())
            assert result.testsRun
            assert result.errors + result.failures == []


@pytest.mark.parametrize("page", [*snippets.PAGES, ROOT / "benchmarks/README.md"], ids=by_name)
def test_the_links_of_a_page_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([\w./]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], path


def test_the_examples_in_docstrings_hold():
    paths = [path for path in ROOT.glob("tfaudio_data/**/*.py") if ">>> " in path.read_text()]
    modules = [import_module(".".join(path.relative_to(ROOT).with_suffix("").parts)) for path in paths]
    results = list(map(doctest.testmod, modules))
    assert results and all(result.attempted and not result.failed for result in results)
