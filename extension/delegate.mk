# Hands each goal to an out-of-tree build, so that builds for different servers never mix.

installation_id = $(firstword $(shell $(PG_CONFIG) --version --pkglibdir | cksum))
build_dir = build/pg$(postgres_major)-$(installation_id)
absolute_pg_config = $(if $(findstring /,$(PG_CONFIG)),$(abspath $(PG_CONFIG)),$(PG_CONFIG))

.PHONY: all install uninstall clean

all install uninstall:
	@mkdir -p $(build_dir)
	@$(MAKE) -C $(build_dir) -f ../../Makefile PG_CONFIG=$(absolute_pg_config) $@

# Keeps `make -j all install` from running two builds in one directory.
install: all

clean:
	rm -rf build
