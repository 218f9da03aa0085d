PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-plain lint bench bench-more bench-plans bench-wide fuzz fuzz-programs soak

$(VENV)/.ready-%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	$(BIN)/python -m compileall -q src
	touch $@

demo: $(VENV)/.ready-scipy
	$(BIN)/python examples/demo.py $(if $(MATRIX),"$$MATRIX")

test: $(VENV)/.ready-test
	$(BIN)/python -m pytest -q -n auto

test-plain: $(VENV)/.ready-test
	SPARSA_TEST_ALL=1 $(BIN)/python -m pytest -q -n auto tests/programs/test_plain_output.py

lint: $(VENV)/.ready-lint $(VENV)/.ready-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python
	$(BIN)/lint-imports

bench: $(VENV)/.ready-bench
	$(BIN)/python -m benchmarks $(ARGS)

bench-more: $(VENV)/.ready-bench
	for suite in latency tensors cliffs jobs files; do $(BIN)/python -m benchmarks.$$suite || exit; done

bench-plans: $(VENV)/.ready-bench
	$(BIN)/python -m benchmarks.plans $(ARGS)

bench-wide: $(VENV)/.ready-bench
	$(BIN)/python -m benchmarks.wide $(ARGS)

fuzz: $(VENV)/.ready-test
	SPARSA_CHECK=1 $(BIN)/python tests/fuzz.py $(ARGS)

fuzz-programs: $(VENV)/.ready-test
	SPARSA_CHECK=1 $(BIN)/python tests/fuzz_programs.py $(ARGS)

soak: $(VENV)/.ready-test
	$(BIN)/python tests/soak.py $(ARGS)
