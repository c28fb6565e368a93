PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lowest cluster crash bench docs

demo: .venv/installed  ## Simulate both sources and run the whole graph, offline
	GRID_OFFLINE=1 $(BIN)/grid-pipeline demo --lake demo_lake

test: .venv/installed-dev  ## Run every check. It ends with what was skipped, and why
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n auto --dist worksteal $(TESTS)

# KEEP=torch leaves that package at its usual version. TESTS narrows what is run.
lowest:  ## Run the tests on the lowest versions that pyproject.toml allows
	$(PYTHON) -m venv --clear .venv-lowest
	grep -oE '"[a-z][a-z0-9-]*(\[[a-z]+\])?>=[0-9.]+' pyproject.toml \
		| sed -E 's/"//; s/\[.*\]//; s/>=/==/' | grep -v -e '^setuptools=' -e '^$(KEEP)=' \
		> .venv-lowest/floors.txt
	grep '^$(KEEP)=' constraints.txt >> .venv-lowest/floors.txt || true
	.venv-lowest/bin/python -m pip install --quiet --no-compile \
		--constraint .venv-lowest/floors.txt --editable '.[dev,cluster]'
	.venv-lowest/bin/pytest $(TESTS)

cluster: .venv/installed-dev  ## Backfill on Celery, with Redis, Postgres and two workers on loopback
	$(BIN)/python -m benchmarks.cluster

crash: .venv/installed-dev  ## Kill runs at 100 random moments
	GRID_KILLS=100 $(BIN)/pytest grid_pipeline_tests/orchestration/test_crashes.py

bench: .venv/installed  ## Time the pipeline beside what one would run instead
	$(BIN)/python -m benchmarks.run $(ROWS)

docs: .venv/installed  ## Write the table and settings references from the schemas
	$(BIN)/python docs/reference.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev,cluster]'
	touch $@ .venv/installed
