PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
SERVERS := redis-server $(foreach name,redis valkey,$(CURDIR)/.venv/servers/$(name)/bin/$(name)-server)
LITELLM := 1.108.0 1.115.1
LITELLM_TESTS := $(LITELLM:%=test-litellm-%)
# These tests do not depend on LiteLLM's release, so `make test` runs them and `make test-litellm` does not.
WITHOUT_LITELLM := answers apply_version assignment capture_sync conversation_sync deferred \
    long_calls outbox route_cache sessions
WITH_LITELLM := $(filter-out $(WITHOUT_LITELLM:%=tests/gateway/test_%.py),$(wildcard tests/gateway/test_*.py))

# uv compiles no bytecode. If Python may not cache it either, each start of LiteLLM takes twice as long.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-litellm $(LITELLM_TESTS) test-slow test-stores bytecode chaos real-model lint bench constraints

demo: .venv/.gateway
	$(BIN)/litecanary demo

# Beside test-litellm, it does not run that target's tests on a third release.
test: .venv/.dev
	$(BIN)/pytest --numprocesses 3 --dist loadgroup -ra $(if $(filter test-litellm,$(MAKECMDGOALS)),$(WITH_LITELLM:%=--ignore=%))

# The gateway's tests on the oldest supported LiteLLM and on the newest. With -j2 they run side by side.
test-litellm: $(LITELLM_TESTS)

$(LITELLM_TESTS): test-litellm-%: .venv/litellm/%/.dev
	$(<D)/bin/pytest -q -ra -p no:cacheprovider $(WITH_LITELLM)

# Or, in a new environment, each of the tests' processes compiles the same modules.
bytecode: .venv/.dev
	$(BIN)/pytest --collect-only -q | tail -n 1

test-slow: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -ra -m slow

chaos: .venv/.dev
	$(BIN)/pytest -s -m slow tests/system/faults

# Needs micromamba, for Redis 8 and Valkey.
test-stores: .venv/.dev .venv/servers/redis .venv/servers/valkey
	set -e; for server in $(SERVERS); do \
	    export LITECANARY_TEST_SERVER=$$server; \
	    for layout in single cluster sentinel; do \
	        LITECANARY_TEST_LAYOUT=$$layout $(BIN)/pytest -q tests/core/store tests/controller -k 'not fakeredis and not test_urls and not test_metrics and not test_page and not test_webhooks'; \
	    done; \
	    $(BIN)/pytest -q -m '' tests/system/topologies tests/core/store/test_urls.py; \
	done

# Needs llama-server or micromamba, and downloads a model.
real-model: .venv/.dev
	$(INSTALL) --editable '.[gateway,real-model]'
	$(BIN)/python -m benchmarks.real_model

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/python -m benchmarks

# Pins what is installed now. Run it after upgrading and testing.
constraints: .venv/.dev
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.gateway: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[gateway]'
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) uv
	$(BIN)/uv pip install --quiet --python .venv --constraint constraints.txt --editable '.[gateway,dev]'
	touch $@ .venv/.gateway

.venv/litellm/%/.dev: tests/litellm-overrides.txt .venv/.dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) --override $< 'litellm==$*' --editable '.[gateway,dev]'
	touch $@

.venv/servers/%:
	micromamba create --quiet --yes --prefix $@ --channel conda-forge $*-server
