# Every target sets up .venv by itself. It takes Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
FOLDERS := $(wildcard agents director pipeline schemas tables)

.PHONY: simulate demo test test-deploy lint format bench chaos

demo: .venv/installed
	$(BIN)/hooklane demo

test: .venv/installed-dev
	$(BIN)/python -m tests.support.browser
	$(BIN)/pytest $(ARGS)

test-deploy: .venv/installed-dev
	$(BIN)/pytest tests/deploy/live $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	@mkdir -p build/lint/hooklane && touch build/lint/hooklane/__init__.py
	@for folder in $(FOLDERS); do ln -sfn ../../../$$folder build/lint/hooklane/$$folder; done
	$(BIN)/mypy
	PYTHONPATH=build/lint $(BIN)/lint-imports --no-cache

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

simulate: .venv/installed-dev
	$(BIN)/python -m tests.simulator $(ARGS)

chaos: .venv/installed-dev
	$(BIN)/python -m tests.chaos $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Hooklane needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch .venv/installed $@

.venv/installed-bench: .venv/installed-dev
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[bench]'
	@touch $@
