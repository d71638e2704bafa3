PYTHON ?= $(shell command -v python3.11 || echo python3)
BIN := .venv/bin
TOOLS := $(or $(SSPC_TOOLS),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sspc-deployment-tools)
PYTEST := $(BIN)/pytest $(PYTEST_ARGS)
# A file's tests stay in one process, since they may share a cluster or a server.
IN_PARALLEL := --numprocesses 2 --dist loadfile
# Older versions of pyspark to run tests/engine on. 4.0 and 4.1 can be named too.
SPARKS ?= 3.5

.PHONY: demo test test-all test-sparks tools lint setup

demo: .venv/installed
	$(BIN)/sspc demo --master 'local[*]'

test: .venv/installed-dev
	$(PYTEST) $(IN_PARALLEL) -m 'not slow and not deployment'

test-all: .venv/installed-dev tools
	$(PYTEST) $(IN_PARALLEL)
	$(MAKE) --jobs 2 --output-sync test-sparks

test-sparks: test-connect $(SPARKS:%=test-pyspark-%)

test-connect: .venv/installed-dev
	SSPC_TEST_CONNECT=1 $(PYTEST) tests/engine

test-pyspark-%: .venv/installed-dev $(TOOLS)/pyspark-%
	PYTHONPATH=$(TOOLS)/pyspark-$* $(PYTEST) tests/engine

.PRECIOUS: $(TOOLS)/pyspark-%
$(TOOLS)/pyspark-%: | .venv/installed-dev
	$(BIN)/pip install --quiet --no-compile --no-warn-conflicts --target $@ 'pyspark==$*.*'

tools:
	bash .ci/install-deployment-tools

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

setup: .venv/installed-dev

.venv/installed: setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -c 'from sspc_spark.engine.java import has_java; exit(not has_java())' \
		|| $(BIN)/pip install --quiet --editable '.[java]'
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
