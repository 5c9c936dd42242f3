#!/bin/bash
# Updates both extensions in every database of $PGDATA, on a server that takes no TCP connections.
# The arguments are the server's options.
set -euo pipefail

release=$(grep '^default_version' "$(pg_config --sharedir)/extension/sqldi.control")
upgraded_to=$PGDATA/sqldi-release
if [[ -f $upgraded_to && $(<"$upgraded_to") == "$release" ]]; then
    exit
fi

# Recovery from a crash can take long.
pg_ctl start --wait --timeout=3600 --options="$(printf '%q ' "$@" -c listen_addresses=)"
trap 'pg_ctl stop --wait --timeout=3600 --mode=fast' EXIT

psql=(psql --no-psqlrc --no-password --username=postgres --set=ON_ERROR_STOP=1)
# A limit of -2 marks a database that is half dropped.
"${psql[@]}" --dbname=postgres --no-align --tuples-only --record-separator-zero \
    --command='SELECT datname FROM pg_database WHERE datallowconn AND datconnlimit <> -2' | {
    status=0
    while IFS= read -r -d '' database; do
        PGDATABASE=$database "${psql[@]}" --set=owner="${SQLDI_USER:-}" --file=- <<'SQL' || status=1
SET search_path = pg_catalog, pg_temp;
SET client_min_messages = error;
-- 0.1.0 gave the owner pg_monitor for its worker's sake. That ends even if the update then fails.
SELECT format('REVOKE pg_monitor FROM %I', rolname),
       CASE extname WHEN 'sqldi_perf' THEN format(
           'GRANT EXECUTE ON FUNCTION sqldi_perf._take_due_snapshot, sqldi_perf._take_due_sample TO %I',
           rolname) END
FROM pg_extension, pg_roles
WHERE extname IN ('sqldi', 'sqldi_perf') AND extversion = '0.1.0' AND rolname = :'owner' \gexec
RESET client_min_messages;
BEGIN;
SELECT format('ALTER EXTENSION %I UPDATE', extname) FROM pg_extension
WHERE extname IN ('sqldi', 'sqldi_perf') ORDER BY extname \gexec
COMMIT;
SQL
    done
    exit "$status"
}
echo "$release" >"$upgraded_to"
