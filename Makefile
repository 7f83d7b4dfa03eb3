PYTHON ?= python3
BIN := .venv/bin
export GPUIMG_LAB ?= $(CURDIR)/.lab
LAB_PARTS := $(patsubst scripts/lab/%.sh,$(GPUIMG_LAB)/%.fetched,$(wildcard scripts/lab/*.sh))

.PHONY: test lint lab acceptance gpu-check benchmark

test: .venv/dev  ## The tests. Those that need the lab skip without it.
	$(BIN)/pytest

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lab: $(LAB_PARTS)  ## Fetch the real engines, cluster and compiler that the integration tests use.

acceptance: .venv/dev lab  ## The long tests: real wheels, real models.
	$(BIN)/pytest -m acceptance

gpu-check: .venv/dev  ## The tests that need a real GPU.
	NO_SKIPS=1 $(BIN)/pytest -m gpu

benchmark: .venv/dev lab
	$(BIN)/python -m benchmarks $(ONLY)

$(GPUIMG_LAB)/%.fetched: scripts/lab/%.sh
	bash $<
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
