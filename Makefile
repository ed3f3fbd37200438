PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo lint test

install: .venv/installed

# uv, because it can leave out and repair the upstream packages that pyproject.toml names.
.venv/installed: pyproject.toml setup.py
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "uv>=0.10"
	$(BIN)/uv pip install --python $(BIN)/python --compile-bytecode --editable ".[openvino]" --group dev
	touch $@

demo: install
	$(BIN)/mmgp demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile
