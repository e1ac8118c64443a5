PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
OLDEST = .venv-oldest
NEWEST = .venv-newest
NEWEST_PYTHON ?= python3.15
# Tests that need PyTorch or JAX are skipped unless they are named here.
EXTRA_PACKAGES ?=
PYTEST = OMP_NUM_THREADS=1 $(1)/bin/pytest -q -n auto $(PYTEST_ARGS)

.PHONY: demo test test-oldest test-newest test-install check docs dev

demo: $(VENV)/installed
	@$(BIN)/thalweg demo

test: $(VENV)/installed-test
	$(call PYTEST,$(VENV))

# The same tests on the lowest release of each dependency that pyproject.toml admits.
test-oldest: $(OLDEST)/installed
	$(call PYTEST,$(OLDEST))

# The same tests on the newest Python, or on any interpreter that NEWEST_PYTHON names.
test-newest: $(NEWEST)/installed
	$(call PYTEST,$(NEWEST))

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

$(NEWEST)/installed: pyproject.toml
	@command -v $(NEWEST_PYTHON) > /dev/null || { echo "$(NEWEST_PYTHON) is not installed." \
		"Get it from python.org, uv or conda-forge, and give its path as NEWEST_PYTHON."; exit 1; }
	$(NEWEST_PYTHON) -m venv --clear $(NEWEST)
	$(NEWEST)/bin/pip install -q -e ".[test]" $(EXTRA_PACKAGES)
	@touch $@
