#!/bin/sh
# Healthy once the extension answers and is up to date. The servers that run init.sql and an upgrade
# have no address, and do not count.
set -eu

ready=$(PGDATABASE="$POSTGRES_DB" psql --no-psqlrc --no-password --username=postgres -Atc \
    "SELECT sqldi.schema_version()::text = current_setting('sqldi.library_version', true)
        AND current_setting('listen_addresses') <> ''")
test "$ready" = t
