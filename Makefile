PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench

run: .venv/.has-dev
	$(BIN)/rlrun train env=take_cover wrapper=rnd

test: .venv/.has-dev
	$(BIN)/pytest -n 2 -q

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
