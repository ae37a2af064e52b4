PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: book test test-slow test-floors test-site test-models census gpu-check gpu-wheels lint results lab install

book: install
	$(BIN)/wordgeom build

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

test-slow: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal -m slow

# Colab's versions go in front of those in .venv.
FLOORS := ipykernel==6.17.1 ipython==7.34.0 pandas==2.2.2 pytz backcall decorator pickleshare
test-floors: install
	rm -rf _build/floors
	$(BIN)/python -m pip install --quiet --no-deps --target _build/floors/site-packages $(FLOORS) tzdata
	PYTHONPATH="$(CURDIR)/_build/floors/site-packages" OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 \
		-m 'not browser' tests/test_results.py tests/test_plot.py tests/site/test_runner.py \
		tests/geometry/test_any_vectors.py tests/models/test_embed.py tests/static/test_vectors.py \
		tests/text/test_spellings.py tests/book/test_own_experiments.py

test-site: install
	$(BIN)/pytest --numprocesses 2 -m browser \
		$(addprefix tests/site/test_,site.py search.py from_disk.py widgets.py firefox.py)

test-models: install
	$(BIN)/pytest -m hub_models

# It runs in $(PYTHON) as that is, with any wheels that `make gpu-wheels` left.
gpu-check:
	rm -rf _build/gpu-packages
	$(if $(wildcard .wheels/*.whl),$(PYTHON) -m pip install --quiet --no-index --no-deps \
		--no-compile --target _build/gpu-packages .wheels/*.whl)
	PYTHONPATH="$(CURDIR)/lib:$(CURDIR)/_build/gpu-packages$${PYTHONPATH:+:$$PYTHONPATH}" \
		HF_HUB_OFFLINE=1 $(PYTHON) -m benchmarks.gpu_check $(FLAGS)

# What the check needs and a machine set up for PyTorch usually lacks, for Linux on x86-64.
GPU_PYTHON_VERSION ?= 3.12
gpu-wheels:
	rm -rf .wheels
	$(PYTHON) -m pip download --quiet --constraint constraints.txt --dest .wheels --no-deps \
		--only-binary :all: --python-version $(GPU_PYTHON_VERSION) \
		$(foreach glibc,2_17 2_24 2_28 2_34,--platform manylinux_$(glibc)_x86_64) \
		gensim lazy-loader platformdirs sentencex smart_open unicode-segmentation-rs wrapt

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
