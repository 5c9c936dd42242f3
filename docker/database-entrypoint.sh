#!/bin/bash
# Upgrades the data of an earlier release, and then hands over to the image's own entry point.
set -euo pipefail

if [[ ${1:-} == -* ]]; then
    set -- postgres "$@"
fi

# A standby gets the upgrade from its primary.
if [[ ${1:-} == postgres && -s $PGDATA/PG_VERSION && ! -e $PGDATA/standby.signal ]]; then
    as_server=()
    if ((EUID == 0)); then
        as_server=(gosu postgres)
    fi
    # The server starts in any case, since mending a failed upgrade takes a connection to it.
    "${as_server[@]}" bash "$(dirname "$0")/database-upgrade.sh" "${@:2}" \
        || echo 'sqldi could not be upgraded. Mend the error above, and restart.' >&2
fi

exec docker-entrypoint.sh "$@"
