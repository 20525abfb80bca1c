PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CODECS := tfaudio_data/audio/native
OPS := tfaudio_data/ops/native
FUZZ_SECONDS ?= 600
FUZZ_OPTIONS ?= -max_total_time=$(FUZZ_SECONDS)
export TF_CPP_MIN_LOG_LEVEL ?= 2

.PHONY: demo test test-slow test-all lint docs fuzz

$(VENV)/installed: setup.cfg setup.py $(shell find $(CODECS) $(OPS) -type f)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: $(VENV)/installed
	$(BIN)/python examples/make_demo_corpus.py build/demo
	$(BIN)/python examples/train_ctc.py "build/demo/train*.zip" build/demo/dev.zip

test: $(VENV)/installed
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal -m "not slow and not thorough"

test-slow: $(VENV)/installed
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal -m "slow and not thorough"

test-all: $(VENV)/installed
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(VENV)/installed
	rm -rf build/pages
	mkdir -p build/pages
	cp -r README.md CHANGELOG.md docs examples benchmarks graphs build/pages
	$(BIN)/mkdocs build

# Needs clang with its sanitizer runtimes, and the programs flac and ffmpeg for the seeds.
fuzz: $(VENV)/installed
	$(BIN)/python tests/fuzz/run.py build/fuzz $(FUZZ_OPTIONS)
