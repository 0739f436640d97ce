PYTHON ?= python3
BIN := .venv/bin
SOURCES := pyproject.toml CMakeLists.txt $(shell find native src -type f -not -name '*.pyc')

.PHONY: demo test clean

demo: .venv/installed
	$(BIN)/manyclass demo

test: .venv/test-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2

clean:
	rm -rf .venv build dist

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install -q .
	touch $@

.venv/test-tools: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install -q '.[test]'
	touch $@ .venv/installed
