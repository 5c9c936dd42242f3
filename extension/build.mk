# The PGXS build proper. The current directory is the build directory.

repository := $(source_dir)/..
sources := $(sort $(wildcard $(source_dir)/src/*.c $(source_dir)/src/*/*.c))
version := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(source_dir)/sqldi.control)
releases := $(shell ls $(repository)/sql/steps | sort -t. -k1,1n -k2,2n -k3,3n)
earlier_releases := $(filter-out $(version),$(releases))
sqldi_manifests := $(repository)/sql/portable.manifest $(repository)/sql/native.manifest
sqldi_perf_manifests := $(repository)/sql/perf.manifest $(repository)/sql/perf_extension.manifest

EXTENSION = sqldi sqldi_perf
# SCRIPTS_ONLY=1 leaves out the library, for a caller that has it already.
ifndef SCRIPTS_ONLY
MODULE_big = sqldi
OBJS = $(patsubst $(source_dir)/%.c,%.o,$(sources))
endif
# A script for a new database, and one that leads here directly from each earlier release.
DATA_built = $(foreach name,$(EXTENSION), \
	$(name)--$(version).sql $(earlier_releases:%=$(name)--%--$(version).sql))
VPATH = $(source_dir)
PG_CPPFLAGS = -I$(source_dir)/src -idirafter $(source_dir)/compat
SHLIB_LINK = -lm

# Bitcode would need the very clang that built the server, and the JIT gains nothing from it.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error $(PGXS) is missing. Install the server development files of PostgreSQL $(postgres_major))
endif
include $(PGXS)

# A packaged server names the compiler of its build machine, and flags that ours may not know.
ifeq ($(shell command -v $(firstword $(CC))),)
CC = cc
endif
unwanted_flags := -Wdeclaration-after-statement -Wmissing-variable-declarations
override CFLAGS := $(filter-out $(unwanted_flags),$(CFLAGS))

# WERROR=1 is for lint. PostgreSQL's own headers do not pass -Wextra, hence -isystem.
ifdef WERROR
override CPPFLAGS += -isystem $(includedir_server) -isystem $(includedir_internal)
override CFLAGS += -Wall -Wextra -Wno-unused-parameter -Werror
endif

$(OBJS): %.o: $(source_dir)/%.c $(source_dir)/build.mk
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -MMD -MP -c -o $@ $<

# A script is named EXTENSION--VERSION.sql or EXTENSION--FROM--VERSION.sql. The second kind leaves
# out the steps up to FROM. training/sqldi/install/scripts.py does the same for the portable edition.
script_extension = $(firstword $(subst --, ,$@))
script_start = $(filter $(earlier_releases),$(subst --, ,$@))
steps_taken = $(if $(script_start),$(shell printf '%s\n' $(releases) | sed '/^$(script_start)$$/q'))
listed_files = $(shell sed 's/[[:space:]]*\x23.*//' $($(script_extension)_manifests))
script_files = sql/setup/begin.sql $(filter-out $(foreach step,$(steps_taken),sql/steps/$(step)/%),$(listed_files)) \
	sql/setup/finish.sql
script_command = $(if $(script_start),ALTER EXTENSION $(script_extension) UPDATE,CREATE EXTENSION $(script_extension) CASCADE)

$(DATA_built): $(wildcard $(addprefix $(repository)/,sql/*.manifest sql/*/*.sql sql/*/*/*.sql udfs/*.sql))
	printf '%s\n' '\echo Use "$(script_command)" to load this file. \quit' > $@
	awk 'FNR == 1 { print "" } { print }' $(addprefix $(repository)/,$(script_files)) >> $@

-include $(OBJS:.o=.d)
