PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: book test test-site test-models census lint results lab install

book: install
	$(BIN)/wordgeom build

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

test-site: install
	$(BIN)/pytest --numprocesses 2 -m browser tests/site/test_site.py

test-models: install
	$(BIN)/pytest -m hub_models

census: install
	HF_HUB_OFFLINE=1 OMP_NUM_THREADS=1 $(BIN)/python tests/census.py

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

results: install
	$(BIN)/python -c 'from wordgeom import cli; exit(cli.make_results())' $(CHAPTER)

lab: .venv/lab-installed
	$(BIN)/jupyter lab notebooks

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' || \
		{ echo "wordgeom needs Python 3.11 to 3.13: try make PYTHON=python3.12" >&2; exit 2; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) --editable '.[dev]'
	touch $@

.venv/lab-installed: .venv/installed
	$(INSTALL) --editable '.[lab]'
	touch $@
