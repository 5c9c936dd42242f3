# make [install | uninstall | clean] [PG_CONFIG=/path/to/pg_config]
#
# Run from this directory, it builds in build/, in a subdirectory per PostgreSQL installation.
# Run as `make -f path/to/this/Makefile`, it builds in the current directory and writes nothing here.

PG_CONFIG ?= pg_config
source_dir := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))

ifneq ($(MAKECMDGOALS),clean)
postgres_version := $(shell $(PG_CONFIG) --version 2>/dev/null)
postgres_major := $(shell echo '$(postgres_version)' | sed 's/^PostgreSQL \([0-9]*\).*/\1/')
ifeq ($(postgres_version),)
$(error Cannot run $(PG_CONFIG). Set PG_CONFIG to the pg_config of PostgreSQL 16, 17 or 18)
else ifeq ($(filter 16 17 18,$(postgres_major)),)
$(error sqldi needs PostgreSQL 16, 17 or 18, but $(PG_CONFIG) belongs to $(postgres_version). \
	Set PG_CONFIG to the right pg_config)
endif
endif

ifeq ($(realpath $(source_dir)),$(realpath .))
include delegate.mk
else
include $(source_dir)/build.mk
endif
