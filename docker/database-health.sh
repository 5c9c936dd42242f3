#!/bin/sh
# Healthy once the extension answers. The server that runs init.sql has no address, and does not count.
set -eu

ready=$(PGDATABASE="$POSTGRES_DB" psql --no-psqlrc --no-password --username=postgres -Atc \
    "SELECT sqldi.schema_version() > 0 AND current_setting('listen_addresses') <> ''")
test "$ready" = t
