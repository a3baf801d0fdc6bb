PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
LOWEST ?= $(VENV)/lowest
GPU_CHECK ?= $(VENV)-gpu-check
# Compiling without a card needs JAX 0.12, and so Python 3.12 or 3.13.
GPU_CHECK_PYTHON ?= $(firstword $(foreach name,$(PYTHON) python3.13 python3.12,$(shell $(name) -c \
	'import sys; (3, 12) <= sys.version_info < (3, 14) and print(sys.executable)' 2>/dev/null)))
CUDA_THEN_CPU := cuda,cpu
HAS_GPU := $(wildcard /dev/nvidia[0-9]*)
INSTALL ?= $(BIN)/pip install
TESTS ?= -n 2 --dist worksteal

.PHONY: demo test test-lowest lint format bench gpu-check wheel-check

demo: $(VENV)/.test  ## Analyse the sample
	$(BIN)/python -m polyjax.run experiment=crystal_ae

test: $(VENV)/.test
	@echo "The tests take about a quarter of an hour on two cores."
	$(BIN)/python -m pytest $(TESTS)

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

bench: $(VENV)/.benchmark $(if $(HAS_GPU),$(VENV)/.cuda)  ## A card that JAX cannot use is an error
	$(if $(HAS_GPU),JAX_PLATFORMS=$(CUDA_THEN_CPU)) $(BIN)/python -m benchmarks run $(OPTIONS)

gpu-check: $(GPU_CHECK)/ready  ## Compile for an A100, without one, and check the budgets
	$(GPU_CHECK)/bin/python -m benchmarks.gpu_check $(OPTIONS)

wheel-check: $(VENV)/.test  ## The wheel must carry its configs, template and sample
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && \
	$(BIN)/pip install --quiet --no-deps --target "$$folder/site" . && \
	cd "$$folder" && export PYTHONPATH=site && \
	$(BIN)/python -m polyjax.run experiment=sequences count=2 output=with-report && \
	$(BIN)/python -m polyjax.run experiment=inspect output=results && \
	grep -q "$$(basename "$$folder")/site/polyjax/samples" results/summary.json

# The plugin without its dependencies: compiling needs none of CUDA's gigabytes of libraries.
$(GPU_CHECK)/ready: pyproject.toml constraints.txt
	@test -d $(GPU_CHECK) || test -n "$(GPU_CHECK_PYTHON)" || \
		{ echo "This needs Python 3.12 or 3.13: make gpu-check PYTHON=/path/to/it"; exit 1; }
	test -d $(GPU_CHECK) || $(GPU_CHECK_PYTHON) -m venv $(GPU_CHECK)
	$(GPU_CHECK)/bin/pip install --quiet --constraint constraints.txt --editable .
	jax=$$($(GPU_CHECK)/bin/python -c 'import jax; print(jax.__version__)') && \
	$(GPU_CHECK)/bin/pip install --quiet --no-deps \
		jax-cuda12-plugin==$$jax jax-cuda12-pjrt==$$jax nvidia-cuda-nvcc-cu12
	touch $@

# One stamp per extra.
$(VENV)/.%: pyproject.toml constraints.txt
	test -d $(VENV) || $(PYTHON) -m venv $(VENV)
	$(INSTALL) --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
