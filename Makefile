PYTHON ?= python3
BIN := .venv/bin
MINIMUMS ?= build/minimums
SANITISERS := -fsanitize=address,undefined -fno-sanitize-recover=all
SOURCES := pyproject.toml CMakeLists.txt $(shell find native src -type f -not -name '*.pyc')

# Bytecode is compiled on first import, since most of PyTorch is never imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-minimums sanitise clean

demo: .venv/installed
	$(BIN)/manyclass demo

test: .venv/test-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2 --dist loadgroup

# On the oldest releases that pyproject.toml allows. The tests' own tools are the newest that fit.
test-minimums: | $(BIN)/pip
	$(BIN)/pip install -q uv
	$(PYTHON) -m venv --clear $(MINIMUMS)
	$(BIN)/uv pip compile -q --python $(MINIMUMS) --resolution lowest-direct pyproject.toml \
		--extra dask --extra gguf --extra onnx --extra serve --extra torch -o $(MINIMUMS)/floors.txt
	$(BIN)/uv pip install -q --python $(MINIMUMS) -r $(MINIMUMS)/floors.txt '.[test-tools]'
	MANYCLASS_MINIMUMS=1 $(MINIMUMS)/bin/pytest -q -n 2 --dist loadgroup

sanitise: .venv/test-tools
	$(BIN)/pip install -q --no-deps --upgrade --target build/sanitised . \
		-Cbuild-dir=build/sanitising -Ccmake.build-type=RelWithDebInfo \
		-Ccmake.define.CMAKE_CXX_FLAGS="$(SANITISERS)"
	PYTHONPATH=build/sanitised ASAN_OPTIONS=detect_leaks=0 \
		LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
		$(BIN)/pytest -q -s -k "not emulated and not cpp_test and not onnx" tests/native tests/format tests/heads \
		tests/screens/test_exact_mode.py tests/tuning/test_questions.py \
		tests/classifiers/test_trees.py tests/vision/test_sift*.py tests/text/test_ngrams.py \
		tests/solvers/test_pruning.py
	MANYCLASS_FUZZ=10000 CMAKE_BUILD_TYPE=Debug CFLAGS="$(SANITISERS)" CXXFLAGS="$(SANITISERS)" \
		$(BIN)/pytest -q tests/library -k damaged

clean:
	rm -rf .venv build dist

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install -q .
	touch $@

.venv/test-tools: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install -q --no-compile '.[test]'
	touch $@ .venv/installed
