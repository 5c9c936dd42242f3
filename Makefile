# Each target sets up what it needs, in .venv/ and build/. See docs/development.md.

PYTHON ?= python3
PYTEST_ARGS ?=
BENCH_ARGS ?=

bin := .venv/bin
pip_install := $(bin)/python -m pip install --quiet --disable-pip-version-check --use-pep517
postgres_majors := 16 17 18
c_files := $(shell find extension/src extension/test extension/compat benchmarks -name '*.[ch]')
sanitized_tests := tests/scoring tests/perf/test_hooks.py tests/perf/test_ai_accounting.py

.PHONY: help demo lint lint-python lint-c format clean
.PHONY: test test-neon test-spark test-sanitizers test-kernel-sanitizers soak
.PHONY: bench-monitoring bench-views
.PHONY: bench-queries bench-cost bench-duplicates bench-load bench-quality

help:
	@echo 'make demo       load a year of flights, train a model and query it'
	@echo 'make test       run the tests against a real PostgreSQL'
	@echo 'make test-neon  run the kernels on emulated Arm and older x86 CPUs'
	@echo 'make test-spark run the Spark engine on a cluster of two executors'
	@echo 'make test-pg17  run the tests against PostgreSQL 17; likewise test-pg16'
	@echo 'make test-sanitizers  run the kernels and the extension under ASan and UBSan'
	@echo 'make soak       check every score of minutes of queries, during retrains'
	@echo 'make bench-queries  time the scoring queries against their baselines'
	@echo 'make bench-cost     measure the time and memory of training'
	@echo 'make bench-load     time sqldi load beside plain COPY'
	@echo 'make bench-duplicates  time the search for close pairs'
	@echo 'make bench-monitoring  measure what the hooks and the history cost pgbench'
	@echo 'make bench-views    time the performance views among 5,000 tables'
	@echo 'make bench-quality  score the answers against rival methods'
	@echo 'make lint       check style, types and compiler warnings'
	@echo 'make format     format the Python and the C'
	@echo 'make clean      remove build products'

demo: .venv/.runtime-installed
	$(bin)/sqldi demo

test: .venv/.dev-installed
	$(bin)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile $(PYTEST_ARGS)

test-neon: .venv/.dev-installed
	$(bin)/pytest -m emulated tests/kernels

test-spark: .venv/.dev-installed .venv/.spark-installed
	$(bin)/pytest -m spark tests/spark $(PYTEST_ARGS)

test-pg%:
	SQLDI_TEST_POSTGRES=$* $(MAKE) test

test-kernel-sanitizers: .venv/.dev-installed
	$(bin)/pytest -m sanitized tests/kernels

test-sanitizers: test-kernel-sanitizers
	PYTHONPATH=tests $(bin)/pytest -p sanitized_servers $(or $(PYTEST_ARGS),$(sanitized_tests))

soak: .venv/.runtime-installed
	$(bin)/python -m benchmarks.soak $(BENCH_ARGS)

bench-queries: .venv/.bench-installed
	$(bin)/python -m benchmarks.queries $(BENCH_ARGS)

bench-load: .venv/.runtime-installed
	$(bin)/python -m benchmarks.loading $(BENCH_ARGS)

bench-duplicates: .venv/.bench-installed
	$(bin)/python -m benchmarks.duplicates $(BENCH_ARGS)

bench-monitoring: .venv/.runtime-installed
	$(bin)/python -m benchmarks.monitoring $(BENCH_ARGS)

bench-views: .venv/.runtime-installed
	$(bin)/python -m benchmarks.views $(BENCH_ARGS)

bench-cost: .venv/.spark-installed
	$(bin)/python -m benchmarks.cost $(BENCH_ARGS)

bench-quality: .venv/.bench-quality-installed
	$(bin)/python -m benchmarks.quality $(BENCH_ARGS)

lint: lint-python lint-c

lint-python: .venv/.dev-installed
	$(bin)/ruff check .
	$(bin)/ruff format --check .
	$(bin)/mypy

lint-c: .venv/.dev-installed $(postgres_majors:%=compile-strictly-%)
	@echo clang-format --dry-run
	@$(bin)/clang-format --dry-run --Werror $(c_files)

compile-strictly-%: build/postgres-%/.installed
	@mkdir -p build/lint-$*
	$(MAKE) --silent -C build/lint-$* -f ../../extension/Makefile WERROR=1 \
		PG_CONFIG=../postgres-$*/bin/pg_config

format: .venv/.dev-installed
	$(bin)/ruff check --select I --fix .
	$(bin)/ruff format .
	@$(bin)/clang-format -i $(c_files)

clean:
	rm -rf build dist extension/build

.PRECIOUS: build/postgres-%/.installed
build/postgres-%/.installed: | .venv/.dev-installed
	rm -rf $(@D)
	$(bin)/python -P training/sqldi/server/download.py '$(CURDIR)/$(@D)' $*
	@touch $@

$(bin)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo 'sqldi needs Python 3.11 or later. Name one: make PYTHON=python3.12 ...' >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.runtime-installed: pyproject.toml | $(bin)/pip
	$(pip_install) --editable .
	@touch $@

.venv/.bench-installed: pyproject.toml | $(bin)/pip
	$(pip_install) --editable '.[bench]'
	@touch $@ .venv/.runtime-installed

.venv/.bench-quality-installed: pyproject.toml | $(bin)/pip
	$(pip_install) --editable '.[bench-quality]'
	@touch $@ .venv/.runtime-installed

.venv/.spark-installed: pyproject.toml | $(bin)/pip
	$(pip_install) --editable '.[spark]'
	@touch $@ .venv/.runtime-installed

.venv/.dev-installed: pyproject.toml | $(bin)/pip
	$(pip_install) --editable '.[dev]'
	@touch $@ .venv/.runtime-installed
