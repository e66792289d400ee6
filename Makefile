PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test lint docs test-frameworks test-live test-rasa test-action bench bench-proxy bench-verdict bench-diagnosis bench-langfuse faults lock

demo: .venv/.installed
	$(BIN)/gate demo

test: .venv/.installed-dev
	$(BIN)/pytest -q -n auto

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Renews the tables that the reference takes from the code.
docs: .venv/.installed-dev
	$(BIN)/python -m tests.docs.tables

# Installs the real agent frameworks, for Python and for Node, and plays their agents against a scripted model.
test-frameworks: .venv/.installed-dev
	$(BIN)/pytest -q -n auto tests/real/frameworks $(ARGS)

# These three fetch and start real programs: a model server, Rasa, and act with Gitea and buildah.
test-live: .venv/.installed-dev
	$(BIN)/pytest -q -s tests/real/live $(ARGS)

test-rasa: .venv/.installed-dev
	$(BIN)/pytest -q -s tests/real/rasa $(ARGS)

test-action: .venv/.installed-dev
	$(BIN)/pytest -q -s tests/real/action $(ARGS)

bench: .venv/.installed-dev
	$(BIN)/python -m benchmarks.speed $(ARGS)

bench-proxy: .venv/.installed-dev
	$(BIN)/python -m benchmarks.proxy $(ARGS)

bench-verdict: .venv/.installed-dev
	$(BIN)/python -m benchmarks.verdict $(ARGS)

bench-diagnosis: .venv/.installed-dev
	$(BIN)/python -m benchmarks.diagnosis $(ARGS)

bench-langfuse: .venv/.installed-dev
	$(BIN)/python -m benchmarks.langfuse_delivery $(ARGS)

faults: .venv/.installed-dev
	$(BIN)/python -m benchmarks.faults $(ARGS)

LOCK := $(BIN)/uv pip compile -q pyproject.toml --universal --python-version 3.11 --no-header --no-annotate
lock: .venv/.installed-dev
	$(LOCK) -o requirements.lock
	$(LOCK) --extra dev -c requirements.lock -o requirements-dev.lock

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "gate needs Python 3.11 or newer: make PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/.installed: requirements.lock pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -r requirements.lock -e .
	@touch $@

.venv/.installed-dev: requirements-dev.lock pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -r requirements-dev.lock -e .
	@touch $@ .venv/.installed
