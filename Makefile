PYTHON ?= python3
BIN := .venv/bin
# Compiled first, because many tests start a new process.
PYTEST := $(BIN)/python -m compileall -q rlrun tests && $(BIN)/pytest -n 2 --dist worksteal -q

.PHONY: run test check lint bench

run: .venv/.has-dev
	$(BIN)/rlrun train env=take_cover wrapper=rnd

test: .venv/.has-dev
	$(PYTEST)

# Lint, types, and the tests that take a moment each.
check: lint
	$(PYTEST) tests/core tests/networks tests/wrappers tests/agents tests/test_package.py

lint: .venv/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# All rows, or some: make bench ROWS="speed_take_cover kills"
bench: .venv/.has-dev .venv/.has-bench
	$(BIN)/python -m benchmarks $(ROWS)

.venv/.has-%: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit("rlrun needs Python 3.11 or newer: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt -e '.[$*]'
	touch $@
