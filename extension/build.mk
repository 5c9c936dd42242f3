# The PGXS build proper. The current directory is the build directory.

repository := $(source_dir)/..
sources := $(sort $(wildcard $(source_dir)/src/*.c $(source_dir)/src/*/*.c))
version_of = $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(source_dir)/$(1).control)
parts_of = $(addprefix $(repository)/,$(shell sed 's/[[:space:]]*\x23.*//' $(1)))
core_script := sqldi--$(call version_of,sqldi).sql
core_manifests := $(repository)/sql/portable.manifest $(repository)/sql/native.manifest
perf_script := sqldi_perf--$(call version_of,sqldi_perf).sql
perf_manifests := $(repository)/sql/perf.manifest $(repository)/sql/perf_extension.manifest

EXTENSION = sqldi sqldi_perf
# SCRIPTS_ONLY=1 leaves out the library, for a caller that has it already.
ifndef SCRIPTS_ONLY
MODULE_big = sqldi
OBJS = $(patsubst $(source_dir)/%.c,%.o,$(sources))
endif
DATA_built = $(core_script) $(perf_script)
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

$(core_script): $(core_manifests) $(call parts_of,$(core_manifests))
$(perf_script): $(perf_manifests) $(call parts_of,$(perf_manifests))
$(DATA_built):
	printf '%s\n' '\echo Use "CREATE EXTENSION $(firstword $(subst --, ,$@)) CASCADE" to load this file. \quit' > $@
	awk 'FNR == 1 { print "" } { print }' $(filter %.sql,$^) < /dev/null >> $@

-include $(OBJS:.o=.d)
