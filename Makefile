PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: run test lint

run: .venv/installed
	$(BIN)/idsenv app

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) idsenv/install.py
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install -r requirements.txt -e ".[dev]"
	touch $@
