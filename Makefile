# Each target creates the virtual environment that it needs.
PYTHON ?= python3

.PHONY: demo test lint

demo: .venv/installed
	.venv/bin/stablegraph demo

test: .venv-test/installed
	.venv-test/bin/pytest --numprocesses 2 --dist loadfile

lint: .venv-test/linters
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable .
	touch $@

.venv-test/installed: pyproject.toml
	$(PYTHON) -m venv .venv-test
	.venv-test/bin/pip install --quiet --editable ".[test]"
	touch $@

# mypy reads torch's own types. Naming its release keeps pip from fetching the newest GPU build.
.venv-test/linters: .venv-test/installed
	.venv-test/bin/pip install --quiet torch==2.13.0 --editable ".[lint]"
	touch $@
