PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test test-slow lint bench

demo: $(INSTALLED)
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

$(INSTALLED): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements-dev.txt -e .
	touch $@
