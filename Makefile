# Each target sets up what it needs, in .venv/ and build/. See docs/development.md.

PYTHON ?= python3
VENV ?= .venv
PYTEST_ARGS ?=
BENCH_ARGS ?=

# The tests start hundreds of commands, and each would compile its modules again.
unexport PYTHONDONTWRITEBYTECODE

bin := $(VENV)/bin
pip_install := $(bin)/python -m pip install --quiet --disable-pip-version-check --use-pep517
conda_install := $(bin)/python -P training/sqldi/server/download.py
biome := build/biome/bin/biome
postgres_majors := 16 17 18
c_files := $(shell find extension/src extension/test extension/compat benchmarks -name '*.[ch]')
sanitized_tests := tests/scoring tests/prediction/test_native.py tests/recommendation \
	tests/perf/test_hooks.py tests/perf/test_ai_accounting.py
# Between them, these use every dependency.
quick_tests := tests/test_decoding.py tests/ingest tests/db2/test_command.py tests/db2/test_text.py \
	tests/training/test_bad_input.py tests/training/test_command.py tests/training/test_options.py \
	tests/training/test_without_gensim.py tests/server/test_server_commands.py \
	tests/server/test_worker_process.py tests/explore/test_answers.py tests/explore/test_display.py \
	tests/web/test_guard.py
# These depend most on the server's version.
version_tests := tests/perf tests/operations/test_clusters.py tests/server/test_install.py \
	tests/training/test_text.py
# 16 runs all of tests/scoring, and so all stand-ins for what 18 has.
scoring_on_17 := $(patsubst %,tests/scoring/test_%.py,binding cache native_rows ranked_scan scores)
# These test what surrounds the product, and are slow.
tooling_tests := tests/benchmarks tests/docker tests/server/test_wheel.py tests/web/test_browser.py
# BLAS's idle threads would spin on the cores of the other processes.
pytest_in_parallel = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(1)/pytest \
	--numprocesses=auto --maxprocesses=4 --dist=loadfile

.PHONY: help demo lint lint-python lint-web lint-c format clean
.PHONY: test test-neon test-spark test-sanitizers test-kernel-sanitizers soak
.PHONY: test-tooling test-dbt test-older-postgres test-lowest test-newest-python
.PHONY: bench-monitoring bench-views
.PHONY: bench-queries bench-cost bench-duplicates bench-load bench-quality

help:
	@echo 'make demo       load a year of flights, train a model and query it'
	@echo 'make test       run the tests against a real PostgreSQL'
	@echo 'make test-tooling  test the pages in Chromium, the wheel, Docker and the benchmarks'
	@echo 'make test-neon  run the kernels on emulated Arm and older x86 CPUs'
	@echo 'make test-spark run the Spark engine on a cluster of two executors'
	@echo 'make test-dbt   rebuild trained tables and views with dbt-postgres'
	@echo 'make test-pg17  run the tests against PostgreSQL 17; likewise test-pg16'
	@echo 'make test-older-postgres  run the tests that depend on the version, on 16 and 17'
	@echo 'make test-lowest  run a selection on Python 3.11 with the lowest declared versions'
	@echo 'make test-newest-python  run the demo and that selection on Python 3.14'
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
	@echo 'make format     format the Python, the C and the web pages'
	@echo 'make clean      remove build products'

demo: $(VENV)/.runtime-installed
	$(bin)/sqldi demo

test: $(VENV)/.dev-installed
	$(call pytest_in_parallel,$(bin)) $(tooling_tests:%=--ignore=%) $(PYTEST_ARGS)

test-tooling: $(VENV)/.dev-installed
	$(call pytest_in_parallel,$(bin)) $(or $(PYTEST_ARGS),$(tooling_tests))

test-neon: $(VENV)/.dev-installed
	$(bin)/pytest -m emulated tests/kernels

test-spark: $(VENV)/.dev-installed $(VENV)/.spark-installed
	$(bin)/pytest -m spark tests/spark $(PYTEST_ARGS)

test-dbt: $(VENV)/.dev-installed build/dbt/.installed
	$(bin)/pytest -m dbt tests/manual/test_dbt.py $(PYTEST_ARGS)

test-pg%:
	SQLDI_TEST_POSTGRES=$* $(MAKE) test

test-older-postgres:
	$(MAKE) test-pg16 PYTEST_ARGS='$(version_tests) tests/scoring'; status=$$?; \
		$(MAKE) test-pg17 PYTEST_ARGS='$(version_tests) $(scoring_on_17)' && exit $$status

test-lowest: build/python-3.11/.installed $(VENV)/.dev-installed
	$(bin)/uv venv --quiet --clear --python build/python-3.11/bin/python build/lowest
	$(bin)/uv pip install --quiet --python build/lowest --resolution lowest-direct --editable '.[dev]'
	$(call pytest_in_parallel,build/lowest/bin) --disable-warnings $(or $(PYTEST_ARGS),$(quick_tests))

# The demo gets a home of its own, which is removed even if the demo fails.
test-newest-python: build/python-3.14/.installed $(VENV)/.dev-installed
	unset SQLDI_DSN PGHOST PGSERVICE PGDATABASE && \
		export SQLDI_HOME=$$(mktemp -d) && chmod 755 "$$SQLDI_HOME" && \
		trap 'build/newest/bin/sqldi server stop; rm -rf "$$SQLDI_HOME"' EXIT && \
		$(MAKE) demo VENV=build/newest PYTHON=build/python-3.14/bin/python
	$(bin)/uv pip install --quiet --python build/newest --editable '.[dev]'
	$(call pytest_in_parallel,build/newest/bin) $(or $(PYTEST_ARGS),$(quick_tests))

test-kernel-sanitizers: $(VENV)/.dev-installed
	$(bin)/pytest -m sanitized tests/kernels

test-sanitizers: test-kernel-sanitizers
	PYTHONPATH=tests $(bin)/pytest -p sanitized_servers $(or $(PYTEST_ARGS),$(sanitized_tests))

soak: $(VENV)/.runtime-installed
	$(bin)/python -m benchmarks.soak $(BENCH_ARGS)

bench-queries: $(VENV)/.bench-installed
	$(bin)/python -m benchmarks.queries $(BENCH_ARGS)

bench-load: $(VENV)/.runtime-installed
	$(bin)/python -m benchmarks.loading $(BENCH_ARGS)

bench-duplicates: $(VENV)/.bench-installed
	$(bin)/python -m benchmarks.duplicates $(BENCH_ARGS)

bench-monitoring: $(VENV)/.runtime-installed
	$(bin)/python -m benchmarks.monitoring $(BENCH_ARGS)

bench-views: $(VENV)/.runtime-installed
	$(bin)/python -m benchmarks.views $(BENCH_ARGS)

bench-cost: $(VENV)/.spark-installed
	$(bin)/python -m benchmarks.cost $(BENCH_ARGS)

bench-quality: $(VENV)/.bench-quality-installed
	$(bin)/python -m benchmarks.quality $(BENCH_ARGS)

lint: lint-python lint-web lint-c

lint-python: $(VENV)/.dev-installed
	$(bin)/ruff check .
	$(bin)/ruff format --check .
	$(bin)/mypy

lint-web: build/biome/.installed
	$(biome) ci --error-on-warnings

lint-c: $(VENV)/.dev-installed $(postgres_majors:%=compile-strictly-%)
	@echo clang-format --dry-run
	@$(bin)/clang-format --dry-run --Werror $(c_files)

compile-strictly-%: build/postgres-%/.installed
	@mkdir -p build/lint-$*
	$(MAKE) --silent -C build/lint-$* -f ../../extension/Makefile WERROR=1 \
		PG_CONFIG=../postgres-$*/bin/pg_config

format: $(VENV)/.dev-installed build/biome/.installed
	$(biome) check --write
	$(bin)/ruff check --select I --fix .
	$(bin)/ruff format .
	@$(bin)/clang-format -i $(c_files)

clean:
	rm -rf build dist extension/build

.PRECIOUS: build/postgres-%/.installed
build/postgres-%/.installed: | $(VENV)/.dev-installed
	rm -rf $(@D)
	$(conda_install) '$(CURDIR)/$(@D)' 'postgresql $*.*' pgvector
	@touch $@

.PRECIOUS: build/python-%/.installed
build/python-%/.installed: | $(VENV)/.dev-installed
	rm -rf $(@D)
	$(conda_install) '$(CURDIR)/$(@D)' 'python $*.*' python-gil
	@touch $@

build/biome/.installed: | $(VENV)/.dev-installed
	rm -rf $(@D)
	$(conda_install) '$(CURDIR)/$(@D)' 'biome 2.4.*'
	@touch $@

# dbt pins its own dependencies. A newer dbt-core can need a download from outside the package index.
build/dbt/.installed: build/python-3.11/.installed | $(VENV)/.dev-installed
	$(bin)/uv venv --quiet --clear --python build/python-3.11/bin/python $(@D)
	$(bin)/uv pip install --quiet --compile-bytecode --python $(@D) \
		'dbt-core>=1.10,<1.11' 'dbt-postgres>=1.9,<2'
	@touch $@

$(bin)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo 'sqldi needs Python 3.11 or later. Name one: make PYTHON=python3.12 ...' >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime-installed: pyproject.toml | $(bin)/pip
	$(pip_install) --editable .
	@touch $@

$(VENV)/.bench-installed: pyproject.toml | $(bin)/pip
	$(pip_install) --editable '.[bench]'
	@touch $@ $(VENV)/.runtime-installed

$(VENV)/.bench-quality-installed: pyproject.toml | $(bin)/pip
	$(pip_install) --editable '.[bench-quality]'
	@touch $@ $(VENV)/.runtime-installed

$(VENV)/.spark-installed: pyproject.toml | $(bin)/pip
	$(pip_install) --editable '.[spark]'
	@touch $@ $(VENV)/.runtime-installed

$(VENV)/.dev-installed: pyproject.toml | $(bin)/pip
	$(pip_install) --editable '.[dev]'
	@touch $@ $(VENV)/.runtime-installed
