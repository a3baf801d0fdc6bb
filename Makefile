PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

.PHONY: demo test test-all lint format benchmark wheel-check

demo: $(VENV)/.test  ## Analyse the sample
	$(BIN)/python -m polyjax.run experiment=crystal_ae

test: $(VENV)/.test
	$(BIN)/python -m pytest -n 2 --dist loadfile -m "not slow"

test-all: $(VENV)/.test
	$(BIN)/python -m pytest -n 2 --dist loadfile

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
