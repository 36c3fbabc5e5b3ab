BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PYTEST := $(BIN)/pytest -q -n 2 --dist worksteal

.PHONY: demo test test-all lint quick examples docs benchmarks

demo: .venv/runtime
	$(BIN)/python scripts/demo.py

quick: .venv/dev
	$(PYTEST) -m "not slow and not manual"

test: .venv/dev
	@$(MAKE) --no-print-directory --jobs 2 lint quick

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-all: .venv/dev
	$(PYTEST) -m "slow and not manual"

examples: .venv/dev
	$(PYTEST) -m manual

docs: .venv/docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . build/docs/html
	@echo "Open build/docs/html/index.html"

benchmarks: .venv/benchmarks
	$(BIN)/python benchmarks/run.py

$(BIN)/python:
	@python=$$(sh scripts/find-python) && echo "Making .venv with $$python" && "$$python" -m venv .venv

.venv/runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/dev .venv/docs .venv/benchmarks: .venv/%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	@touch $@ .venv/runtime
