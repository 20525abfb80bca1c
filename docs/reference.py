"""A hook for MkDocs: the API reference, with each name that the package makes public."""

import ast
from itertools import groupby
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

PUBLIC_NAMES = Path(__file__).parents[1] / "tfaudio_data/__init__.pyi"
SECTIONS = {
    "corpus": "Corpora",
    "pipeline": "Pipelines",
    "plan": "Buckets",
    "frontends": "Features",
    "targets": "Labels and targets",
    "augment": "Augmentation",
    "training": "Training",
    "exporting": "Export",
    "writing": "Packing",
    "cache": "The file cache",
    "ops": "Graph ops",
    "testing": "Testing",
    "errors": "Errors",
}


def _folder(name: str) -> str:
    return name.partition(".")[0]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    imports = [node for node in ast.parse(PUBLIC_NAMES.read_text()).body if isinstance(node, ast.ImportFrom)]
    names = [".".join(filter(None, (node.module, alias.name))) for node in imports for alias in node.names]
    names.sort(key=lambda name: list(SECTIONS).index(_folder(name)))
    parts = ["# API reference", "Each name is an attribute of `tfaudio_data`."]
    for folder, group in groupby(names, _folder):
        parts += [f"## {SECTIONS[folder]}", *(f"::: tfaudio_data.{name}" for name in group)]
    files.append(File.generated(config, "reference.md", content="\n\n".join(parts)))
    return files
