PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-all lint locks

install: $(BIN)/convert

$(BIN)/convert: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python .venv --compile-bytecode --require-hashes --requirements requirements-dev.txt
	$(BIN)/uv pip install --quiet --python .venv --no-deps --editable .
	$(BIN)/python -m compileall -q orchestrator
	touch $@

demo: install
	$(BIN)/convert run examples/digits.yaml --executor venv

test: install
	$(BIN)/pytest -n 2 -m "not slow"

test-all: install
	$(BIN)/pytest -n 2

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

locks:
	$(BIN)/uv pip compile --quiet --no-header --no-annotate --generate-hashes --universal --python-version 3.11 \
		--all-extras --group dev --output-file requirements-dev.txt pyproject.toml
	UV=$(BIN)/uv containers/relock $(dir $(wildcard containers/*/requirements.in))
