PYTHON ?= python3
BIN := .venv/bin
BASE := .venv/.base
INSTALLED := .venv/.installed

.PHONY: demo test test-slow lint bench

demo: $(BASE)
	$(BIN)/vestige demo

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadgroup -q -m "not slow"

test-slow: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadgroup -q -m slow

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The demo needs no PyTorch, which on Linux comes with gigabytes of CUDA libraries.
$(BASE): pyproject.toml | $(BIN)/python
	$(BIN)/pip install --no-compile -e .
	touch $@

$(INSTALLED): pyproject.toml requirements-dev.txt | $(BIN)/python
	$(BIN)/pip install -r requirements-dev.txt -e .
	touch $(BASE) $@
