# A version or an interpreter. ONNX Runtime has no build for Python 3.15 yet, so the default is 3.14.
PYTHON ?= $(shell cat .python-version)
BIN := .venv/bin
# uv, because it can leave out and repair the upstream packages that pyproject.toml names.
UV := .uv/bin/uv
INSTALL := $(UV) pip install --python $(BIN)/python --compile-bytecode
PYTEST := $(BIN)/pytest --numprocesses 2 --dist worksteal

.PHONY: install install-predict demo lint test pytest test-fast test-other-tools

install: .venv/installed

# Any Python can install uv, and uv then finds or downloads the one that we need.
$(UV):
	cd / && python3 -m venv "$(CURDIR)/.uv"
	.uv/bin/python -m pip install --quiet "uv>=0.14"

$(BIN)/python: | $(UV)
	$(UV) venv --quiet --seed --python $(PYTHON) .venv

# TORCH=cpu or TORCH=cu126 takes that build of PyTorch, from PyTorch's own index. Later calls keep the choice.
# Another choice reinstalls every package, since NVIDIA's libraries for two versions of CUDA share their file names.
INSTALLED_TORCH := $(shell cat .venv/installed 2>/dev/null)
TORCH ?= $(INSTALLED_TORCH)
ifneq ($(TORCH),$(INSTALLED_TORCH))
.PHONY: .venv/installed
REINSTALL := --reinstall
endif

# requirements/xtcocotools.txt says why that package has a command of its own.
.venv/installed: pyproject.toml setup.py $(wildcard requirements/*.txt) | $(UV) $(BIN)/python
	$(INSTALL) $(REINSTALL) $(if $(TORCH),--torch-backend $(TORCH)) --editable . --group dev \
		--excludes requirements/xtcocotools.txt
	$(INSTALL) --no-deps --python-version 3.11 --python-platform linux --requirements requirements/xtcocotools.txt
	echo $(TORCH) > $@

install-predict: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --requirement requirements/predict.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .

demo: install
	$(BIN)/mmgp demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# mypy uses only one core, so the tests start beside it.
test: install
	$(MAKE) --no-print-directory --jobs 2 --keep-going lint pytest

pytest: install
	$(PYTEST)

test-fast: install
	$(PYTEST) -m "not slow"

# These tools need older versions of NumPy and OpenCV than we do, so they get an environment of their own.
test-other-tools: install
	$(UV) venv --quiet --allow-existing --python $(BIN)/python .venv/other-tools
	$(UV) pip install --quiet --python .venv/other-tools datumaro movement pandas supervision
	MMGP_OTHER_PYTHON="$(CURDIR)/.venv/other-tools/bin/python" $(BIN)/pytest tests/test_other_tools.py
