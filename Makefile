PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
LOWEST ?= $(VENV)/lowest
TESTS ?= -n 2 --dist loadfile -m "not slow"

.PHONY: demo test test-all test-lowest lint format benchmark wheel-check

demo: $(VENV)/.test  ## Analyse the sample
	$(BIN)/python -m polyjax.run experiment=crystal_ae

test: $(VENV)/.test
	$(BIN)/python -m pytest -n 2 --dist loadfile -m "not slow"

test-all: $(VENV)/.test
	$(BIN)/python -m pytest -n 2 --dist loadfile

test-lowest:  ## The lowest versions that pyproject.toml allows; give it the lowest PYTHON too
	test -d $(LOWEST) || $(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST)/bin/python --upgrade \
		--resolution lowest-direct --requirements pyproject.toml --extra test
	PYTHONPATH=$(CURDIR) $(LOWEST)/bin/python -m pytest $(TESTS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.lint
	$(BIN)/ruff check --fix --select I .
	$(BIN)/ruff format .

benchmark: $(VENV)/.benchmark
	$(BIN)/python -m benchmarks run benchmarks/results/$$(date +%Y%m%d-%H%M).json

wheel-check: $(VENV)/.test  ## The wheel must carry its configs, template and sample
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && \
	$(BIN)/pip install --quiet --no-deps --target "$$folder/site" . && \
	cd "$$folder" && export PYTHONPATH=site && \
	$(BIN)/python -m polyjax.run experiment=sequences count=2 output=with-report && \
	$(BIN)/python -m polyjax.run experiment=inspect output=results && \
	grep -q "$$(basename "$$folder")/site/polyjax/samples" results/summary.json

# One stamp per extra.
$(VENV)/.%: pyproject.toml constraints.txt
	test -d $(VENV) || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
