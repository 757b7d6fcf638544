PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test acceptance lint bench

run: .venv/installed
	$(BIN)/jockeybench run

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto

acceptance: .venv/installed-dev
	$(BIN)/pytest -q -n auto --dist loadfile -m acceptance

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-bench
	$(BIN)/python -m pip install --quiet --no-deps jrdb==0.2.0  # A peer. One of its pinned dependencies no longer builds.
	$(BIN)/python -m jockey_env.benchmarks.speed

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
