# The PGXS build proper. The current directory is the build directory.

repository := $(source_dir)/..
sources := $(sort $(wildcard $(source_dir)/src/*.c $(source_dir)/src/*/*.c))
version := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(source_dir)/sqldi.control)
manifests := $(repository)/sql/portable.manifest $(repository)/sql/native.manifest
script_parts := $(addprefix $(repository)/,$(shell sed 's/[[:space:]]*\x23.*//' $(manifests)))

EXTENSION = sqldi
MODULE_big = sqldi
OBJS = $(patsubst $(source_dir)/%.c,%.o,$(sources))
DATA_built = sqldi--$(version).sql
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

$(DATA_built): $(manifests) $(script_parts)
	printf '%s\n' '\echo Use "CREATE EXTENSION sqldi CASCADE" to load this file. \quit' > $@
	awk 'FNR == 1 { print "" } { print }' $(script_parts) < /dev/null >> $@

-include $(OBJS:.o=.d)
