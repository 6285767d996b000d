PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test test-slow lint bench constraints

demo: .venv/.gateway
	$(BIN)/litecanary demo

test: .venv/.dev
	$(BIN)/pytest --numprocesses 3 --dist loadgroup

test-slow: .venv/.dev
	$(BIN)/pytest -m slow

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/python -m benchmarks

# Pins what is installed now. Run it after upgrading and testing.
constraints: .venv/.dev
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.gateway: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[gateway]'
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[gateway,dev]'
	touch $@ .venv/.gateway
