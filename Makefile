PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
OLDEST = .venv-oldest
# Tests that need PyTorch or JAX are skipped unless they are named here.
EXTRA_PACKAGES ?=
PYTEST = OMP_NUM_THREADS=1 $(1)/bin/pytest -q -n auto $(PYTEST_ARGS)

.PHONY: demo test test-oldest test-install check docs dev

demo: $(VENV)/installed
	@$(BIN)/thalweg demo

test: $(VENV)/installed-test
	$(call PYTEST,$(VENV))

# The same tests on the lowest release of each dependency that pyproject.toml admits.
test-oldest: $(OLDEST)/installed
	$(call PYTEST,$(OLDEST))

test-install:
	$(PYTHON) tools/check_install.py

check: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: dev
	PATH="$(abspath $(BIN)):$$PATH" NO_MKDOCS_2_WARNING=1 mkdocs build --strict

dev: $(VENV)/installed-dev

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	@touch $@

$(VENV)/installed-test: $(VENV)/installed
	$(BIN)/pip install -q -e ".[test]" $(EXTRA_PACKAGES)
	@touch $@

$(VENV)/installed-dev: $(VENV)/installed-test
	$(BIN)/pip install -q -e ".[dev]"
	@touch $@

$(OLDEST)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(OLDEST)
	$(PYTHON) tools/floors.py > $(OLDEST)/floors.txt
	$(OLDEST)/bin/pip install -q -c $(OLDEST)/floors.txt -e ".[test]"
	@touch $@
